// Alerts, and the messages that went out.
import { post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { listing } from "../lib/listing.js";
import { may } from "../lib/page.js";
import { badge, button, caseLink, deviceLink, heading, remark, table, tabs, when } from "../lib/ui.js";

/** @import { Me, Page } from "../lib/page.js" */

/**
 * @param {Me} me
 * @param {boolean} isDeliveries
 */
const menu = (me, isDeliveries) =>
  !me.groups.length &&
  tabs([
    ["Received", "/alerts", !isDeliveries],
    ["Messages sent", "/alerts/deliveries", isDeliveries],
  ]);

/** @type {Page} */
export async function alertsPage({ me, signal }) {
  return h(
    "div",
    null,
    heading("Alerts"),
    menu(me, false),
    await listing({ path: "/alerts", signal, seconds: 3 }, alertsTable),
  );
}

/** @param {Alert[]} alerts */
export function alertsTable(alerts) {
  return table(
    [
      { label: "Received", cell: (it) => when(it.received_at) },
      { label: "Status", cell: (it) => badge(it.status, it.status === "firing" ? "bad" : "plain") },
      { label: "Device", cell: (it) => it.device && deviceLink(it.device) },
      { label: "Alert", cell: (it) => [it.name, remark(it.summary), remark(it.note)], class: "wide" },
      { label: "Priority", cell: (it) => it.priority, class: "minor" },
      { label: "Case", cell: (it) => (it.case ? caseLink(it.case) : badge(it.state)) },
    ],
    alerts,
    "No alert has arrived.",
  );
}

/** @type {Page} */
export async function deliveriesPage({ me, signal, refresh, title }) {
  title("Messages");
  /** @param {Message} it */
  const state = (it) => [
    badge(it.state, it.state === "failed" ? "bad" : it.state === "pending" ? "warn" : "good"),
    it.state === "failed" &&
      may(me, "operate") &&
      button("Retry", () => post(`/outbox/${it.id}/retry`).then(refresh), { tone: "quiet" }),
  ];
  const list = await listing({ path: "/outbox", signal, seconds: 3 }, (/** @type {Message[]} */ messages) =>
    table(
      [
        { label: "Made", cell: (it) => when(it.created_at) },
        { label: "Channel", cell: (it) => it.channel },
        { label: "Message", cell: (it) => [it.title, remark(it.error)], class: "wide" },
        { label: "Tries", cell: (it) => it.attempts, class: "figure minor" },
        { label: "State", cell: state },
      ],
      messages,
      "No message has been made. Channels are set in site.toml.",
    ),
  );
  return h("div", null, heading("Alerts"), menu(me, true), list);
}

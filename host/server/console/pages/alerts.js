// Alerts, and the messages that went out.
import { get, post, withQuery } from "../lib/api.js";
import { h, redrawing } from "../lib/dom.js";
import { counted, shorten } from "../lib/format.js";
import { listing } from "../lib/listing.js";
import { go, keepCurrent, may } from "../lib/page.js";
import {
  badge,
  button,
  caseLink,
  deviceLink,
  facts,
  field,
  formRow,
  heading,
  remark,
  section,
  select,
  table,
  tabs,
  when,
} from "../lib/ui.js";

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
export async function alertsPage({ me, signal, query }) {
  const device = h("input", { name: "device", value: query.get("device"), autocapitalize: "none" });
  const status = select("status", [["", "any"], "firing", "resolved"], query.get("status"));
  const chosen = () => ({ device: device.value.trim(), status: status.value });
  const filter = formRow(
    "Filter",
    () => go(withQuery("/alerts", chosen())),
    field("Device", device),
    field("Status", status),
  );
  const list = await listing(
    { path: "/alerts", query: { ...chosen(), case: query.get("case") }, signal, seconds: 3 },
    alertsTable,
  );
  return h("div", null, heading("Alerts"), menu(me, false), filter, list);
}

/** @type {Page} */
export async function alertPage({ params: { id }, signal, title }) {
  const element = h("div");
  /** @type {(alert: Alert) => void} */
  const show = redrawing(element, (it) => [
    heading(shorten(it.name, 160)),
    facts([
      ["Status", statusBadge(it)],
      ["Summary", it.summary],
      ["Device", it.device && deviceLink(it.device)],
      ["Case", caseOf(it)],
      ["Note", it.note],
      ["Priority", it.priority],
      ["Received", when(it.received_at)],
      ["Last seen", it.repeats > 0 && [when(it.last_seen_at), `, after ${counted(it.repeats, "repeat")}`]],
      ["Resolved", when(it.resolved_at)],
    ]),
    section("Labels", facts(Object.entries(it.labels))),
    Object.keys(it.annotations).length > 0 && section("Annotations", facts(Object.entries(it.annotations))),
  ]);
  await keepCurrent(signal, 3, async () => show(await get(`/alerts/${id}`)));
  title(id);
  return element;
}

const statusBadge = (/** @type {Alert} */ it) => badge(it.status, it.status === "firing" ? "bad" : "plain");

/** @param {Alert} it */
function caseOf({ case: id, state, unexamined }) {
  if (!id) return badge(state === "grouped" ? "waits for a case" : state);
  return [caseLink(id), unexamined && [" ", badge("not looked at yet", "warn")]];
}

/** @param {Alert} it */
function inBrief(it) {
  const labels = Object.entries(it.labels).filter(([, value]) => value !== it.name && value !== it.device);
  const told = shorten(labels.map(([name, value]) => `${name}=${value}`).join(" "), 160);
  return [h("a", { href: `#/alerts/${it.id}` }, it.name), remark(it.summary), remark(told), remark(it.note)];
}

/** @param {Alert[]} alerts */
export function alertsTable(alerts) {
  return table(
    [
      { label: "Received", cell: (it) => when(it.received_at) },
      { label: "Status", cell: statusBadge },
      { label: "Device", cell: (it) => it.device && deviceLink(it.device) },
      { label: "Alert", cell: inBrief, class: "wide" },
      { label: "Priority", cell: (it) => it.priority, class: "minor" },
      { label: "Case", cell: caseOf },
    ],
    alerts,
    "There is no alert to show.",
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

// A hub's sites, their reports, and asking them.
import { causesInBrief, reportParts, stateBadge, understanding } from "../case/report.js";
import { all, get, post, withQuery } from "../lib/api.js";
import { h, redrawing } from "../lib/dom.js";
import { selectors, shorten } from "../lib/format.js";
import { listing } from "../lib/listing.js";
import { go, keepCurrent, may } from "../lib/page.js";
import { badge, field, formRow, heading, mono, notice, remark, section, table, when } from "../lib/ui.js";

/** @import { Page } from "../lib/page.js" */

/** @param {FleetCase} it */
const reportLink = (it) => [
  h("a", { href: `#/fleet/${encodeURIComponent(it.site)}/${it.id}` }, shorten(it.question, 160)),
  remark(causesInBrief(it.causes)),
];

/** @type {Page} */
export async function fleetPage({ me, query, signal }) {
  const [sites, replies, request] = [h("div"), h("div"), query.get("request")];
  const [showSites, showReplies] = [redrawing(sites, sitesTable), redrawing(replies, repliesTable)];
  const bus = h("div");
  /** @type {(hub: { connected: boolean, trouble: string | null }) => void} */
  const showBus = redrawing(bus, ({ connected, trouble }) =>
    connected
      ? trouble && notice("warn", trouble)
      : notice(
          "bad",
          `This hub is not connected to NATS, so it hears no site, and what follows may be old. ${trouble ?? ""}`,
        ),
  );
  await keepCurrent(signal, 4, async () => {
    const { hub } = await get("/fleet");
    showBus(hub);
    /** @type {FleetSite[]} */
    const known = await all("/fleet/sites");
    showSites(known.map((it) => (hub.connected || it.state !== "online" ? it : { ...it, state: "not known" })));
    if (request) showReplies((await get(`/fleet/requests/${encodeURIComponent(request)}`)).replies);
  });
  const [question, which] = [
    h("input", { name: "question", required: true }),
    h("input", { name: "sites", value: "all", required: true }),
  ];
  const send = async () => {
    const sent = await post("/fleet/requests", {
      sites: selectors(which.value),
      call: { kind: "ask", question: question.value },
    });
    go(withQuery("/fleet", { request: sent.id }));
  };
  const ask = formRow("Ask", send, field("A question for each site", question), field("Sites", which));
  const cases = await listing({ path: "/fleet/cases", signal, seconds: 4 }, (/** @type {FleetCase[]} */ rows) =>
    table(
      [
        { label: "Site", cell: (it) => h("span", { class: "name" }, it.site) },
        { label: "Result", cell: stateBadge },
        { label: "Question", cell: reportLink, class: "wide" },
        { label: "Ended", cell: (it) => when(it.ended_at) },
      ],
      rows,
      "No site has sent a report.",
    ),
  );
  return h(
    "div",
    null,
    heading("Fleet"),
    bus,
    may(me, "operate") && ask,
    replies,
    section("Sites", sites),
    section("Reports", cases),
  );
}

/** @param {FleetSite[]} sites */
function sitesTable(sites) {
  const concern = (/** @type {FleetSite} */ it) => (it.alarm ? 2 : Number(it.state !== "online"));
  return table(
    [
      { label: "Site", cell: (it) => [it.name, remark(it.alarm?.why ?? it.trouble)], class: "wide" },
      {
        label: "State",
        cell: (it) =>
          it.alarm ? badge("log in doubt", "bad") : badge(it.state, it.state === "online" ? "good" : "warn"),
      },
      { label: "Heard", cell: (it) => when(it.heard_at) },
      { label: "Devices", cell: (it) => it.devices, class: "figure minor" },
      { label: "Queued", cell: (it) => it.queued, class: "figure minor" },
      { label: "Reports", cell: (it) => it.reports, class: "figure" },
    ],
    [...sites].sort((a, b) => concern(b) - concern(a)),
    "No site is enrolled.",
  );
}

/** @param {FleetReply[]} replies */
function repliesTable(replies) {
  const rows = table(
    [
      { label: "Site", cell: (it) => h("span", { class: "name" }, it.site) },
      { label: "State", cell: (it) => (it.report ? stateBadge(it.report) : badge(it.state)) },
      { label: "Answer", cell: (it) => (it.report ? reportLink(it.report) : it.detail), class: "wide" },
    ],
    replies,
  );
  return section("Answers", rows);
}

/** @type {Page} */
export async function fleetCasePage({ params: { site, id }, title }) {
  /** @type {{ case: FleetCase, report: CaseReport | null }} */
  const { case: found, report } = await get(`/fleet/sites/${site}/cases/${id}`);
  title(`${found.site} ${id}`);
  const parts = report && reportParts(report, false);
  return h(
    "div",
    { class: "case" },
    heading(found.question),
    h("p", { class: "about" }, stateBadge(found), ` ${id} at ${found.site}, as that site sent it`),
    report && understanding(report),
    parts
      ? [parts.conclusion, parts.notes, parts.gaps, parts.changes, parts.hypotheses, parts.examined]
      : notice("warn", "The rest is only at the site."),
    remark("Its records stay at the site. To fetch one: ", mono(`linesman fleet evidence ${found.site} ID`)),
  );
}

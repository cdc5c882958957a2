// What needs attention.
import { get } from "../lib/api.js";
import { h, redrawing } from "../lib/dom.js";
import { counted, spaced } from "../lib/format.js";
import { keepCurrent } from "../lib/page.js";
import { prose } from "../lib/prose.js";
import { badge, caseLink, deviceLink, empty, heading, remark, section, table, when } from "../lib/ui.js";
import { contactView } from "../network/standing.js";
import { resultBadge } from "../state/assertions.js";
import { alertsTable } from "./alerts.js";
import { casesTable } from "./cases.js";
import { changesTable } from "./changes.js";

/** @import { Child } from "../lib/dom.js" */
/** @import { Tone } from "../lib/ui.js" */

/** @type {Record<string, [string, Tone]>} */
const SINCE_THEN = {
  "alerts-fire": ["its alerts fire", "bad"],
  nothing: ["not looked at again", "warn"],
  "alerts-resolved": ["alerts resolved", "plain"],
  "change-applied": ["change applied", "plain"],
  "found-healthy": ["since found healthy", "good"],
};

/** @type {import("../lib/page.js").Page} */
export async function overviewPage({ me, signal }) {
  const element = h("div");
  const show = redrawing(element, overview);
  await keepCurrent(signal, 5, async () => show(await get("/overview")));
  const limit =
    me.groups.length > 0 && remark(`Only what concerns your groups alone is shown: ${me.groups.join(", ")}.`);
  return h("div", null, heading("Overview"), limit, element);
}

/** @param {Overview} now */
function overview(now) {
  const { assertions, faults, open_cases, firing, changes, out_of_reach, health } = now;
  const unknown = assertions.total - now.assertions_failing;
  const tiles = [
    tile(now.assertions_failing, "Failing assertions", "bad", "/state/assertions"),
    unknown > 0 && tile(unknown, "Assertions not known", "warn", "/state/assertions"),
    tile(firing.total, "Firing alerts", "bad", "/alerts?status=firing"),
    tile(out_of_reach.total, "Out of reach", "warn", "/network"),
    tile(open_cases.total, "Open cases", "info", "/cases"),
    tile(changes.total, "Changes that wait", "warn", "/changes"),
  ];
  const ailing = health?.some((it) => it.level === "bad");
  const box = health && section("This box", healthTable(health));
  const known = [
    now.assertions_passing + assertions.total
      ? `${counted(now.assertions_passing, "assertion")} passed when last checked.`
      : health
        ? "No assertion has been checked."
        : "No assertion about your groups alone has been checked.",
    now.uncontacted > 0 &&
      ` Not read lately, and so not known: ${now.uncontacted} of ${counted(now.devices, "device")}.`,
  ];
  const failing = [listed(faults, faultsTable), listed(assertions, assertionsTable)];
  /** @type {(title: string, body: Child) => Child} */
  const part = (title, body) => body && section(title, body);
  return [
    h("nav", { class: "tiles", "aria-label": "Counts" }, tiles),
    ailing && box,
    section(
      "What is failing",
      failing.some(Boolean) ? failing : empty("No fault was found in the last day, and no assertion is known to fail."),
      remark(known),
    ),
    part("Firing alerts", listed(firing, alertsTable)),
    part("Out of reach", listed(out_of_reach, reachTable)),
    part("Open cases", listed(open_cases, casesTable)),
    part("Changes that wait", listed(changes, changesTable)),
    !ailing && box,
  ];
}

/**
 * @param {number} count
 * @param {string} words
 * @param {Tone} tone
 * @param {string} path
 */
const tile = (count, words, tone, path) =>
  h("a", { class: count ? tone : "plain", href: `#${path}` }, h("strong", null, count), " ", words);

/**
 * @template T
 * @param {Few<T>} few
 * @param {(items: T[]) => Child} draw
 */
const listed = ({ items, total }, draw) =>
  total > 0 && [draw(items), total > items.length && remark(`There are ${total - items.length} more.`)];

/** @param {Fault[]} faults */
const faultsTable = (faults) =>
  table(
    [
      { label: "Device", cell: (it) => deviceLink(it.device) },
      {
        label: "Fault",
        cell: (it) => [h("strong", null, spaced(it.kind)), `, ${it.confidence} confidence`, remark(it.summary)],
        class: "wide",
      },
      { label: "Since then", cell: (it) => badge(...SINCE_THEN[it.since_then]) },
      { label: "Case", cell: (it) => caseLink(it.case) },
      { label: "Opened", cell: (it) => when(it.found_at) },
    ],
    faults,
  );

/** @param {Spell[]} spells */
const assertionsTable = (spells) =>
  table(
    [
      { label: "Result", cell: resultBadge },
      {
        label: "Assertion",
        cell: (it) => [h("a", { href: "#/state/assertions" }, it.name), remark(it.summary)],
        class: "wide",
      },
      { label: "Since", cell: (it) => when(it.since), class: "figure" },
      { label: "Checked", cell: (it) => when(it.until), class: "figure" },
    ],
    spells,
  );

/** @param {NetworkNode[]} nodes */
const reachTable = (nodes) =>
  table(
    [
      { label: "Device", cell: (it) => deviceLink(it.name) },
      { label: "Last contact", cell: contactView, class: "wide" },
    ],
    nodes,
  );

/** @param {Vital[]} vitals */
const healthTable = (vitals) =>
  table(
    [
      { label: "Part", cell: (it) => h("span", { class: "name" }, it.name) },
      { label: "State", cell: (it) => badge({ good: "well", warn: "look", bad: "failing" }[it.level], it.level) },
      { label: "Detail", cell: (it) => prose(it.detail), class: "wide" },
    ],
    vitals,
  );

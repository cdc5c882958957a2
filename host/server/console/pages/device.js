// One device: how it stands, its tables, its history and its cases.
import { recordView } from "../case/record.js";
import { all, get, postForLines, withQuery } from "../lib/api.js";
import { fill, h, redrawing } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { listing } from "../lib/listing.js";
import { keepCurrent, may } from "../lib/page.js";
import { tabbed } from "../lib/tabbed.js";
import {
  badge,
  button,
  deviceLink,
  empty,
  facts,
  field,
  formRow,
  heading,
  input,
  remark,
  section,
  table,
  when,
} from "../lib/ui.js";
import { standingView } from "../network/standing.js";
import { differencesView } from "../state/differences.js";
import { tablesView } from "../state/tables.js";
import { casesTable } from "./cases.js";
import { addressOf } from "./devices.js";
import { recordsTable } from "./evidence.js";

/** @import { Page, View } from "../lib/page.js" */

const LATEST = 8;

/** @type {Page} */
export async function devicePage(view) {
  const [name, path] = [decodeURIComponent(view.params.name), `/devices/${view.params.name}`];
  /** @type {Network} */
  const { nodes } = await get("/network");
  const isIt = (/** @type {string} */ other) => other.toLowerCase() === name.toLowerCase();
  const node = nodes.find((it) => isIt(it.name) || it.rows.some(isIt));
  if (!node) throw new Error(`there is no device ${name}`);
  /** @type {Device[]} */
  const rows = await all("/devices", { matching: node.rows.join(",") });
  const device = rows.find((it) => isIt(it.name)) ?? rows[0];
  const link = (/** @type {string} */ label, /** @type {string} */ to) =>
    h("a", { class: "button", href: `#${to}` }, label);
  const actions = [
    link("On the map", withQuery("/network", { node: node.name })),
    may(view.me, "operate") && link("Investigate", withQuery("/cases", { device: device.name })),
  ];
  const body = await tabbed(view, path, {
    "": ["Status", () => statusView(view, device, node)],
    tables: ["Tables", () => tablesView(view, `${path}/tables`, node.rows)],
    history: ["History", () => historyView(node.name)],
    cases: [
      "Cases",
      () => listing({ path: "/cases", query: { device: node.name }, signal: view.signal, seconds: 5 }, casesTable),
    ],
  });
  view.title(device.name);
  return h("div", null, heading(device.name, actions), body);
}

/**
 * @param {View} view
 * @param {Device} device
 * @param {NetworkNode} node
 */
async function statusView({ me, signal }, device, node) {
  const [{ name }, standing, checks, result] = [device, h("div"), h("div"), h("div")];
  const [showStanding, showChecks] = [
    redrawing(standing, standingView),
    redrawing(checks, (/** @type {EvidenceRecord[]} */ it) => recordsTable(it)),
  ];
  const update = async () => {
    /** @type {Network} */
    const { nodes } = await get("/network");
    showStanding(nodes.find((it) => it.name === node.name) ?? node);
    showChecks((await get("/evidence", { node: node.name, kind: "check", limit: LATEST })).items);
  };
  await keepCurrent(signal, 10, update);
  const check = async () => {
    /** @type {Checkup[]} */
    const [{ steps }] = await postForLines("/devices/check", { devices: [name] });
    const said = table(
      [
        { label: "Step", cell: (it) => h("span", { class: "name" }, it.name) },
        { label: "Result", cell: (it) => badge(it.status, it.status === "failed" ? "bad" : "plain") },
        { label: "Detail", cell: (it) => [it.detail, remark(it.remedy)], class: "wide" },
      ],
      steps,
    );
    fill(result, said);
    await update();
  };
  const command = input("command", { required: true });
  const run = async () => {
    const [{ evidence, output }] = await postForLines("/commands", {
      devices: [name],
      commands: [command.value],
      reason: "from the console",
    });
    fill(result, await recordView(evidence, { shown: output }));
    await update();
  };
  const runner = formRow("Run", run, field("A read command, through the gate", command));
  runner.querySelector("button")?.after(button("Check access", check));
  const others = node.rows.filter((row) => row !== name);
  const about = facts([
    ["Address", addressOf(device)],
    ["Platform", device.platform],
    ["Site", device.site],
    ["Role", device.role],
    ["Tags", device.tags?.join(" ")],
    ["Also reached as", others.length > 0 && others.map((row) => [deviceLink(row), " "])],
  ]);
  return [
    h("div", { class: "columns" }, standing, about),
    may(me, "operate") && runner,
    result,
    section("Latest checks", checks),
  ];
}

/** @param {string} node */
async function historyView(node) {
  /** @type {DeviceHistory} */
  const { seen, revisions, has_more } = await get(`/state/history/${encodeURIComponent(node)}`);
  if (!seen)
    return empty(
      "It has no snapshot, so nothing is known of its past. A baseline, or [sources.snapshots] in site.toml, takes one.",
    );
  /** @param {DeviceHistory["revisions"][number]} it */
  const revision = ({ table: name, between, differences, more }) =>
    section(
      [`${name}, by `, when(between[1])],
      differences.length
        ? differencesView(differences, between.map(when))
        : empty("It changed, and its text is erased."),
      more > 0 && remark(`There are ${counted(more, "more difference")}.`),
    );
  return [
    remark(
      "Its snapshots run from ",
      when(seen[0]),
      " to ",
      when(seen[1]),
      ". What came and went between two is not seen. ",
      h("a", { href: `#${withQuery("/state/configurations", { device: node })}` }, "Compare its configurations"),
    ),
    revisions.length ? revisions.map(revision) : empty("They show no change."),
    has_more && remark("Older changes are left out."),
  ];
}

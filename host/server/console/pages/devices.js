// The inventory, and one device.
import { recordView } from "../case/record.js";
import { all, get, postForLines } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { may } from "../lib/page.js";
import { badge, button, deviceLink, facts, field, form, heading, mono, remark, section, table } from "../lib/ui.js";
import { casesTable } from "./cases.js";
import { recordsTable } from "./evidence.js";

/** @import { Page } from "../lib/page.js" */

const MOST_SHOWN = 300;
const LATEST = 8;

/** @param {Device} it */
const addressOf = (it) => mono(`${it.host.includes(":") ? `[${it.host}]` : it.host}:${it.port}`);

/** @type {Page} */
export async function devicesPage() {
  /** @type {Device[]} */
  const devices = await all("/devices");
  const [list, filter] = [h("div"), h("input", { type: "search", name: "filter" })];
  const draw = () => {
    const words = filter.value.toLowerCase().split(/\s+/);
    const found = devices.filter((it) =>
      words.every((word) => Object.values(it).join(" ").toLowerCase().includes(word)),
    );
    const rows = table(
      [
        { label: "Name", cell: (it) => deviceLink(it.name) },
        { label: "Address", cell: (it) => h("span", { class: "name" }, addressOf(it)) },
        { label: "Platform", cell: (it) => it.platform },
        { label: "Site", cell: (it) => it.site, class: "minor" },
        { label: "Role", cell: (it) => it.role, class: "minor" },
        { label: "Tags", cell: (it) => it.tags?.join(" "), class: "wide minor" },
      ],
      found.slice(0, MOST_SHOWN),
      "No device matches.",
    );
    fill(
      list,
      rows,
      remark(counted(found.length, "device"), found.length > MOST_SHOWN && `, of which ${MOST_SHOWN} are shown`),
    );
  };
  filter.addEventListener("input", draw);
  draw();
  return h("div", null, heading("Devices"), h("div", { class: "form row" }, field("Filter", filter)), list);
}

/** @type {Page} */
export async function devicePage({ params, me, title }) {
  /** @type {Device[]} */
  const [device] = (await get("/devices", { matching: decodeURIComponent(params.name) })).items;
  const [{ name }, result] = [device, h("div")];
  const [cases, records] = await Promise.all([
    get("/cases", { device: device.node ?? name, limit: LATEST }),
    get("/evidence", { device: name, kind: "check", limit: LATEST }),
  ]);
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
  };
  const command = h("input", { name: "command", required: true, autocapitalize: "none", spellcheck: "false" });
  const run = async () => {
    const [{ evidence }] = await postForLines("/commands", {
      devices: [name],
      commands: [command.value],
      reason: "from the console",
    });
    fill(result, await recordView(evidence));
  };
  const runner = form("Run", run, field("A read command, through the gate", command));
  runner.classList.add("row");
  const investigate = h("a", { class: "button", href: `#/cases?device=${encodeURIComponent(name)}` }, "Investigate");
  title(name);
  return h(
    "div",
    null,
    heading(name, may(me, "operate") && [button("Check access", check), investigate]),
    facts([
      ["Address", addressOf(device)],
      ["Platform", device.platform],
      ["Site", device.site],
      ["Role", device.role],
      ["Tags", device.tags?.join(" ")],
    ]),
    may(me, "operate") && runner,
    result,
    section("Cases", casesTable(cases.items)),
    section("Latest checks", recordsTable(records.items)),
  );
}

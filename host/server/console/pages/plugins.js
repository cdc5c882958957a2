// The platforms and other plugins of this site, and what each may send.
import { get } from "../lib/api.js";
import { h, redrawing } from "../lib/dom.js";
import { keepCurrent } from "../lib/page.js";
import { badge, code, heading, mono, notice, remark, section, table } from "../lib/ui.js";

/** @import { Page } from "../lib/page.js" */
/** @typedef {{ heading: string, lines: string[] }} Requested */

/** @type {Page} */
export const pluginsPage = async (view) => h("div", null, heading("Plugins"), await pluginsView(view));

/** @param {import("../lib/page.js").View} view */
export async function pluginsView({ signal }) {
  const element = h("div");
  /** @param {PluginRow} it */
  const from = (it) => [it.publisher ? `${it.publisher}, version ${it.version}` : "shipped", remark(it.trouble)];
  /** @type {(plugins: PluginRow[]) => void} */
  const show = redrawing(element, (plugins) =>
    table(
      [
        {
          label: "Plugin",
          cell: (it) => h("a", { class: "name", href: `#/plugins/${encodeURIComponent(it.name)}` }, it.name),
        },
        { label: "Devices", cell: (it) => it.devices, class: "figure" },
        { label: "From", cell: from, class: "wide" },
        { label: "Digest", cell: (it) => it.digest && mono(it.digest.slice(0, 12)), class: "minor" },
        {
          label: "State",
          cell: (it) => (it.trouble ? badge(it.set_aside ? "set aside" : "not trusted", "bad") : badge("granted")),
        },
      ],
      plugins.toSorted((a, b) => Number(Boolean(b.trouble)) - Number(Boolean(a.trouble)) || b.devices - a.devices),
    ),
  );
  await keepCurrent(signal, 5, async () => show((await get("/plugins")).items));
  return [element, remark("A plugin's page lists what it may send. Plugins are installed on the box.")];
}

/** @type {Page} */
export async function pluginPage({ params, title }) {
  /** @type {{ reads: Requested[], changes: Requested[], no_changes: string | null }} */
  const { reads, changes, no_changes } = await get(`/plugins/${params.name}/sends`);
  const name = decodeURIComponent(params.name);
  const listed = (/** @type {Requested[]} */ all) =>
    all.map((it) => [h("h3", null, it.heading), code(it.lines.join("\n"))]);
  title(name);
  if (!reads.length) return h("div", null, heading(name), notice("warn", `It sends nothing: ${no_changes}.`));
  return h(
    "div",
    null,
    heading(`What ${name} may send`),
    section(
      "In a change that was approved",
      no_changes && notice("plain", `No change is sent now: ${no_changes}.`),
      listed(changes),
    ),
    section("To read", remark("The host's own rules and this site's policy narrow these further."), listed(reads)),
  );
}

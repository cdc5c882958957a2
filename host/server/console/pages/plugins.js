// The platforms and other plugins of this site.
import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { badge, heading, mono, remark, table } from "../lib/ui.js";

/** @type {import("../lib/page.js").Page} */
export async function pluginsPage() {
  /** @type {PluginRow[]} */
  const plugins = (await get("/plugins")).items;
  const rows = table(
    [
      { label: "Plugin", cell: (it) => h("span", { class: "name" }, it.name) },
      { label: "Devices", cell: (it) => it.devices, class: "figure" },
      {
        label: "From",
        cell: (it) => (it.publisher ? `${it.publisher}, version ${it.version}` : "shipped"),
        class: "wide",
      },
      { label: "Digest", cell: (it) => it.digest && mono(it.digest.slice(0, 12)), class: "minor" },
      {
        label: "State",
        cell: (it) => (it.set_aside ? [badge("set aside", "bad"), remark(it.set_aside)] : badge("granted")),
      },
    ],
    plugins.sort((a, b) => b.devices - a.devices),
  );
  return h(
    "div",
    null,
    heading("Plugins"),
    rows,
    remark("Plugins are installed on the box, with ", mono("linesman plugin install"), "."),
  );
}

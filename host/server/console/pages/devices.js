// The inventory.
import { ApiError, all } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { counted, explain } from "../lib/format.js";
import { remember, remembered } from "../lib/page.js";
import { button, deviceLink, field, heading, mono, notice, remark, table } from "../lib/ui.js";

/** @import { Page } from "../lib/page.js" */

const SHOWN_AT_ONCE = 300;

/** @param {Device} it */
export const addressOf = (it) => mono(`${it.host.includes(":") ? `[${it.host}]` : it.host}:${it.port}`);

/**
 * Those that each word picks: as a selector, or as a part of something that the table shows.
 * @param {Device[]} devices
 * @param {string} typed
 */
async function matching(devices, typed) {
  let found = devices;
  for (const word of typed.split(/\s+/).filter(Boolean)) {
    /** @type {Device[]} */
    const selected = /[:*?]/.test(word) ? await all("/devices", { matching: word }).catch(noneIfRefused) : [];
    const names = new Set(selected.map((it) => it.name));
    const shown = (/** @type {Device} */ it) =>
      [it.name, `${it.host}:${it.port}`, it.platform, it.site, it.role, it.tags].join(" ");
    found = found.filter((it) => names.has(it.name) || shown(it).toLowerCase().includes(word.toLowerCase()));
  }
  return found;
}

/**
 * A selector that is half typed picks nothing.
 * @param {unknown} error
 */
function noneIfRefused(error) {
  if (error instanceof ApiError && [400, 404].includes(error.status)) return [];
  throw error;
}

/** @type {Page} */
export async function devicesPage() {
  /** @type {Device[]} */
  const devices = await all("/devices");
  const [list, filter] = [h("div"), h("input", { type: "search", name: "filter", value: remembered("filter") })];
  let [most, latest] = [Number(remembered("most") ?? SHOWN_AT_ONCE), 0];
  const draw = async () => {
    const [turn, found] = [++latest, await matching(devices, filter.value)];
    if (turn !== latest) return;
    const more = () => {
      most += SHOWN_AT_ONCE;
      remember("most", most);
      return draw();
    };
    const rows = table(
      [
        { label: "Name", cell: (it) => deviceLink(it.name) },
        { label: "Address", cell: (it) => h("span", { class: "name" }, addressOf(it)) },
        { label: "Platform", cell: (it) => it.platform },
        { label: "Site", cell: (it) => it.site, class: "minor" },
        { label: "Role", cell: (it) => it.role, class: "minor" },
        { label: "Tags", cell: (it) => it.tags?.join(" "), class: "wide minor" },
      ],
      found.slice(0, most),
      "No device matches.",
    );
    const count = remark(counted(found.length, "device"), found.length > most && `, of which ${most} are shown`);
    fill(list, rows, count, found.length > most && button("More", more));
  };
  filter.addEventListener("input", () => {
    remember("filter", filter.value);
    draw().catch((error) => fill(list, notice("bad", explain(error))));
  });
  await draw();
  return h(
    "div",
    null,
    heading("Devices"),
    h("div", { class: "form row" }, field("Words, or a selector such as site:A or core-*", filter)),
    list,
  );
}

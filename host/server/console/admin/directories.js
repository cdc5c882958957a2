// The directories that people sign in through.
import { get } from "../lib/api.js";
import { h, redrawing } from "../lib/dom.js";
import { keepCurrent } from "../lib/page.js";
import { empty, mono, notice, remark, section, table, when } from "../lib/ui.js";
import { rights } from "./identities.js";

/**
 * @typedef {object} Directory
 * @property {string} directory
 * @property {string | null} trouble
 * @property {{ members_of: string, role: string, groups: string[] }[]} roles
 * @property {{ name: string, role: string, groups: string[], directory_id: string, since: string }[]} signed_in
 */

/** @param {import("../lib/page.js").View} view */
export async function directoriesView({ signal }) {
  const element = h("div");
  /** @type {(all: Directory[]) => void} */
  const show = redrawing(element, (all) =>
    all.length ? all.map(directoryView) : empty("There is none. LDAP and OIDC are set under [sign_in] in site.toml."),
  );
  await keepCurrent(signal, 5, async () => show((await get("/directories")).items));
  return element;
}

/** @param {Directory} it */
function directoryView({ directory, trouble, roles, signed_in }) {
  return section(
    directory.toUpperCase(),
    trouble && notice("bad", `When it was last asked: ${trouble}`),
    table(
      [
        { label: "Members of", cell: (it) => mono(it.members_of), class: "wide" },
        { label: "Are", cell: (it) => h("span", { class: "name" }, rights(it)) },
      ],
      roles,
    ),
    h("h3", null, "Signed in now"),
    table(
      [
        { label: "Person", cell: (it) => [it.name, remark(it.directory_id)], class: "wide" },
        { label: "Rights", cell: (it) => h("span", { class: "name" }, rights(it)) },
        { label: "Since", cell: (it) => when(it.since) },
      ],
      signed_in,
      "Nobody.",
    ),
  );
}

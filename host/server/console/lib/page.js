// What a page is given, and how it stays current.

/**
 * @typedef {object} Me
 * @property {string} name
 * @property {string} role
 * @property {string[]} groups Empty for someone who may see the whole site.
 * @property {string[]} permissions
 */

/**
 * @typedef {object} View
 * @property {Record<string, string>} params The `:name` parts of the path, escaped as they are in an address.
 * @property {URLSearchParams} query
 * @property {AbortSignal} signal Aborted when the reader leaves the page.
 * @property {Me} me
 * @property {(text: string) => void} title
 * @property {() => Promise<void>} refresh Draws the page again.
 */

/** @typedef {(view: View) => Promise<Node>} Page */

/**
 * @typedef {object} Route
 * @property {string} path
 * @property {Page} page
 * @property {{ label: string, icon: string, when?: (me: Me, site: SiteState) => boolean }} [nav]
 */

/**
 * @param {Me} me
 * @param {"operate" | "approve" | "audit" | "administer"} permission
 */
export const may = (me, permission) => me.permissions.includes(permission);

/**
 * Shows a page, and draws it anew if it is the present one.
 * @param {string} path
 */
export function go(path) {
  const before = location.hash;
  location.hash = path;
  if (location.hash === before) dispatchEvent(new Event("hashchange"));
}

/**
 * Keeps a value with this entry of the browser's history, for when the reader comes back to it.
 * @param {string} name
 * @param {string | number} value
 */
export function remember(name, value) {
  history.replaceState({ ...history.state, [name]: value }, "");
}

/**
 * Puts a page's new query in the address, without drawing the page again.
 * @param {string} path
 */
export const relocate = (path) => history.replaceState(history.state, "", `#${path}`);

/** @param {string} name */
export const remembered = (name) => history.state?.[name];

/**
 * Calls `update` now, and then every so often while the page is in sight. No page holds a stream: a browser has six
 * connections for all its tabs, and the stop switch must always find one free.
 * @param {AbortSignal} signal
 * @param {number} seconds
 * @param {() => Promise<unknown>} update
 */
export async function keepCurrent(signal, seconds, update) {
  await update();
  const again = async () => {
    if (signal.aborted) return;
    // The banner tells of a service that is gone, and the next turn tries again.
    if (!document.hidden) await update().catch(console.warn);
    setTimeout(again, seconds * 1000);
  };
  setTimeout(again, seconds * 1000);
}

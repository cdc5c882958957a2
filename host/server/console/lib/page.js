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

/** @param {string} path */
export function go(path) {
  location.hash = path;
}

/**
 * Calls `update` now, and then every so often while the page is in sight.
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

// A page with several views, of which the `:tab` in its path names one.
import { tabs } from "./ui.js";

/** @import { View } from "./page.js" */
/** @typedef {Record<string, [label: string, draw: (view: View) => Promise<import("./dom.js").Child>]>} Views */

/**
 * @param {View} view
 * @param {string} path That of the first view, whose name is empty.
 * @param {Views} views
 */
export async function tabbed(view, path, views) {
  const { tab = "" } = view.params;
  if (!Object.hasOwn(views, tab)) throw new Error("there is no such page");
  const menu = tabs(
    Object.entries(views).map(([name, [label]]) => [label, name ? `${path}/${name}` : path, name === tab]),
  );
  return [menu, await views[tab][1](view)];
}

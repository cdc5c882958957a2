// A list of the API that has pages.

import { get } from "./api.js";
import { h, redrawing } from "./dom.js";
import { keepCurrent } from "./page.js";
import { button } from "./ui.js";

/** @import { Listing, Query } from "./api.js" */
/** @import { Child } from "./dom.js" */

const PAGE = 50;

/**
 * Shows the newest items, and older ones on request. With `seconds`, the first page is kept current until then.
 * @template T
 * @param {{ path: string, query?: Query, signal: AbortSignal, seconds?: number }} source
 * @param {(items: T[], hasMore: boolean) => Child} draw
 */
export async function listing({ path, query, signal, seconds }, draw) {
  const element = h("div", { class: "listing" });
  let isPaging = false;
  /** @type {(list: Listing<T>) => void} */
  const show = redrawing(element, ({ items, next }) => {
    const older = async () => {
      isPaging = true;
      const page = await get(path, { ...query, limit: PAGE, cursor: next });
      show({ items: [...items, ...page.items], next: page.next });
    };
    return [draw(items, Boolean(next)), next && button("Older", older)];
  });
  const update = async () => {
    const page = isPaging ? null : await get(path, { ...query, limit: PAGE });
    if (!isPaging) show(page);
  };
  await (seconds ? keepCurrent(signal, seconds, update) : update());
  return element;
}

// A list of the API that has pages.

import { get } from "./api.js";
import { h, redrawing } from "./dom.js";
import { keepCurrent, remember, remembered } from "./page.js";
import { button } from "./ui.js";

/** @import { Listing, Query } from "./api.js" */
/** @import { Child } from "./dom.js" */

const PAGE = 50;

/**
 * Shows the newest items, and older ones on request. With `seconds`, all that is shown is kept current.
 * @template T
 * @param {{ path: string, query?: Query, signal: AbortSignal, seconds?: number }} source
 * @param {(items: T[], hasMore: boolean) => Child} draw
 */
export async function listing({ path, query, signal, seconds }, draw) {
  const element = h("div", { class: "listing" });
  let [pages, latest] = [Number(remembered("pages") ?? 1), 0];
  /** @type {(list: Listing<T>) => void} */
  const show = redrawing(element, ({ items, next }) => {
    const older = () => {
      remember("pages", ++pages);
      return update();
    };
    return [draw(items, Boolean(next)), next && button("Older", older)];
  });
  const update = async () => {
    const turn = ++latest;
    /** @type {Listing<T>} */
    let list = await get(path, { ...query, limit: PAGE });
    for (let read = 1; read < pages && list.next; read++) {
      const { items, next } = await get(path, { ...query, limit: PAGE, cursor: list.next });
      list = { items: [...list.items, ...items], next };
    }
    if (turn === latest) show(list);
  };
  await (seconds ? keepCurrent(signal, seconds, update) : update());
  return element;
}

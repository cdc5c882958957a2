// The site's assertions, and how each has stood.
import { recordButton } from "../case/record.js";
import { get, post } from "../lib/api.js";
import { fill, h, redrawing } from "../lib/dom.js";
import { counted, dateAndTime } from "../lib/format.js";
import { keepCurrent, may } from "../lib/page.js";
import { prose } from "../lib/prose.js";
import { badge, button, empty, remark, section, table, when } from "../lib/ui.js";

/** @typedef {{ name: string, is_audit: boolean, spells: Spell[] | null }} Tracked */

const RECORDS_LISTED = 6;
const TONES = /** @type {const} */ ({ pass: "good", fail: "bad", unknown: "warn" });

/** @param {Judgement} it */
export const resultBadge = (it) => badge(it.result === "unknown" ? "could not check" : it.result, TONES[it.result]);

/** @param {Judgement} it */
const account = (it) => [prose(it.summary), " ", it.evidence.slice(0, RECORDS_LISTED).map(recordButton)];

/** @param {import("../lib/page.js").View} view */
export async function assertionsView({ me, signal }) {
  const [list, outcome] = [h("div"), h("div", { "aria-live": "polite" })];
  /** @param {{ audit?: boolean, names?: string[] }} which */
  const check = async (which) => {
    const { items, checked_at } = await post("/assertions/check", which);
    // A check of a part of the site is no part of the site's history.
    if (me.groups.length) fill(outcome, section(["Your devices, at ", when(checked_at)], resultsTable(items)));
    await update();
  };
  /** @type {(all: Tracked[]) => void} */
  const show = redrawing(list, (all) =>
    [false, true].map((isAudit) => {
      const own = all.filter((it) => it.is_audit === isAudit);
      const now =
        may(me, "operate") &&
        own.length > 0 &&
        button(isAudit ? "Run the audit" : "Check them now", () => check({ names: own.map((it) => it.name) }));
      const title = h(
        "header",
        { class: "heading" },
        h("h2", null, isAudit ? "The built-in audit" : "This site's assertions"),
        now,
      );
      return h(
        "section",
        { class: "section" },
        title,
        own.length ? own.map(history) : empty("There are none. They are written in assertions.toml, on the box."),
      );
    }),
  );
  const update = async () => show((await get("/assertions/history")).items);
  await keepCurrent(signal, 10, update);
  return [outcome, list];
}

/** @param {Judgement[]} items */
const resultsTable = (items) =>
  table(
    [
      { label: "Result", cell: resultBadge },
      { label: "Assertion", cell: (it) => [it.name, remark(account(it))], class: "wide" },
    ],
    items,
  );

/** @param {Tracked} tracked */
function history({ name, spells }) {
  if (!spells?.length) {
    return h(
      "div",
      { class: "fold" },
      badge(spells ? "never checked" : "its history is for those who see the whole site"),
      ` ${name}`,
    );
  }
  const strip = spells
    .toReversed()
    .map((it) => h("i", { class: TONES[it.result], title: `${it.result} from ${dateAndTime(it.since)}` }));
  const rows = table(
    [
      { label: "Result", cell: resultBadge },
      { label: "What was found", cell: account, class: "wide" },
      { label: "From", cell: (it) => when(it.since), class: "figure" },
      { label: "To", cell: (it) => when(it.until), class: "figure" },
      { label: "In", cell: (it) => counted(it.checks, "check"), class: "figure" },
    ],
    spells,
  );
  const [latest] = spells;
  return h(
    "div",
    { class: "fold assertion" },
    h(
      "p",
      null,
      resultBadge(latest),
      " ",
      h("strong", null, name),
      h("span", { class: "strip", "aria-hidden": "true" }, strip),
    ),
    h(
      "p",
      null,
      account(latest),
      remark("So since ", when(latest.since), ", and last checked at ", when(latest.until), "."),
    ),
    h("details", null, h("summary", null, `History of ${name}`), rows),
  );
}

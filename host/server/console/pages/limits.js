// How much of each limit and budget is in use, and the breakers.
import { credentialsView } from "../admin/credentials.js";
import { get } from "../lib/api.js";
import { h, redrawing } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { keepCurrent } from "../lib/page.js";
import { heading, remark, section, table } from "../lib/ui.js";

/** @param {Load | null} load */
function meter(load) {
  if (!load) return remark("no limit");
  const bar = h("meter", { max: load.limit, value: load.used, high: load.limit * 0.9, "aria-hidden": "true" });
  return h(
    "span",
    { class: "name" },
    bar,
    ` ${number(Math.round(load.used))} of ${number(load.limit)}`,
    load.waiting > 0 && `, ${load.waiting} waiting`,
  );
}

/** @type {import("../lib/page.js").Page} */
export async function limitsPage(view) {
  const element = h("div");
  /** @type {(use: { limits: LimitUse[], budgets: BudgetUse[] }) => void} */
  const show = redrawing(element, ({ limits, budgets }) => [
    table(
      [
        { label: "Scope", cell: (it) => it.scope, class: "wide" },
        { label: "Sessions", cell: (it) => meter(it.sessions) },
        { label: "Logins a second", cell: (it) => meter(it.logins_per_second) },
        { label: "Commands a second", cell: (it) => meter(it.commands_per_second) },
      ],
      limits,
    ),
    section(
      "Budgets",
      table(
        [
          { label: "Budget", cell: (it) => (it.name === "time" ? "time, in seconds" : it.name), class: "wide" },
          { label: "Spent today", cell: (it) => number(it.spent_today), class: "figure" },
          {
            label: "For a day",
            cell: (it) => (it.per_day === null ? remark("no limit") : number(it.per_day)),
            class: "figure",
          },
          {
            label: "For a case",
            cell: (it) => (it.per_case === null ? remark("no limit") : number(it.per_case)),
            class: "figure",
          },
        ],
        budgets,
      ),
    ),
  ]);
  await keepCurrent(view.signal, 2, async () => show(await get("/limits")));
  return h("div", null, heading("Limits in use"), element, section("Credentials", await credentialsView(view)));
}

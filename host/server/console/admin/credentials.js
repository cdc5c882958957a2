// The breaker of each credential.
import { get, post } from "../lib/api.js";
import { h, redrawing } from "../lib/dom.js";
import { keepCurrent, may } from "../lib/page.js";
import { badge, button, confirmDialog, remark, table, when } from "../lib/ui.js";

/** @typedef {{ name: string, username: string, state: string, refused_by: Record<string, string>, problem?: string }} Breaker */

/** @param {Breaker} it */
function stateBadge({ state, refused_by, problem }) {
  if (problem) return badge("cannot be read", "bad");
  if (state === "blocked") return badge(state, "bad");
  return Object.keys(refused_by).length ? badge(`${state}, and refused`, "warn") : badge(state);
}

/** @param {import("../lib/page.js").View} view */
export async function credentialsView({ me, signal }) {
  const element = h("div");
  /** @param {Breaker} it */
  const reset = async ({ name }) => {
    const risk = h(
      "p",
      null,
      "It is offered again to the hosts that refused it. If it is still wrong, that may lock the account.",
    );
    if (await confirmDialog(`Reset the breaker of ${name}?`, "Reset", risk))
      await post("/credentials/reset", { name }).then(update);
  };
  /** @param {Breaker} it */
  const refusals = (it) =>
    Object.entries(it.refused_by).map(([host, at]) =>
      remark(`${host} refused it at `, when(at), ", and is not asked again."),
    );
  const canReset = (/** @type {Breaker} */ it) =>
    may(me, "administer") && (it.state === "blocked" || refusals(it).length > 0);
  /** @type {(breakers: Breaker[]) => void} */
  const show = redrawing(element, (breakers) =>
    table(
      [
        { label: "Credential", cell: (it) => [it.name, remark(it.problem), refusals(it)], class: "wide" },
        { label: "Account", cell: (it) => h("span", { class: "name" }, it.username) },
        { label: "Breaker", cell: stateBadge },
        { label: "", cell: (it) => canReset(it) && button("Reset", () => reset(it), { tone: "quiet" }) },
      ],
      breakers,
    ),
  );
  const update = async () => show((await get("/credentials")).items);
  await keepCurrent(signal, 2, update);
  return element;
}

// Taking baselines, and comparing one with another or with the present.
import { get, newKey, post, send } from "../lib/api.js";
import { askingForm, moment } from "../lib/asking.js";
import { fill, h } from "../lib/dom.js";
import { counted, selectors } from "../lib/format.js";
import { may } from "../lib/page.js";
import {
  button,
  confirmDialog,
  field,
  fold,
  formRow,
  input,
  notice,
  remark,
  section,
  select,
  table,
  when,
} from "../lib/ui.js";
import { differencesView } from "./differences.js";

const MOST_SHOWN = 500;

/** @param {import("../lib/page.js").View} view */
export async function baselinesView(view) {
  const [canAct, outcome, stored] = [may(view.me, "operate"), h("div"), h("div")];
  const draw = async () => {
    /** @type {Baseline[]} */
    const baselines = (await get("/baselines")).items.reverse();
    const remove = async (/** @type {Baseline} */ { name }) => {
      if (!(await confirmDialog(`Remove the baseline ${name}?`, "Remove"))) return;
      await send("DELETE", `/baselines/${encodeURIComponent(name)}`);
      await draw();
    };
    const rows = table(
      [
        { label: "Baseline", cell: (it) => it.name, class: "wide" },
        { label: "Inventory rows", cell: (it) => it.devices.length, class: "figure" },
        { label: "Taken", cell: (it) => when(it.taken_at) },
        { label: "By", cell: (it) => h("span", { class: "name" }, it.taken_by) },
        { label: "", cell: (it) => canAct && button("Remove", () => remove(it), { tone: "quiet" }) },
      ],
      baselines,
      "There is no baseline yet.",
    );
    fill(
      stored,
      rows,
      baselines.length > (canAct ? 0 : 1) &&
        section(
          "Compare",
          comparing(
            view,
            baselines.map((it) => it.name),
          ),
        ),
    );
  };
  const [name, devices] = [input("baseline", { required: true }), input("devices", { placeholder: "all" })];
  const take = async () => {
    /** @type {{ device: string, read: string[], failed: string[] }[]} */
    const taken = (await post("/baselines", { name: name.value, devices: selectors(devices.value) }, { key: newKey() }))
      .items;
    const [failed, read] = [taken.filter((it) => it.failed.length), taken.filter((it) => it.read.length)];
    const words = read.length
      ? `${name.value} holds ${counted(read.length, "device")}.`
      : "No device answered, so there is no baseline.";
    const gaps = failed.slice(0, 20).map((it) => remark(`${it.device}: ${it.failed.join("; ")}`));
    fill(
      outcome,
      notice(
        failed.length ? "warn" : "good",
        h("div", null, words, failed.length > 0 && ` ${failed.length} could not be read whole.`, gaps),
      ),
    );
    name.value = "";
    await draw();
  };
  await draw();
  return [canAct && formRow("Take a baseline", take, field("Name", name), field("Devices", devices)), outcome, stored];
}

/**
 * @param {import("../lib/page.js").View} view
 * @param {string[]} names
 */
function comparing(view, names) {
  /** @param {import("../lib/asking.js").Asked} asked */
  const answer = async ({ name, other }) => {
    /** @type {Comparison} */
    const { differences, not_compared, compared } = await post("/state/compare", { name, other: moment(other) });
    const missed = not_compared.filter((it) => it.is_held).length;
    const words = `${counted(differences.length, "difference")} in ${counted(compared, "table")} that could be compared.`;
    const why = () =>
      not_compared.slice(0, MOST_SHOWN).map((it) => remark(`${it.device} ${it.table ?? ""}: ${it.why}`));
    return [
      notice(
        missed || !compared ? "warn" : differences.length ? "info" : "good",
        words + (missed ? ` A difference may be missed in ${missed} that could not.` : ""),
      ),
      not_compared.length > 0 && fold(`Not compared: ${not_compared.length}`, why),
      differences.length > 0 && differencesView(differences.slice(0, MOST_SHOWN), [name, other]),
      differences.length > MOST_SHOWN && remark(`The first ${MOST_SHOWN} are shown.`),
    ];
  };
  const other = select("other", may(view.me, "operate") ? ["now", ...names] : names, view.query.get("other"));
  other.dataset.moment = "";
  const fields = [field("Earlier", select("name", names, view.query.get("name"))), field("Later", other)];
  const { form, result } = askingForm(view, { path: "/state/baselines", label: "Compare", fields, answer });
  return [form, result];
}

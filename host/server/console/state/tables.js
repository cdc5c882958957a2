// One table of many devices, with conditions, at any time.
import { recordButton } from "../case/record.js";
import { get, post } from "../lib/api.js";
import { askingForm, asOf, moment, momentField } from "../lib/asking.js";
import { fill, h } from "../lib/dom.js";
import { counted, selectors } from "../lib/format.js";
import { prose } from "../lib/prose.js";
import { dataTable, deviceLink, field, input, notice, remark, select } from "../lib/ui.js";

const MOST_ROWS = 1000;

/** @param {unknown} value */
export const valueText = (value) => (Array.isArray(value) ? value.join(", ") : String(value ?? ""));

/**
 * @param {import("../lib/page.js").View} view
 * @param {string} path
 * @param {string[]} [only] The devices, on a page that is about some.
 */
export async function tablesView(view, path, only) {
  const { query } = view;
  /** @type {{ name: string, columns: string[], in_snapshots: boolean }[]} */
  const tables = (await get("/state/tables")).items;
  const which = select("table", tables.map((it) => it.name).sort(), query.get("table") ?? "interfaces");
  const hint = remark();
  const showHint = () => {
    const chosen = tables.find((it) => it.name === which.value);
    fill(
      hint,
      `Columns: ${chosen?.columns.join(", ")}.`,
      !chosen?.in_snapshots && " Snapshots do not hold this table.",
    );
  };
  which.addEventListener("change", showHint);
  showHint();
  /** @param {import("../lib/asking.js").Asked} asked */
  const answer = async (asked) => {
    const [at, columns] = [moment(asked.at), selectors(asked.columns)];
    const plain = {
      kind: "collect",
      operation: { name: asked.table, arguments: {} },
      devices: only ?? selectors(asked.devices || "*"),
      where: asked.where
        .split(";")
        .map((it) => it.trim())
        .filter(Boolean),
      columns,
      sort: asked.sort || undefined,
      limit: MOST_ROWS + 1,
    };
    /** @type {Past<Rows>} */
    const { result, seen, verdict, answer: words } = await post("/state/ask", { plain, at });
    const names = (columns.length ? columns : result.view).filter((name) => !["device", "evidence"].includes(name));
    /** @type {import("../lib/ui.js").Column<Rows["rows"][number]>[]} */
    const shown = [
      { label: "device", cell: (it) => deviceLink(it.device) },
      ...names.map((label) => ({
        label,
        cell: (/** @type {Rows["rows"][number]} */ it) => valueText(label === "kind" ? it.kind : it.values[label]),
      })),
      { label: "record", cell: (it) => recordButton(it.evidence) },
    ];
    const isWhole = verdict === "answered" && !result.incomplete.length;
    const count =
      result.rows.length > MOST_ROWS
        ? `The first ${counted(MOST_ROWS, "row")}; a condition narrows them`
        : counted(result.rows.length, "row");
    const gaps = result.incomplete.slice(0, 20).map((it) => h("div", null, deviceLink(it.device), ": ", prose(it.why)));
    return [
      gaps.length > 0 &&
        notice("warn", h("div", null, `Rows may be missing for ${counted(result.incomplete.length, "device")}.`, gaps)),
      !isWhole && !gaps.length && notice("warn", words ?? "This could not be answered."),
      result.notes?.map((note) => notice("warn", note)),
      remark(`${count}. `, asOf(at, seen, isWhole)),
      dataTable(
        shown,
        result.rows.slice(0, MOST_ROWS),
        isWhole ? "No row matches." : "No row was found in what could be read.",
      ),
    ];
  };
  const typed = (/** @type {string} */ name, /** @type {string} */ placeholder) =>
    input(name, { value: query.get(name), placeholder });
  const fields = [
    field("Table", which),
    !only && field("Devices", typed("devices", "all, or site:A")),
    field("Conditions", typed("where", "oper!=up; mtu>1500")),
    field("Columns", typed("columns", "the main ones")),
    field("Sort by", typed("sort", "mtu, or -mtu")),
    await momentField(view),
  ];
  const { form, result } = askingForm(view, { path, label: "Show", fields, answer });
  return [form, hint, h("div", { class: "section" }, result)];
}

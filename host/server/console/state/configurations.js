// Two configurations side by side: one device at two times, or two devices.
import { recordButton } from "../case/record.js";
import { get, post } from "../lib/api.js";
import { askingForm, moment, momentField } from "../lib/asking.js";
import { h } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { button, field, input, notice, remark, when } from "../lib/ui.js";
import { sideBySide } from "./differences.js";

/** Lines that stay in sight on each side of a difference. */
const AROUND = 3;

/** @param {import("../lib/page.js").View} view */
export async function configurationsView(view) {
  const { query } = view;
  /** @type {Baseline[]} */
  const baselines = (await get("/baselines")).items;
  /** @param {import("../lib/asking.js").Asked} asked */
  const answer = async ({ device, at, other, then }) => {
    const sides = [
      { device, at: moment(at) },
      { device: other || device, at: moment(then) },
    ];
    /** @type {SideBySide} */
    const { lines, seen, evidence } = await post("/state/configurations", { left: sides[0], right: sides[1] });
    const labels = sides.map((it, side) => [
      `${it.device}, ${it.at ?? "now"}: seen at `,
      when(seen[side]),
      " ",
      evidence[side].map(recordButton),
    ]);
    const count = lines.filter((it) => it.differs).length;
    return [
      notice(
        count ? "info" : "good",
        count
          ? `They differ in ${count} of ${counted(lines.length, "line")}.`
          : `All ${counted(lines.length, "line")} are the same.`,
      ),
      sideBySide(labels, rowsOf(lines)),
      remark("Secrets are hidden, and comment marks are left out."),
    ];
  };
  const fields = [
    field("Device", input("device", { required: true, value: query.get("device") })),
    await momentField(view, { usual: baselines.at(-1)?.name ?? "latest" }),
    field("Beside", input("other", { value: query.get("other"), placeholder: "the same device" })),
    await momentField(view, { name: "then" }),
  ];
  const { form, result } = askingForm(view, { path: "/state/configurations", label: "Compare", fields, answer });
  return [form, result];
}

/**
 * Long runs of like lines are folded.
 * @param {SideBySide["lines"]} lines
 */
function rowsOf(lines) {
  /** @param {SideBySide["lines"][number]} line */
  const row = ({ left, right, differs }) => {
    const cell = (/** @type {string | null} */ text, /** @type {string} */ sign) =>
      h(
        "td",
        { class: text === null ? "none" : differs && "differs", "data-sign": differs && text !== null && sign },
        text,
      );
    return h("tr", null, cell(left, "−"), cell(right, "+"));
  };
  const isNear = lines.map((_, at) => lines.slice(Math.max(0, at - AROUND), at + AROUND + 1).some((it) => it.differs));
  const rows = [];
  for (let at = 0; at < lines.length; ) {
    const end = isNear.indexOf(!isNear[at], at);
    const run = lines.slice(at, end < 0 ? undefined : end);
    const unfold = () => {
      folded.closest("table")?.focus({ preventScroll: true });
      folded.replaceWith(...run.map(row));
    };
    const folded = h(
      "tr",
      null,
      h("th", { colspan: 2 }, button(`Show ${counted(run.length, "like line")}`, unfold, { tone: "quiet" })),
    );
    rows.push(isNear[at] || run.length === 1 ? run.map(row) : folded);
    at += run.length;
  }
  return rows;
}

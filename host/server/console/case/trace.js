// A case's checks as they arrive, and what its model saw at each step.
import { h } from "../lib/dom.js";
import { counted, duration, number, shorten } from "../lib/format.js";
import { badge, code, empty, fold, mono, outcomeBadge, remark, table, when } from "../lib/ui.js";
import { recordButton } from "./record.js";

/** @param {TraceEntry[]} entries */
export function checksView(entries) {
  return table(
    [
      { label: "Time", cell: (it) => when(it.at), class: "minor" },
      { label: "Record", cell: (it) => recordButton(it.evidence ?? "") },
      { label: "Device", cell: (it) => h("span", { class: "name" }, it.device) },
      { label: "Check", cell: (it) => [mono(it.command), remark(it.detail ?? it.reason)], class: "wide" },
      { label: "Outcome", cell: (it) => outcomeBadge(it.outcome ?? "") },
    ],
    entries.filter((it) => it.event === "check" && !it.reused),
    "No check has been made yet.",
  );
}

/** @param {TraceEntry[]} entries */
export function stepsView(entries) {
  const steps = entries.filter((it) => ["model", "tool", "pass"].includes(it.event));
  return steps.length ? steps.map(step) : empty("No model or agent has taken a step in this case.");
}

/** @param {TraceEntry} it */
function step(it) {
  const leftOut = it.left_out?.map((what) => remark(`Left out: ${what}`));
  if (it.event === "pass") return h("p", null, badge("new pass", "info"), " ", it.why, leftOut);
  if (it.event === "tool") {
    const summary = [
      badge(it.name, it.failed ? "warn" : "plain"),
      " ",
      mono(shorten(JSON.stringify(it.arguments), 140)),
    ];
    return fold(summary, () => [code(it.result), leftOut]);
  }
  const tokens = `${counted(it.input_tokens ?? 0, "token")} in, ${number(it.output_tokens ?? 0)} out`;
  const cost = it.cost ? `, cost ${number(it.cost)}` : "";
  const summary = [
    badge(it.model, it.error ? "warn" : "info"),
    ` ${it.actor}: ${tokens}, ${duration(it.latency_ms ?? 0)}${cost}`,
  ];
  /** @param {ModelMessage} message */
  const shown = (message) => message.user ?? message.tool_results?.map((result) => result.content).join("\n\n");
  const calls = it.calls?.map((call) => `${call.name} ${call.arguments}`) ?? [];
  return fold(summary, () => [
    it.system && [h("h3", null, "Instructions"), code(it.system)],
    h("h3", null, it.system ? "It was shown" : "Added to what it had been shown"),
    it.messages?.map(shown).map((text) => text && code(text)),
    h("h3", null, it.error ? "It failed" : "It replied"),
    code(it.error ?? [it.text, ...calls].filter(Boolean).join("\n")),
  ]);
}

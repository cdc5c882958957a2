// Forms that ask about a moment. What they ask is kept in the address, so that it can be shared and come back to.
import { get, withQuery } from "./api.js";
import { fill, h } from "./dom.js";
import { explain } from "./format.js";
import { may, relocate } from "./page.js";
import { field, formRow, input, notice, remark, when } from "./ui.js";

/** @import { Child } from "./dom.js" */
/** @import { View } from "./page.js" */
/** @typedef {Record<string, string>} Asked */

const NOW = "now";

/**
 * A field for the present, a baseline or a time.
 * @param {View} view
 * @param {{ name?: string, label?: string, usual?: string }} [options]
 */
export async function momentField({ me, query }, { name = "at", label = "When", usual } = {}) {
  /** @type {Baseline[]} */
  const baselines = (await get("/baselines")).items;
  const present = may(me, "operate") ? NOW : "latest";
  const choices = [
    may(me, "operate") && h("option", { value: NOW }, "Reads the devices"),
    h("option", { value: "latest" }, "The latest snapshots"),
    h("option", { value: "2h" }, "Two hours ago, or any time such as 2026-03-01T09:00Z"),
    baselines.map((it) => h("option", { value: it.name }, "A baseline")),
  ];
  // A browser offers only the choices that fit what the field holds, so the usual one is a placeholder.
  const typed = input(name, {
    list: `${name}-choices`,
    value: query.get(name),
    placeholder: usual ?? present,
    "data-moment": true,
  });
  const element = field(label, typed);
  element.append(h("datalist", { id: `${name}-choices` }, choices));
  return element;
}

/**
 * As the API takes it.
 * @param {string} typed
 */
export const moment = (typed) => (typed.toLowerCase() === NOW ? null : typed);

/**
 * The form and the place for its answer. Opening an address answers it from what is stored, and never reads a device.
 * @param {View} view
 * @param {{ path: string, label: string, fields: Child[], answer: (asked: Asked) => Promise<Child> }} parts
 */
export function askingForm({ query }, { path, label, fields, answer }) {
  const result = h("div", { "aria-live": "polite" });
  const typed = () => Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value).trim()]));
  const moments = () =>
    [...form.querySelectorAll("input"), ...form.querySelectorAll("select")].filter((it) => "moment" in it.dataset);
  const asked = () => ({
    ...typed(),
    ...Object.fromEntries(moments().map((it) => [it.name, it.value.trim() || (it.getAttribute("placeholder") ?? "")])),
  });
  const ask = async () => {
    fill(result, remark("Asking…"));
    fill(result, await answer(asked()).catch((error) => notice("bad", explain(error))));
  };
  const submit = () => {
    relocate(withQuery(path, asked()));
    return ask();
  };
  const form = formRow(label, submit, fields);
  form.classList.add("even");
  if (query.size && form.checkValidity() && moments().every((it) => moment(asked()[it.name]))) ask();
  return { form, result };
}

/**
 * @param {string | null} at
 * @param {[string, string]} seen
 * @param {boolean} isWhole Whether all that was needed could be read.
 */
export function asOf(at, [oldest, newest], isWhole) {
  if (!at) return [isWhole ? "Read from the devices at " : "Not all could be read, at ", when(newest), "."];
  const isOneTime = oldest.slice(0, 16) === newest.slice(0, 16);
  return ["From snapshots, last seen so ", isOneTime ? "at " : ["between ", when(oldest), " and "], when(newest), "."];
}

// Building the page. Strings become text nodes and nothing here parses markup, so outside text stays text.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | Children} Child */
/** @typedef {{ [index: number]: Child, length: number, flat: unknown }} Children Any depth of arrays. */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: Event) => unknown)>} Attributes */

// Controls, and the marks that reorder what follows them. Each is one code unit, so offsets in a text stay right.
const INVISIBLE = /(?![\t\n\r])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

/**
 * An HTML element. An attribute named `on...` is a listener; one that is false or absent is left out.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes | null} [attributes]
 * @param {Child[]} children
 */
export function h(tag, attributes, ...children) {
  return furnish(document.createElement(tag), attributes, children);
}

/**
 * An SVG element.
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes | null} [attributes]
 * @param {Child[]} children
 */
export function svg(tag, attributes, ...children) {
  return furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * Replaces what an element holds. If the keyboard was on something within, it goes to its like.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
  const focused = parent.contains(document.activeElement) ? document.activeElement : null;
  parent.replaceChildren(...nodesOf(children));
  if (!focused) return;
  const alike = [...parent.querySelectorAll(focused.localName)].filter(
    (it) => it === focused || it.isEqualNode(focused),
  );
  if (alike[0] instanceof HTMLElement) alike[0].focus({ preventScroll: true });
}

/**
 * Like `fill`, for a newer drawing of the same thing: what the reader typed and unfolded stays so.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function refill(parent, ...children) {
  const fields = () => [...parent.querySelectorAll("input"), ...parent.querySelectorAll("textarea")];
  const edited = fields().filter((it) => it.value !== it.defaultValue);
  const typed = new Map([...edited, ...parent.querySelectorAll("select")].map((it) => [it.name, it.value]));
  const opened = new Set(foldsIn(parent).flatMap(([name, fold]) => (fold.open ? [name] : [])));
  fill(parent, ...children);
  for (const field of [...fields(), ...parent.querySelectorAll("select")])
    field.value = typed.get(field.name) ?? field.value;
  for (const [name, fold] of foldsIn(parent)) fold.open ||= opened.has(name);
}

/**
 * Each fold, named by its summary and by how many before it have the same one.
 * @param {Element} parent
 * @returns {[string, HTMLDetailsElement][]}
 */
function foldsIn(parent) {
  const seen = new Map();
  return [...parent.querySelectorAll("details")].map((fold) => {
    const summary = fold.querySelector("summary")?.textContent;
    seen.set(summary, (seen.get(summary) ?? 0) + 1);
    return [`${seen.get(summary)} ${summary}`, fold];
  });
}

/**
 * A function that fills an element from data, and leaves it alone while the data is the same, so that a page which
 * refreshes itself keeps the reader's selection and open folds.
 * @template T
 * @param {Element} parent
 * @param {(data: T) => Child} draw
 * @returns {(data: T) => void}
 */
export function redrawing(parent, draw) {
  let drawn = "";
  return (data) => {
    const now = JSON.stringify(data);
    if (now !== drawn) refill(parent, draw(data));
    drawn = now;
  };
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes | null | undefined} attributes
 * @param {Child[]} children
 */
function furnish(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value || value === 0 || value === "") element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...nodesOf(children));
  return element;
}

/**
 * @param {Child} child
 * @returns {(Node | string)[]}
 */
function nodesOf(child) {
  if (Array.isArray(child)) return child.flatMap(nodesOf);
  if (child === false || child === null || child === undefined) return [];
  return [child instanceof Node ? child : String(child).replace(INVISIBLE, "\ufffd")];
}

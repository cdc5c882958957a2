// The drawing of the network: its nodes with their state, its links, and a path over them.
import { fill, h, svg } from "../lib/dom.js";
import { shorten } from "../lib/format.js";
import { button } from "../lib/ui.js";
import { layout } from "./layout.js";
import { hasArrived, inBrief, toneOf } from "./path.js";
import { isTroubled, standing } from "./standing.js";
import { viewport } from "./viewport.js";

/** @import { Point } from "./layout.js" */

const [WIDTH, HEIGHT, ACROSS, DOWN] = [118, 40, 156, 78];
/** A map of no more opens with its names legible, even where it must then be panned. */
const FEW_NODES = 40;

/** @param {(name: string) => void} onPick */
export function networkMap(onPick) {
  const [links, route, nodes, marks] = [svg("g"), svg("g"), svg("g"), svg("g")];
  const view = viewport(svg("g", null, links, route, nodes, marks), "The map. Arrow keys move it, and + and - zoom.");
  /** @type {Map<string, Point>} */
  let centres = new Map();
  /** @type {Map<string, SVGElement>} */
  const boxes = new Map();
  let [shape, picked, isLit] = ["", "", (/** @type {string} */ _) => true];
  const fit = (names = [...centres.keys()]) => view.fit(names.flatMap((name) => (centres.has(name) ? [at(name)] : [])));
  /** @type {(name: string) => Point} */
  const at = (name) => centres.get(name) ?? [0, 0];

  /**
   * The same curve from either end. On a grid, a straight line would pass behind the boxes between its ends.
   * @param {string} a
   * @param {string} b
   */
  const curve = (a, b) => {
    const [[x1, y1], [x2, y2]] = [at(a), at(b)];
    const [length, side] = [Math.hypot(x2 - x1, y2 - y1), a < b ? 1 : -1];
    const isLong = Math.abs(x2 - x1) > ACROSS || Math.abs(y2 - y1) > DOWN;
    const bow = isLong ? (side * (x1 === x2 ? WIDTH * 1.4 : HEIGHT * 1.5)) / length : 0;
    return `M${x1} ${y1}Q${(x1 + x2) / 2 - (y2 - y1) * bow} ${(y1 + y2) / 2 + (x2 - x1) * bow} ${x2} ${y2}`;
  };
  /** @param {Cable} cable */
  const line = ({ a, b, inferred_from }) => {
    const title = svg("title", null, `${a.device} ${a.interface ?? ""} to ${b.device} ${b.interface ?? ""}`);
    const attributes = { class: `link ${inferred_from ? "inferred" : ""}`, "data-a": a.device, "data-b": b.device };
    return svg("path", { ...attributes, d: curve(a.device, b.device) }, title);
  };
  /** @param {NetworkNode} node */
  const box = (node) => {
    const [[x, y], { kind, label }] = [at(node.name), standing(node)];
    const element = svg(
      "g",
      {
        class: `node ${kind}`,
        transform: `translate(${x} ${y})`,
        "data-name": node.name,
        onclick: () => onPick(node.name),
      },
      svg("title", null, `${node.name}: ${label}`),
      svg("rect", { x: -WIDTH / 2, y: -HEIGHT / 2, width: WIDTH, height: HEIGHT, rx: 5 }),
      svg("text", { y: -3 }, shorten(node.name, 17)),
      svg("text", { y: 12, class: "label" }, shorten(label, 21)),
    );
    boxes.set(node.name, element);
    return element;
  };
  const light = () => {
    for (const [name, element] of boxes) {
      element.classList.toggle("dimmed", !isLit(name) && name !== picked);
      element.classList.toggle("picked", name === picked);
    }
    for (const link of links.children) {
      link.classList.toggle("picked", [link.getAttribute("data-a"), link.getAttribute("data-b")].includes(picked));
    }
  };
  /**
   * @param {string} name
   * @param {string} text
   * @param {string} kind
   */
  const mark = (name, text, kind) => {
    const [[x, y], width] = [at(name), 12 + 6.6 * text.length];
    const place = kind === "hop" ? [x - WIDTH / 2, y - HEIGHT / 2] : [x, y + HEIGHT / 2 + 11];
    const parts = [svg("rect", { x: -width / 2, y: -9, width, height: 18, rx: 9 }), svg("text", { y: 4 }, text)];
    return centres.has(name) && svg("g", { class: `mark ${kind}`, transform: `translate(${place.join(" ")})` }, parts);
  };
  const control = (/** @type {string} */ text, /** @type {string} */ label, /** @type {() => void} */ action) =>
    Object.assign(button(text, action), { ariaLabel: label });
  const controls = [
    control("+", "Zoom in", view.zoomIn),
    control("−", "Zoom out", view.zoomOut),
    control("Fit", "Fit the whole map", () => fit()),
  ];

  return {
    element: h("div", { class: "map" }, view.element, h("div", { class: "controls" }, controls)),
    fit,
    /** @param {Network} network */
    show(network) {
      const names = network.nodes.map((it) => it.name);
      const pairs = network.links.map((it) => /** @type {[string, string]} */ ([it.a.device, it.b.device]));
      const isNew = shape !== JSON.stringify([names, pairs]);
      if (isNew) {
        shape = JSON.stringify([names, pairs]);
        centres = new Map(
          [...layout(names, pairs)].map(([name, [column, row]]) => [name, [column * ACROSS, row * DOWN]]),
        );
        fill(links, network.links.map(line));
        const first = network.nodes.find(isTroubled) ?? network.nodes[0];
        view.fit(names.map(at), first && names.length <= FEW_NODES ? at(first.name) : undefined);
      }
      boxes.clear();
      fill(nodes, network.nodes.map(box));
      light();
    },
    /** @param {string} name */
    pick(name) {
      picked = name;
      light();
    },
    /** @param {string[] | null} names Null for all. */
    lightUp(names) {
      const lit = new Set(names);
      isLit = (name) => !names || lit.has(name);
      light();
    },
    /** @param {Way | null} way */
    trace(way) {
      const [hops, ends] = [way?.hops ?? [], way?.ends ?? []];
      const legs = hops.filter(
        (it) => centres.has(it.device) && centres.has(it.next_device ?? "") && it.device !== it.next_device,
      );
      fill(
        route,
        legs.map((it) => svg("path", { class: "link routed", d: curve(it.device, it.next_device ?? "") })),
      );
      const numbers = new Map(hops.toReversed().map((it) => [it.device, it.hop]));
      const ending = (/** @type {Ending} */ it) => mark(it.device, inBrief(it), toneOf(it));
      // Where branches end differently at one node, the failure is drawn on top.
      const failuresLast = ends.toSorted((a, b) => Number(hasArrived(b)) - Number(hasArrived(a)));
      fill(
        marks,
        [...numbers].map(([name, hop]) => mark(name, String(hop), "hop")),
        failuresLast.map(ending),
      );
      const names = [...hops, ...ends].map((it) => it.device);
      this.lightUp(way && names);
      if (way) fit(names);
    },
  };
}

// Panning and zooming a drawing, by pointer, fingers or keys.
import { svg } from "../lib/dom.js";

/** @import { Point } from "./layout.js" */

const [NEAREST, FARTHEST, MARGIN, KEY_STEP, ZOOM_STEP] = [1.6, 0.02, 90, 80, 1.4];
/** A pointer that moves less than this, in pixels, has clicked. */
const SLIP = 5;
/** Below this scale no name can be read. */
const LEGIBLE = 0.55;

/**
 * @param {SVGElement} world
 * @param {string} label
 */
export function viewport(world, label) {
  const element = svg("svg", { class: "viewport", tabindex: 0, role: "application", "aria-label": label }, world);
  let [x, y, scale, dragged] = [0, 0, 1, 0];
  /** @type {[Point[], Point?]} */
  let awaited = [[]];
  const pan = (dx = 0, dy = 0) => {
    [x, y] = [x + dx, y + dy];
    world.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
    element.classList.toggle("far", scale < LEGIBLE * 0.75);
  };
  /** @param {number} factor */
  const zoom = (factor, [cx, cy] = [element.clientWidth / 2, element.clientHeight / 2]) => {
    const by = Math.min(NEAREST, Math.max(FARTHEST, scale * factor)) / scale;
    scale *= by;
    pan((cx - x) * (1 - by), (cy - y) * (1 - by));
  };
  /**
   * @param {Point[]} points
   * @param {Point} [focus] What to show up close instead, if they would not all be legible.
   */
  const fit = (points, focus) => {
    // It has no size until it is on the page.
    awaited = element.clientWidth ? [[]] : [points, focus];
    if (!points.length || !element.clientWidth) return;
    const [[left, right], [top, bottom]] = [0, 1].map((axis) =>
      [Math.min, Math.max].map((end) => end(...points.map((it) => it[axis]))),
    );
    const [width, height] = [element.clientWidth, element.clientHeight];
    scale = Math.max(
      FARTHEST,
      Math.min(1.1, width / (right - left + 2 * MARGIN), height / (bottom - top + 2 * MARGIN)),
    );
    const centre = focus && scale < LEGIBLE ? focus : [(left + right) / 2, (top + bottom) / 2];
    if (focus) scale = Math.max(scale, LEGIBLE);
    [x, y] = [width / 2 - centre[0] * scale, height / 2 - centre[1] * scale];
    pan();
  };
  let size = [0, 0];
  new ResizeObserver(() => {
    const [before, now] = [size, [element.clientWidth, element.clientHeight]];
    size = now;
    if (before[0]) pan((now[0] - before[0]) / 2, (now[1] - before[1]) / 2);
    fit(...awaited);
  }).observe(element);

  /** @type {(event: MouseEvent) => Point} */
  const within = ({ clientX, clientY }) => {
    const { left, top } = element.getBoundingClientRect();
    return [clientX - left, clientY - top];
  };
  /** @type {Map<number, Point>} */
  const pointers = new Map();
  element.addEventListener("pointerdown", (event) => {
    pointers.set(event.pointerId, within(event));
    dragged = 0;
  });
  element.addEventListener("pointermove", (event) => {
    const [before, now] = [pointers.get(event.pointerId), within(event)];
    if (!before) return;
    const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
    const apart = (/** @type {Point} */ a, /** @type {Point} */ b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
    pointers.set(event.pointerId, now);
    dragged += apart(before, now);
    if (dragged > SLIP) element.setPointerCapture(event.pointerId);
    if (other) zoom(apart(now, other) / (apart(before, other) || 1), other);
    else pan(now[0] - before[0], now[1] - before[1]);
  });
  for (const name of /** @type {const} */ (["pointerup", "pointercancel", "pointerleave"])) {
    element.addEventListener(name, (event) => pointers.delete(event.pointerId));
  }
  const wheel = (/** @type {WheelEvent} */ event) => {
    event.preventDefault();
    zoom(Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.002)), within(event));
  };
  element.addEventListener("wheel", wheel, { passive: false });
  const [zoomIn, zoomOut] = [() => zoom(ZOOM_STEP), () => zoom(1 / ZOOM_STEP)];
  /** @type {Record<string, () => void>} */
  const keys = {
    ArrowLeft: () => pan(KEY_STEP, 0),
    ArrowRight: () => pan(-KEY_STEP, 0),
    ArrowUp: () => pan(0, KEY_STEP),
    ArrowDown: () => pan(0, -KEY_STEP),
    "+": zoomIn,
    "=": zoomIn,
    "-": zoomOut,
  };
  element.addEventListener("keydown", (event) => {
    if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keys[event.key]();
  });
  return { element, fit, zoomIn, zoomOut };
}

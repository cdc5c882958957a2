// The metrics that a case read, as plots.
import { get } from "../lib/api.js";
import { h, svg } from "../lib/dom.js";
import { timeOfDay } from "../lib/format.js";
import { remark, section } from "../lib/ui.js";
import { recordButton } from "./record.js";

const [WIDTH, HEIGHT, LEFT, TOP, BOTTOM] = [420, 110, 46, 8, 20];
const [MOST_PLOTS, MOST_LINES] = [6, 4];

/** @param {Series} series */
const changes = (series) => series.samples.some(([, value]) => value !== series.samples[0][1]);

/**
 * Those that a finding cites come first, and series that never change are left out.
 * @param {CaseReport} report
 */
export async function plotsView(report) {
  const isCited = (/** @type {CheckSummary} */ it) =>
    Number(report.findings.some((one) => one.evidence === it.evidence));
  const asked = report.checks.filter((it) => it.source === "prometheus" && it.outcome === "data");
  const chosen = asked.sort((a, b) => isCited(b) - isCited(a)).slice(0, 4 * MOST_PLOTS);
  const drawn = await Promise.all(
    chosen.map(async (check) => {
      /** @type {Series[]} */
      const moving = (await get(`/evidence/${check.evidence}/series`)).items.filter(changes);
      return moving.length ? [plot(check, moving)] : [];
    }),
  );
  const plots = drawn.flat().slice(0, MOST_PLOTS);
  return plots.length > 0 && section("Metrics", h("div", { class: "plots" }, plots));
}

/**
 * @param {CheckSummary} check
 * @param {Series[]} all
 */
function plot(check, all) {
  const shown = all.slice(0, MOST_LINES);
  const lines = shown.map((it) =>
    it.samples.map(([at, value]) => [at, Number(value)]).filter(([, y]) => Number.isFinite(y)),
  );
  const [times, values] = [0, 1].map((axis) => lines.flat().map((point) => point[axis]));
  const [start, end, low, high] = [Math.min(...times), Math.max(...times), Math.min(0, ...values), Math.max(...values)];
  const x = (/** @type {number} */ at) => LEFT + ((at - start) / (end - start || 1)) * (WIDTH - LEFT - 4);
  const y = (/** @type {number} */ value) => TOP + ((high - value) / (high - low || 1)) * (HEIGHT - TOP - BOTTOM);
  const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
  const levels = [low, high].map((value) => [
    svg("path", { class: "grid", d: `M${LEFT} ${y(value)}H${WIDTH}` }),
    svg("text", { x: LEFT - 6, y: y(value) + 4, "text-anchor": "end" }, compact.format(value)),
  ]);
  const ends = [start, end].map((at, last) =>
    svg("text", { x: x(at), y: HEIGHT - 4, "text-anchor": last ? "end" : "start" }, timeOfDay(at * 1000)),
  );
  const paths = lines.map((points, index) => {
    const step = Math.min(...points.slice(1).map(([at], before) => at - points[before][0]));
    // The line breaks where there are no samples.
    const d = points.map(([at, value], n) =>
      n && at - points[n - 1][0] <= step ? `H${x(at)}V${y(value)}` : `M${x(at)} ${y(value)}`,
    );
    return svg("path", { class: `series s${index}`, d: d.join("") });
  });
  const name = (/** @type {Series} */ { labels }) =>
    labels.ifName ?? labels.interface ?? labels.device ?? Object.values(labels).join(" ");
  const key = shown.map((series, index) => h("span", { class: `key s${index}` }, name(series)));
  const title = `${check.device}: ${check.command.split(" ")[1]}`;
  const drawing = svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": title },
    levels,
    ends,
    paths,
  );
  const more = all.length > MOST_LINES && `and ${all.length - MOST_LINES} more`;
  return h("figure", null, h("figcaption", null, title, " ", recordButton(check.evidence)), drawing, remark(key, more));
}

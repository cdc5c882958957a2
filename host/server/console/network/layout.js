// Where each node goes: on a grid, so that none covers another, and about as far from the others as it is hops away.

/** @typedef {[x: number, y: number]} Point */

/**
 * Nodes with the same neighbours, such as the access switches of one pair, are set together as a block.
 * @typedef {object} Block
 * @property {string[]} names
 * @property {number} columns
 * @property {number} rows
 * @property {Set<Block>} beside
 * @property {Point} centre
 */

/** So many pairs of blocks are weighed at most, which bounds the work. */
const PAIRS = 150_000;
const ROUNDS = 40;
/** How many rows are as tall as a column is wide. */
const ASPECT = 2;

/**
 * The same network always gets the same picture.
 * @param {string[]} names
 * @param {[string, string][]} links
 * @returns {Map<string, Point>} The column and the row of each.
 */
export function layout(names, links) {
  const unplaced = new Set(blocksOf(names, links));
  const islands = [];
  for (const first of unplaced) {
    const island = [...distancesFrom(first).keys()];
    for (const block of island) unplaced.delete(block);
    relax(island);
    islands.push(snapped(island));
  }
  return packed(islands.sort((a, b) => b.size - a.size));
}

/**
 * @param {string[]} names
 * @param {[string, string][]} links
 */
function blocksOf(names, links) {
  const beside = new Map(names.map((name) => [name, /** @type {Set<string>} */ (new Set())]));
  for (const [a, b] of links.filter(([a, b]) => a !== b && beside.has(a) && beside.has(b))) {
    beside.get(a)?.add(b);
    beside.get(b)?.add(a);
  }
  /** @type {[Map<string, Block>, Map<string, Block>]} */
  const [byNeighbours, byName] = [new Map(), new Map()];
  for (const name of names.toSorted(new Intl.Collator("en", { numeric: true }).compare)) {
    const neighbours = JSON.stringify([...(beside.get(name) ?? [])].sort());
    const block = byNeighbours.get(neighbours) ?? { names: [], columns: 1, rows: 1, beside: new Set(), centre: [0, 0] };
    block.names.push(name);
    block.columns = Math.max(1, Math.round(Math.sqrt(block.names.length / ASPECT)));
    block.rows = Math.ceil(block.names.length / block.columns);
    byNeighbours.set(neighbours, block);
    byName.set(name, block);
  }
  for (const [name, block] of byName)
    for (const next of beside.get(name) ?? []) block.beside.add(byName.get(next) ?? block);
  return byNeighbours.values();
}

/**
 * In columns, along the fewest hops. A link is as long as the blocks at its ends, and those around them, need.
 * @param {Block} start
 */
function distancesFrom(start) {
  const bulk = (/** @type {Block} */ it) => Math.hypot(it.columns, it.rows / ASPECT) / 2;
  const reach = (/** @type {Block} */ it) =>
    Math.max(bulk(it), [...it.beside].reduce((sum, next) => sum + bulk(next), 0) / Math.PI);
  const distances = new Map([[start, 0]]);
  for (const [block, distance] of distances) {
    const own = reach(block);
    for (const next of block.beside) if (!distances.has(next)) distances.set(next, distance + own + reach(next));
  }
  return distances;
}

/**
 * Pulls pairs towards their distances in ever smaller steps, and then turns the whole to lie flat.
 * @param {Block[]} blocks
 */
function relax(blocks) {
  let seed = 1;
  const random = () => {
    seed = (seed * 48271) % 2147483647;
    return seed / 2147483647;
  };
  const share = PAIRS / blocks.length ** 2;
  /** @type {{ moved: Point, from: Point, distance: number, turn: number }[]} */
  const pulls = [];
  for (const block of blocks) block.centre = [random(), random()];
  for (const block of blocks) {
    const far = random() < share ? distancesFrom(block) : new Map([...block.beside].map((next) => [next, 1.2]));
    for (const [other, distance] of far)
      if (distance) pulls.push({ moved: other.centre, from: block.centre, distance, turn: random() });
  }
  pulls.sort((a, b) => a.turn - b.turn);
  const firstStep = pulls.reduce((most, it) => Math.max(most, it.distance), 1) ** 2;
  for (let round = 0; round < ROUNDS; round++) {
    const step = firstStep * (0.02 / firstStep) ** (round / (ROUNDS - 1));
    for (const { moved, from, distance } of pulls) {
      const [dx, dy] = [moved[0] - from[0], moved[1] - from[1]];
      const apart = Math.sqrt(dx * dx + dy * dy) || 1e-6;
      const by = (Math.min(step / distance ** 2, 1) * (distance - apart)) / apart / 2;
      moved[0] += dx * by;
      moved[1] += dy * by;
    }
  }
  const mean = (/** @type {(point: Point) => number} */ of) =>
    blocks.reduce((sum, it) => sum + of(it.centre), 0) / blocks.length;
  const [mx, my] = [mean(([x]) => x), mean(([, y]) => y)];
  const angle =
    Math.atan2(
      2 * mean(([x, y]) => (x - mx) * (y - my)),
      mean(([x, y]) => (x - mx) ** 2 - (y - my) ** 2),
    ) / 2;
  for (const block of blocks) {
    const [x, y] = [block.centre[0] - mx, block.centre[1] - my];
    block.centre = [x * Math.cos(angle) + y * Math.sin(angle), y * Math.cos(angle) - x * Math.sin(angle)];
  }
}

/**
 * Gives each block the nearest free cells, those with the most links first.
 * @param {Block[]} blocks
 */
function snapped(blocks) {
  const [cells, taken] = [/** @type {Map<string, Point>} */ (new Map()), new Set()];
  const key = (/** @type {Point} */ [column, row]) => column * 100_003 + row;
  for (const { names, columns, rows, centre } of blocks.toSorted((a, b) => b.beside.size - a.beside.size)) {
    for (let turn = 0; !cells.has(names[0]); turn++) {
      // A sunflower's spiral, which tries the nearer places first.
      const [reach, angle] = [0.25 * Math.sqrt(turn * columns), turn * 2.39996];
      const left = Math.round(centre[0] + reach * Math.cos(angle) - (columns - 1) / 2);
      const top = Math.round((centre[1] + reach * Math.sin(angle)) * ASPECT - (rows - 1) / 2);
      const cell = (/** @type {number} */ at) =>
        /** @type {Point} */ ([left + (at % columns), top + Math.floor(at / columns)]);
      if (names.some((_, at) => taken.has(key(cell(at))))) continue;
      for (const [at, name] of names.entries()) {
        cells.set(name, cell(at));
        taken.add(key(cell(at)));
      }
    }
  }
  return cells;
}

/**
 * Sets islands side by side, in shelves.
 * @param {Map<string, Point>[]} islands
 */
function packed(islands) {
  const boxes = islands.map((island) => {
    const [xs, ys] = [0, 1].map((axis) => [...island.values()].map((it) => it[axis]));
    const [left, top, gap] = [Math.min(...xs), Math.min(...ys), island.size > 1 ? 1 : 0];
    return { island, left, top, width: Math.max(...xs) - left + 1, height: Math.max(...ys) - top + 1 + gap };
  });
  const area = boxes.reduce((sum, it) => sum + it.width * it.height, 0);
  const widest = boxes.reduce((most, it) => Math.max(most, it.width), Math.ceil(Math.sqrt(area * 0.8)));
  const places = /** @type {Map<string, Point>} */ (new Map());
  let [x, y, shelf] = [0, 0, 0];
  for (const { island, left, top, width, height } of boxes) {
    if (x + width > widest) [x, y, shelf] = [0, y + shelf, 0];
    for (const [name, [column, row]] of island) places.set(name, [x + column - left, y + row - top]);
    [x, shelf] = [x + width, Math.max(shelf, height)];
  }
  return places;
}

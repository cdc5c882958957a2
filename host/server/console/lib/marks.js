// Finding, in a record's text, the places that a claim quotes.

/** @typedef {[start: number, end: number]} Span */

/**
 * Where a finding's excerpt stands. The verifier gives its pieces in order, and without their indentation. A piece such
 * as `mtu 1500` may stand in many places, so the ones meant are those that lie closest together.
 * @param {string} text
 * @param {string[]} excerpt
 * @returns {Span[]}
 */
export function placesOf(text, excerpt) {
  const places = excerpt.map((piece) => occurrences(text, piece.trim())).filter((spans) => spans.length);
  /** @type {Span[]} */
  let best = [];
  const cursors = places.map(() => 0);
  for (const first of places[0] ?? []) {
    const run = [first];
    for (let piece = 1; piece === run.length && piece < places.length; piece++) {
      while (places[piece][cursors[piece]]?.[0] < run[piece - 1][1]) cursors[piece]++;
      if (cursors[piece] < places[piece].length) run.push(places[piece][cursors[piece]]);
    }
    if (run.length > best.length || (run.length === best.length && width(run) < width(best))) best = run;
  }
  return best;
}

/**
 * Every place of a search term, in any letter case, but not within a longer number.
 * @param {string} text
 * @param {string} term
 */
export function matchesOf(text, term) {
  const digit = term.split(":").length > 2 ? "[\\da-f]" : "\\d";
  const has = (/** @type {string} */ pattern) => new RegExp(pattern, "i").test(term);
  const pattern = (has(`^${digit}`) ? `(?<!${digit})` : "") + literal(term) + (has(`${digit}$`) ? `(?!${digit})` : "");
  return term ? spansOf(text, new RegExp(pattern, "giu")) : [];
}

/**
 * @param {string} text
 * @param {string} piece
 * @returns {Span[]}
 */
function occurrences(text, piece) {
  if (!piece) return [];
  // `eth1` is not at the start of `eth10`.
  const [before, after] = [/^\w/.test(piece) ? "(?<!\\w)" : "", /\w$/.test(piece) ? "(?!\\w)" : ""];
  const exact = spansOf(text, new RegExp(before + literal(piece) + after, "gu"));
  if (exact.length) return exact;
  // A member of JSON that ran over several lines was joined into one.
  return spansOf(text, new RegExp([...piece.replace(/\s/g, "")].map(literal).join("\\s*"), "gu"));
}

/**
 * @param {string} text
 * @param {RegExp} pattern
 * @returns {Span[]}
 */
const spansOf = (text, pattern) => [...text.matchAll(pattern)].map((it) => [it.index, it.index + it[0].length]);

/** @param {Span[]} run */
const width = (run) => run[run.length - 1][1] - run[0][0];

/** @param {string} text */
const literal = (text) => text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");

// Calls to the site's API, as the person who is signed in.

const BASE = "/api/v1";

/** @typedef {Record<string, string | number | null | undefined>} Query */
/**
 * @typedef {object} Options
 * @property {string} [key] A request that is sent again with the same key is not carried out again.
 * @property {number} [seconds] How long to wait for the answer.
 */
/**
 * @template T
 * @typedef {{ items: T[], next?: string | null }} Listing
 */

/** Sends `signed-out` when the session has ended, and `lost` and `reached` as the service stops and starts answering. */
export const connection = new EventTarget();

export class ApiError extends Error {
  /**
   * @param {number} status 0 when nothing answered.
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** A request that may well have arrived, and got no answer. */
export class UnknownOutcome extends ApiError {
  constructor() {
    super(0, "Linesman did not answer, so this may or may not have been done. Look before you try again");
  }
}

/**
 * A path with the values that are set as its query.
 * @param {string} path
 * @param {Query} [query]
 */
export function withQuery(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value || value === 0);
  const text = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return text ? `${path}?${text}` : path;
}

/**
 * @param {string} path
 * @param {Query} [query]
 */
export const get = async (path, query) => send("GET", withQuery(path, query));

/**
 * @param {string} path
 * @param {unknown} [body]
 * @param {Options} [options]
 */
export const post = async (path, body = {}, options = {}) => send("POST", path, body, options);

/** For `Options.key`. */
export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/**
 * Saves what a route gives as a file. A link to the route would show a refusal as raw JSON.
 * @param {string} path
 * @param {string} name
 */
export async function download(path, name) {
  const href = URL.createObjectURL(await (await request("GET", path, undefined)).blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/**
 * Every item of a list, page after page.
 * @param {string} path
 * @param {Query} [query]
 */
export async function all(path, query) {
  let page = await get(path, { limit: 500, ...query });
  const items = [...page.items];
  while (page.next) {
    page = await get(path, { limit: 500, ...query, cursor: page.next });
    items.push(...page.items);
  }
  return items;
}

/**
 * Posts to a route that answers in lines of JSON, and gives its items once it has ended.
 * @param {string} path
 * @param {unknown} body
 */
export async function postForLines(path, body) {
  const text = await (await request("POST", path, body)).text();
  const lines = text.split("\n").flatMap((line) => (line ? [JSON.parse(line)] : []));
  const last = lines.pop();
  if (!last?.end) throw new ApiError(last?.error?.status ?? 0, last?.error?.detail ?? "the answer was cut short");
  return lines.map((line) => line.item);
}

/**
 * @param {string} method
 * @param {string} path
 * @param {unknown} [body]
 * @param {Options} [options]
 */
export async function send(method, path, body, options) {
  const text = await (await request(method, path, body, options)).text();
  return text ? JSON.parse(text) : null;
}

/**
 * @param {string} method
 * @param {string} path
 * @param {unknown} body
 * @param {Options} [options]
 */
async function request(method, path, body, { key, seconds } = {}) {
  const headers = {
    "Content-Type": "application/json",
    "X-Linesman-Request": "1",
    ...(key && { "Idempotency-Key": key }),
  };
  const signal = seconds ? AbortSignal.timeout(seconds * 1000) : null;
  const response = await fetch(BASE + path, { method, headers, signal, body: JSON.stringify(body) }).catch(() => null);
  // A proxy answers for a service that is gone, but not with a problem document.
  const isOurs = response && (response.status < 500 || response.headers.get("content-type")?.includes("problem+json"));
  connection.dispatchEvent(new Event(isOurs ? "reached" : "lost"));
  if (!isOurs) throw method === "GET" ? new ApiError(0, "Linesman does not answer") : new UnknownOutcome();
  if (response.ok) return response;
  if (response.status === 401 && path !== "/session") connection.dispatchEvent(new Event("signed-out"));
  const problem = await response.json().catch(() => null);
  throw new ApiError(response.status, problem?.detail ?? `the service answered ${response.status}`);
}

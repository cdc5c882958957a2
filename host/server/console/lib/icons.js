// Line icons on a grid of 16.

import { svg } from "./dom.js";

/** @type {Record<string, string>} */
const PATHS = {
  admin: "M8 2a2.8 2.8 0 1 0 .01 0M2.5 14a5.5 4.5 0 0 1 11 0",
  alert: "M4 7a4 4 0 0 1 8 0v3l1.5 2h-11L4 10zM6.5 14h3",
  case: "M2 5h12v8.5H2zM5.5 5V2.5h5V5M2 9h12",
  change: "M2.5 5h10M10 2.5 12.5 5 10 7.5M13.5 11h-10M6 8.5 3.5 11 6 13.5",
  check: "M3 8.5 6.5 12 13 4.5",
  close: "M4 4l8 8M12 4l-8 8",
  device: "M2 3h12v4H2zM2 9h12v4H2zM4.5 5h1M4.5 11h1",
  doubt: "M8 2 14.5 13.5h-13zM8 6.5v3M8 11.5v.01",
  evidence: "M3.5 2h6l3 3v9h-9zM6 8h4M6 11h4",
  fleet: "M6 2h4v4H6zM1.5 10h4v4h-4zM10.5 10h4v4h-4zM8 6v2M3.5 10V8h9v2",
  limit: "M3 13a6.2 6.2 0 1 1 10 0M8 9.5l2.5-3",
  menu: "M2.5 4h11M2.5 8h11M2.5 12h11",
  network:
    "M8 1.5a1.7 1.7 0 1 0 .01 0M3.2 10.6a1.7 1.7 0 1 0 .01 0M12.8 10.6a1.7 1.7 0 1 0 .01 0M7.2 4.8 4 10.7M8.8 4.8l3.2 5.9M5 12.3h6",
  overview: "M2 2h5v6H2zM9 2h5v3H9zM9 7h5v7H9zM2 10h5v4H2z",
  open: "M8 3a5 5 0 1 0 .01 0",
  plugin: "M6 2v3M10 2v3M4 5h8v3a4 4 0 0 1-8 0zM8 12v2.5",
  signed: "M8 1.5 13.5 3.5V8c0 3-2.3 5.3-5.5 6.5C4.8 13.3 2.5 11 2.5 8V3.5zM5.5 8l2 2 3-3.5",
  state: "M2 3h12v10H2zM2 6.3h12M2 9.6h12M6.5 3v10",
  stop: "M5.5 2h5L14 5.5v5L10.5 14h-5L2 10.5v-5zM5.5 8h5",
};

/** @param {string} name */
export function icon(name) {
  return svg("svg", { class: "icon", viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
}

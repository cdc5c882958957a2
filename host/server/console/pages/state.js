// The network's state, now or in the past.
import { h } from "../lib/dom.js";
import { tabbed } from "../lib/tabbed.js";
import { heading } from "../lib/ui.js";
import { assertionsView } from "../state/assertions.js";
import { baselinesView } from "../state/baselines.js";
import { configurationsView } from "../state/configurations.js";
import { tablesView } from "../state/tables.js";

/** @import { Page } from "../lib/page.js" */

/** @type {import("../lib/tabbed.js").Views} */
const VIEWS = {
  "": ["Tables", (view) => tablesView(view, "/state")],
  baselines: ["Baselines", baselinesView],
  configurations: ["Configurations", configurationsView],
  assertions: ["Assertions", assertionsView],
};

/** @type {Page} */
export const statePage = async (view) => h("div", null, heading("State"), await tabbed(view, "/state", VIEWS));

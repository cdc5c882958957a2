// Every page of the console. Those with `nav` are in the menu, in this order.
import { may } from "./lib/page.js";
import { adminPage } from "./pages/admin.js";
import { alertPage, alertsPage, deliveriesPage } from "./pages/alerts.js";
import { casePage } from "./pages/case.js";
import { casesPage, flowPage } from "./pages/cases.js";
import { changePage, changesPage } from "./pages/changes.js";
import { devicePage } from "./pages/device.js";
import { devicesPage } from "./pages/devices.js";
import { evidencePage, recordPage } from "./pages/evidence.js";
import { fleetCasePage, fleetPage } from "./pages/fleet.js";
import { limitsPage } from "./pages/limits.js";
import { networkPage, pathPage } from "./pages/network.js";
import { overviewPage } from "./pages/overview.js";
import { pluginPage, pluginsPage } from "./pages/plugins.js";
import { statePage } from "./pages/state.js";

/** @type {import("./lib/page.js").Route[]} */
export const ROUTES = [
  { path: "/overview", page: overviewPage, nav: { label: "Overview", icon: "overview" } },
  { path: "/cases", page: casesPage, nav: { label: "Cases", icon: "case" } },
  { path: "/cases/flow", page: flowPage },
  { path: "/cases/:id", page: casePage },
  { path: "/cases/:id/:tab", page: casePage },
  { path: "/alerts", page: alertsPage, nav: { label: "Alerts", icon: "alert" } },
  { path: "/alerts/deliveries", page: deliveriesPage },
  { path: "/alerts/:id", page: alertPage },
  { path: "/changes", page: changesPage, nav: { label: "Changes", icon: "change" } },
  { path: "/changes/:id", page: changePage },
  { path: "/network", page: networkPage, nav: { label: "Network", icon: "network" } },
  { path: "/network/path", page: pathPage },
  { path: "/devices", page: devicesPage, nav: { label: "Devices", icon: "device" } },
  { path: "/devices/:name", page: devicePage },
  { path: "/devices/:name/:tab", page: devicePage },
  { path: "/state", page: statePage, nav: { label: "State", icon: "state" } },
  { path: "/state/:tab", page: statePage },
  { path: "/evidence", page: evidencePage, nav: { label: "Evidence", icon: "evidence" } },
  { path: "/evidence/:id", page: recordPage },
  { path: "/plugins", page: pluginsPage, nav: { label: "Plugins", icon: "plugin" } },
  { path: "/plugins/:name", page: pluginPage },
  { path: "/limits", page: limitsPage, nav: { label: "Limits", icon: "limit", when: (me) => !me.groups.length } },
  {
    path: "/fleet",
    page: fleetPage,
    nav: { label: "Fleet", icon: "fleet", when: (me, site) => site.is_hub && !me.groups.length },
  },
  { path: "/fleet/:site/:id", page: fleetCasePage },
  {
    path: "/admin",
    page: adminPage,
    nav: { label: "Administration", icon: "admin", when: (me) => may(me, "administer") },
  },
  { path: "/admin/:tab", page: adminPage },
];

// A cluster's page: its health or its next step, its operations, and its install.

import { call, now, refresher } from "./api.js";
import { chart } from "./chart.js";
import { clusterActions } from "./clusteractions.js";
import { overviewPage } from "./clusters.js";
import { csrsCard } from "./csrs.js";
import { el, icon, patch } from "./dom.js";
import { capital, duration } from "./format.js";
import { checksCard, healthCard, verdictBadge } from "./health.js";
import { live, on } from "./live.js";
import { isOpen, operationLine, operationsWhere, operationView } from "./operations.js";
import { card, failure, heading, nothing } from "./parts.js";
import { nextStep, waiting } from "./standing.js";

const TICK_MS = 5000;
// An operation that has ended stays on the page for this long, so that its outcome is seen.
const LINGER_MS = 10 * 60_000;

const phaseEnds = {
  inventory: "Hosts have roles",
  bootstrap: "The API answers",
  "control-plane": "Bootstrap completes",
  workers: "Every host joins",
  sanity: "Operators settle",
  report: "The checks first pass",
};
const phaseLooks = { done: ["green", "joined"], active: ["blue", "discovered"], waiting: ["grey", "new"] };

// clusterPage shows all of several clusters, unless one is named.
export function clusterPage(name, signal) {
  if (!name && live.status.clusters?.length > 1) return overviewPage(signal);
  const about = el("span.marks");
  const buttons = el("div.actions");
  const body = el("div.stack");
  const query = name ? `?cluster=${name}` : "";
  let cluster;

  // Each phase and bar grows by itself, so the page is redrawn without events too.
  const refresh = refresher(async () => {
    const names = live.status.clusters ?? [];
    try {
      let history;
      [cluster, history] = await Promise.all([call("GET", `/cluster${query}`), call("GET", `/cluster/history${query}`)]);
      patch(about, names.length > 1 && chooser(names, name), live.status.cluster && el("span.quiet", live.status.cluster), verdictBadge(cluster));
      patch(buttons, actions.all());
      patch(body, cards(cluster, history, actions));
    } catch (error) {
      if (live.connection !== "live") return;
      patch(about, names.length > 1 && chooser(names, name));
      patch(buttons);
      patch(body, failure(error));
    }
  }, signal, 1000);
  const actions = clusterActions(() => cluster, query, refresh, signal);

  for (const event of ["hosts", "cluster", "status", "operation"]) on(event, refresh, signal);
  const ticker = setInterval(() => live.connection === "live" && refresh(), TICK_MS);
  signal.addEventListener("abort", () => clearInterval(ticker));
  refresh();
  return { element: el("div", el("div.title", el("div.named", heading("Cluster"), about), buttons), body), title: "Cluster" };
}

function cards(cluster, history, actions) {
  const [latest] = operationsWhere(({ dir, ended_at: ended }) => dir === cluster.dir && (!ended || now() - Date.parse(ended) < LINGER_MS));
  const operations = [latest && operationView(latest), hostOperations(cluster)];
  const underWay = latest && isOpen(latest) && latest;
  const next = cluster.next && !underWay && nextStep(cluster, actions);
  const phases = el("ol.phases", cluster.phases.map(phase));
  const overTime = card("Hosts over time", history.length > 0 ? chart(history, cluster, now()) : nothing("No host has a role in the cluster yet."));
  if (cluster.install_complete) {
    // A shutdown or a startup fails checks as it goes, and their cures would undo its work.
    const cause = ["shutdown", "startup"].includes(underWay?.kind) && underWay;
    return [healthCard(cluster, actions, cause), next, operations, !cause && checksCard(cluster, actions), csrsCard(cluster, actions), overTime, card("The install", phases)];
  }
  return [next, operations, card("Phases", phases, !cluster.next && waiting(cluster)), overTime, csrsCard(cluster, actions)];
}

// hostOperations has a line for each, as a roll through the cluster has one for every node.
function hostOperations({ dir, hosts }) {
  const members = new Set(hosts.map((host) => host.mac));
  const open = operationsWhere((operation) => isOpen(operation) && operation.dir !== dir && operation.hosts?.some((mac) => members.has(mac))).reverse();
  return open.length > 0 && card("Operations on its hosts", el("div.under-way", open.map(operationLine)));
}

function chooser(names, shown) {
  return el("nav.marks", { "aria-label": "Clusters" },
    el("a", { href: "#/cluster" }, "All"),
    names.map((name) => el("a", { href: `#/cluster/${name}`, "aria-current": name === shown && "page" }, name)));
}

function phase({ name, state, seconds }) {
  const [tone, symbol] = phaseLooks[state];
  const took = { done: `done in ${duration(seconds)}`, active: seconds ? `active for ${duration(seconds)}` : "active", waiting: "waiting" };
  return el(`li.${tone}`, { "aria-current": state === "active" && "step" },
    el("b", icon(symbol), capital(name.replace("-", " "))),
    el("small", phaseEnds[name]),
    el("span", took[state]));
}

// The cluster's page: its phases, its hosts over time, and CSRs that wait.

import { call, now, refresher } from "./api.js";
import { chart } from "./chart.js";
import { el, icon, patch } from "./dom.js";
import { capital, duration, moment } from "./format.js";
import { live, on } from "./live.js";
import { badge, card, failure, heading, nothing, notice, prose, table } from "./parts.js";

const TICK_MS = 5000;
const MAX_CLAUSES = 6;

const phaseEnds = {
  inventory: "Hosts have roles",
  bootstrap: "The API answers",
  "control-plane": "Bootstrap completes",
  workers: "Every host joins",
  sanity: "Operators settle",
  report: "The checks first pass",
};
const phaseLooks = { done: ["green", "joined"], active: ["blue", "discovered"], waiting: ["grey", "new"] };
const verdictLooks = {
  healthy: ["green", "joined", "Healthy"],
  unhealthy: ["red", "warning", "Not healthy"],
  "shut-down": ["amber", "held", "Shut down"],
  unknown: ["grey", "info", "Not known, as there is no recent check"],
};

// clusterPage shows the first cluster unless one is named.
export function clusterPage(named, signal) {
  const about = el("span.marks");
  const body = el("div.stack");

  // Each phase and bar grows by itself, so the page is redrawn without events too.
  const refresh = refresher(async () => {
    try {
      const names = live.status.clusters ?? [];
      const name = named ?? names[0];
      const query = name ? `?cluster=${name}` : "";
      const [cluster, history] = await Promise.all([call("GET", `/cluster${query}`), call("GET", `/cluster/history${query}`)]);
      patch(about, names.length > 1 && chooser(names, name), live.status.cluster && el("span.quiet", live.status.cluster), cluster.install_complete && badge("green", "joined", "installed"));
      patch(body,
        cluster.install_complete && card("Health", health(cluster)),
        card("Phases", el("ol.phases", cluster.phases.map(phase)), !cluster.install_complete && standing(cluster)),
        card("Hosts over time", history.length > 0 ? chart(history, cluster, now()) : nothing("No host has a role in the cluster yet.")),
        csrs(cluster));
    } catch (error) {
      if (live.connection === "live") patch(body, failure(error));
    }
  }, signal, 1000);

  for (const event of ["hosts", "cluster", "status"]) on(event, refresh, signal);
  const ticker = setInterval(() => live.connection === "live" && !document.hidden && refresh(), TICK_MS);
  signal.addEventListener("abort", () => clearInterval(ticker));
  refresh();
  return { element: el("div", el("div.title", el("div.named", heading("Cluster"), about)), body), title: "Cluster" };
}

function chooser(names, shown) {
  return el("nav.marks", { "aria-label": "Clusters" },
    names.map((name) => (name === shown ? el("b", { "aria-current": "page" }, name) : el("a", { href: `#/cluster/${name}` }, name))));
}

function phase({ name, state, seconds }) {
  const [tone, symbol] = phaseLooks[state];
  const took = { done: `done in ${duration(seconds)}`, active: seconds ? `active for ${duration(seconds)}` : "active", waiting: "waiting" };
  return el(`li.${tone}`, { "aria-current": state === "active" && "step" },
    el("b", icon(symbol), capital(name.replace("-", " "))),
    el("small", phaseEnds[name]),
    el("span", took[state]));
}

function health({ verdict, checked_at: checked, checks }) {
  const [tone, symbol, words] = verdictLooks[verdict];
  const failed = verdict === "unhealthy" ? checks.filter((check) => check.state === "failed") : [];
  return notice(tone, symbol, el("b", words), checked && el("p", `Checked at ${moment(checked)}.`),
    failed.map((check) => el("p", prose(`${check.name}: ${check.detail}. ${capital(check.cure)}.`))));
}

function standing({ step, detail }) {
  const lines = clauses(detail);
  return notice("grey", "pending", el("b", `Step: ${step}`), el("ul.clauses",
    lines.slice(0, MAX_CLAUSES).map((line) => el("li", prose(line))),
    lines.length > MAX_CLAUSES && el("li", `and ${lines.length - MAX_CLAUSES} more`)));
}

// clauses splits a text at each semicolon that is not in brackets, which gives
// each host that is behind a line of its own.
function clauses(text) {
  const found = [];
  let depth = 0;
  for (const part of text.split("; ")) {
    found.push(depth > 0 ? `${found.pop()}; ${part}` : part);
    depth += part.split("(").length - part.split(")").length;
  }
  return found;
}

function csrs({ pending_csrs: pending, pending_csrs_unreadable: unreadable }) {
  if (unreadable) return card("Pending CSRs", nothing("They cannot be read, as the API does not list them."));
  if (pending.length === 0) return card("Pending CSRs", nothing("None. A certificate request that bootd will not approve is listed here, with the reason."));
  return card("Pending CSRs", table(["Request", "Node", "Why it waits", "Made"], pending.map((csr) => [
    [el("b.mono", csr.name), el("small", csr.requester)],
    csr.node,
    prose(csr.reason),
    el("span.whole", moment(csr.created_at)),
  ])));
}

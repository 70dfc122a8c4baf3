// The overview of a site's several clusters.

import { el, patch } from "./dom.js";
import { count, list } from "./format.js";
import { failedChecks, verdictBadge } from "./health.js";
import { live, on } from "./live.js";
import { isOpen, operationLine, operationsWhere } from "./operations.js";
import { badge, heading, prose } from "./parts.js";

export function overviewPage(signal) {
  const body = el("div.clusters");
  const draw = () => patch(body, (live.status.clusters ?? []).map((name) => live.clusters.get(name)).filter(Boolean).map(summary));
  for (const event of ["cluster", "operation", "status"]) on(event, draw, signal);
  draw();
  return { element: el("div", el("div.title", heading("Clusters")), body), title: "Clusters" };
}

function summary(cluster) {
  const { name, dir, phase, hosts, version, pending_csrs: csrs, pending_csrs_unreadable: unreadable } = cluster;
  const troubled = hosts.filter((host) => host.trouble).length;
  return el("section.card.stack", { "data-key": dir, "aria-label": name },
    el("div",
      el("div.named", el("h2", el("a.link", { href: `#/cluster/${name}` }, name)), verdictBadge(cluster)),
      el("small", list(cluster.install_complete ? "Installed" : `Phase: ${phase.replace("-", " ")}`, version, count(hosts.length, "host")))),
    el("div", lines(cluster).map((line) => el("p", prose(line)))),
    (troubled > 0 || csrs.length > 0) && el("div.marks",
      troubled > 0 && badge("red", "warning", `${count(troubled, "host")} in trouble`),
      csrs.length > 0 && !unreadable && badge("amber", "held", count(csrs.length, "pending CSR"))),
    operationsWhere((operation) => isOpen(operation) && operation.dir === dir).map(operationLine));
}

function lines(cluster) {
  if (cluster.verdict === "unhealthy") return failedChecks(cluster).map(({ name, detail }) => `${name}: ${detail}`);
  return [cluster.next?.cause ?? cluster.summary];
}

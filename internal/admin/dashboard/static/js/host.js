// One host's page.

import { actions } from "./actions.js";
import { call, hostPath, refresher } from "./api.js";
import { configCard } from "./config.js";
import { el, icon, patch } from "./dom.js";
import { erasingCard, erasuresCard } from "./erasures.js";
import { capital, list, moment } from "./format.js";
import { checksCard, disksCard, hardwareCard, networkCard } from "./hardware.js";
import { listAddress } from "./list.js";
import { on } from "./live.js";
import { isOpen, operationBadge, operationLink, operationsWhere, operationView } from "./operations.js";
import { Outcome } from "./outcome.js";
import { orderNotice, outlook, readPlan } from "./outlook.js";
import { badges, download, failure, heading, nameOf, none, notice, problemText } from "./parts.js";
import { hasPowerReading, powerView, readPower } from "./powerstate.js";
import { reasonNotices } from "./reasons.js";
import { timelineCard } from "./timeline.js";

const POWER_REST_MS = 3000;

export function hostPage(name, signal) {
  // host is the latest detail. Once it is known the page goes by its MAC, since
  // a name can move to another machine.
  let host;
  let plan;
  const title = heading(name);
  const marks = el("span.marks");
  const buttons = el("div.actions");
  const outcome = new Outcome(() => call("GET", hostPath(host?.mac ?? name)), signal);
  // followed has the IDs of the operations that were open during this visit, whose ends stay on show.
  const followed = new Set();
  const fault = el("div.notices", { role: "alert" });
  const body = el("div.stack");
  const config = configCard(signal);

  const refresh = refresher(async () => {
    try {
      const first = !host;
      host = await outcome.readHost();
      if (host.bmc && (first || !hasPowerReading(host))) refreshPower();
      plan = await readPlan(host);
      patch(fault);
      if (!signal.aborted) draw();
    } catch (error) {
      patch(fault, failure(error));
      if (error.status !== 404) return;
      for (const part of [marks, buttons, body]) patch(part);
    }
  }, signal);

  const refreshPower = refresher(() => readPower(host), signal, POWER_REST_MS);

  async function report(result) {
    await outcome.show(result);
    refresh();
  }

  function draw() {
    document.title = `${nameOf(host)} · bootd`;
    patch(title, nameOf(host));
    patch(marks, badges(host));
    const hadFocus = buttons.contains(document.activeElement);
    patch(buttons, actions(() => host, report));
    if (hadFocus && !buttons.contains(document.activeElement)) title.focus();
    const [latest] = operationsWhere(({ hosts = [] }) => hosts.some((mac) => host.macs.includes(mac)));
    if (latest && isOpen(latest)) followed.add(latest.id);
    const following = followed.has(latest?.id);
    patch(body,
      el("div.notices", { "data-key": "notices" }, notices(host, report)),
      overview(host, !following && latest, refreshPower),
      erasingCard(host),
      following && operationView(latest),
      outlook(host, plan),
      el("div.columns", { "data-key": "columns" },
        el("div.stack", timelineCard(host.timeline), hardwareCard(host)),
        el("div.stack", checksCard(host), disksCard(host), networkCard(host), config(host))),
      erasuresCard(host));
  }

  for (const event of ["host", "entry", "gone", "power"]) on(event, ({ mac }) => (!host || host.macs.includes(mac)) && refresh(), signal);
  on("hosts", refresh, signal);
  on("operation", ({ hosts }) => (!hosts || hosts.some((mac) => host?.macs.includes(mac))) && refresh(), signal);
  // An edit can change the plan and nothing in the host's row, and then comes with no event.
  on("status", () => plan && refresh(), signal);
  refresh();

  const element = el("div",
    el("a.back", { href: listAddress() }, icon("back"), "All hosts"),
    el("div.title", el("div.named", title, marks), buttons),
    outcome.element, fault, body);
  return { element, title: name };
}

function notices(host, report) {
  // The problems that are no warnings are among the reasons.
  const warnings = host.problems?.filter((p) => p.warning);
  return [reasonNotices(host, report), orderNotice(host), warnings?.map((p) => notice("amber", "warning", problemText(p)))];
}

const identifiedBy = {
  tpm: "By its TPM, which has proven its key",
  lease: "By the address that bootd has leased to it",
  reservation: "By the address that is reserved for it",
  neighbour: "By its MAC, on bootd's own network",
  hardware: "Only by its serials and disks, as its address proves nothing",
};

function overview(host, lastOperation, refreshPower) {
  const { install } = host;
  const fact = (name, value, selector = "dd") => el("div", el("dt", name), el(selector, value || none()));
  return el("section.card.overview", { "data-key": "overview", "aria-label": "Overview" },
    el("dl",
      fact("Role", list(host.role, host.group && `group ${host.group}`)),
      host.cluster && fact("Cluster", el("a.link", { href: `#/cluster/${host.cluster}` }, host.cluster)),
      fact("Address", host.ip, "dd.mono"),
      fact("MAC", host.mac, "dd.mono"),
      host.hardware?.serial && fact("Serial", host.hardware.serial, "dd.mono"),
      host.switch && fact("Switch port", list(host.switch.name, host.switch.port)),
      host.bmc && fact("Power", [
        powerView(host) ?? el("p.quiet", "Asking its BMC…"),
        el("button", { "data-key": "read-power", onclick: refreshPower }, "Read again"),
      ], "dd.powered"),
      fact("Profile", host.profile, "dd.mono"),
      host.identified && fact("Identified", identifiedBy[host.identified]),
      install && fact(install.adopted ? "Adopted" : "Installed", moment(install.since)),
      host.ssh_key && fact("SSH host key", host.ssh_key, "dd.mono"),
      host.bmc_certificate && fact("BMC certificate", host.bmc_certificate, "dd.mono"),
      host.attempts > 0 && fact("Attempts", String(host.attempts)),
      lastOperation && fact("Last operation", [el("a.link", { href: operationLink(lastOperation) }, capital(lastOperation.title)), " ", operationBadge(lastOperation)]),
      host.labels && fact("Labels", list(...Object.entries(host.labels).map(([key, value]) => `${key}=${value}`)), "dd.mono"),
      host.taints && fact("Taints", list(...host.taints), "dd.mono")),
    host.download && download(host.download));
}

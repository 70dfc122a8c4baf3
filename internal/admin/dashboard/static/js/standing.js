// What a cluster waits for: the operator's next step, or its hosts.

import { el } from "./dom.js";
import { capital, moment } from "./format.js";
import { live } from "./live.js";
import { badge, badges, card, hostLink, nameOf, notice, prose } from "./parts.js";
import { reasonLines } from "./reasons.js";

// MAX_LINES is how many hosts are listed before the rest are folded away.
const MAX_LINES = 6;

const toHosts = (label) => el("a.button", { href: "#/" }, label);

// steps goes by the code of a next step, and gives its cure in the page's terms and the way to it.
const steps = {
  "cluster-roles": () => (live.hosts.size === 0
    ? ["Start the machines from the network. Each appears under Hosts, where you give it a role.", toHosts("Watch for machines")]
    : ["Give the hosts their roles.", toHosts("Choose hosts")]),
  "cluster-prepare": (actions) => ["Preparing makes them with openshift-install, and fetches the boot images.", actions.button("prepare", "button.primary")],
  "cluster-shut-down": (actions) => ["Switch on any DNS server, balancer or storage of your own first.", actions.button("startup", "button.primary")],
};

export function nextStep({ next: { code, cause, cure } }, actions) {
  const [words, way] = Object.hasOwn(steps, code) ? steps[code](actions) : [`${capital(cure)}.`];
  return card("Next step",
    el("p", el("b", prose(cause))),
    el("p", prose(words)),
    // The roles have cures that no button gives, such as a smaller control plane.
    code === "cluster-roles" && el("small", "In a terminal: ", prose(cure)),
    way && el("div.actions.way", way));
}

export function waiting(cluster) {
  return [notice("grey", "pending", el("b", `Step: ${cluster.step}`), el("p", prose(cluster.summary))), behind(cluster)];
}

// memberBadges adds what the cluster says of a host's node.
export function memberBadges(member) {
  const installed = member.state === "installed";
  const notReady = installed && member.node === "not-ready";
  return [
    badges(member),
    installed && member.node === "absent" && badge("grey", "info", "no node"),
    notReady && badge(member.trouble ? "red" : "amber", "warning", "not Ready"),
    member.node === "unknown" && badge("amber", "info", "when last seen"),
    member.trouble && !member.stuck && !notReady && member.state !== "failed" && badge("red", "warning", "in trouble"),
  ];
}

// behind lists the hosts that a cluster waits for, in bootd's order, which has trouble first.
export function behind({ behind: macs, hosts }) {
  if (macs.length === 0) return null;
  const members = new Map(hosts.map((member) => [member.mac, member]));
  const lines = (some) => el("ul.behind", some.map((mac) => line(members.get(mac))));
  return el("div.awaited",
    lines(macs.slice(0, MAX_LINES)),
    macs.length > MAX_LINES && el("details", el("summary", `and ${macs.length - MAX_LINES} more`), lines(macs.slice(MAX_LINES))));
}

function line(member) {
  const host = live.hosts.get(member.mac);
  const reasons = host?.reasons.length > 0 ? reasonLines(host) : member.reason && el("p", prose(member.reason));
  return el("li", { "data-key": member.mac },
    el("div.marks", el("a.link", { href: hostLink(member) }, nameOf(member)), memberBadges(member)),
    el("div", reasons, el("small", member.last_seen ? `${moment(member.last_seen)}: ${member.last_step}` : member.last_step)));
}

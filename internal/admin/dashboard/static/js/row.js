// One host as a row of the list, and how rows are sorted and found.

import { el } from "./dom.js";
import { count, diskSize, list, memorySize, words } from "./format.js";
import { badges, download, hostLink, nameOf, none, states } from "./parts.js";
import { reasonLines } from "./reasons.js";

const model = ({ hardware: h }) => words(h?.vendor, h?.product);

// Each column sorts by a text, in which numbers compare as numbers.
export const columns = [
  { id: "name", title: "Host", text: (host) => host.hostname },
  { id: "state", title: "State", text: (host) => String(Object.keys(states).indexOf(host.state)) },
  { id: "role", title: "Role", text: (host) => words(host.cluster, host.role, host.group) },
  { id: "address", title: "Address", text: (host) => host.ip },
  { id: "hardware", title: "Hardware", text: model },
  { id: "port", title: "Switch port", text: (host) => words(host.switch?.name, host.switch?.port) },
];

const { compare } = new Intl.Collator("en", { numeric: true });

// ordering puts hosts that lack the column last, in either direction.
export function ordering(column, direction) {
  return (a, b) => {
    const [x, y] = [column.text(a), column.text(b)];
    return !x - !y || direction * compare(x, y) || (a.mac > b.mac) - (a.mac < b.mac);
  };
}

export function searchText(host) {
  const macs = [":", "-", ""].map((separator) => host.mac.replaceAll(":", separator));
  return words(host.hostname, ...macs, host.state, host.ordered && "ordered", host.role, host.cluster, host.group, host.ip, ...host.reasons.flatMap(({ code, cause }) => [code, cause]),
    model(host), host.hardware?.serial, host.hardware?.arch, host.switch?.name, host.switch?.port).toLowerCase();
}

const lines = (first, second) => [el("div", { title: first || undefined }, first || none()), second && el("small", { title: second }, second)];

export function row(host, hidden) {
  const h = host.hardware;
  return el("tr", { "data-mac": host.mac, hidden },
    el("th.name", { scope: "row" },
      el(host.hostname ? "a" : "a.mono", { href: hostLink(host) }, nameOf(host)),
      host.hostname && el("small.mono", host.mac)),
    el("td.state", badges(host)),
    el("td.role", lines(host.role, list(host.cluster && `cluster ${host.cluster}`, host.group && `group ${host.group}`))),
    el("td.address.mono", host.ip || none()),
    el("td.hardware", lines(h && (list(model(host), h.serial) || "Unnamed machine"), h && list(
      h.threads && count(h.threads, "thread"),
      h.memory_bytes && memorySize(h.memory_bytes),
      h.disks ? `${count(h.disks, "disk")}, ${diskSize(h.disk_bytes)}` : "no disk"))),
    el("td.port", lines(host.switch?.port, host.switch?.name)),
    el("td.note",
      host.download && download(host.download),
      reasonLines(host)));
}

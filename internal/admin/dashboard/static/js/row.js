// One host as a row of the list, and how rows are sorted.

import { el, icon } from "./dom.js";
import { eraseLines } from "./erasures.js";
import { capital, count, diskSize, list, memorySize, words } from "./format.js";
import { live } from "./live.js";
import { operationLink } from "./operations.js";
import { badges, download, hostLink, meter, nameOf, none, prose, states } from "./parts.js";
import { powerView } from "./powerstate.js";
import { reasonLines } from "./reasons.js";

const model = ({ hardware: h }) => words(h?.vendor, h?.product);

// Each column sorts by a text, in which numbers compare as numbers.
export const columns = [
  { id: "name", title: "Host", text: (host) => host.hostname },
  { id: "state", title: "State", text: (host) => String(Object.keys(states).indexOf(host.state)) },
  { id: "role", title: "Role", text: (host) => words(host.cluster, host.role, host.group) },
  { id: "address", title: "Address", text: (host) => host.ip },
  { id: "hardware", title: "Hardware", text: model },
  { id: "serial", title: "Serial", text: (host) => host.hardware?.serial },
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

const lines = (first, second) => [el("div", first || none()), second && el("small", second)];

function operationLine({ id, title }) {
  // The host's event can come before that of its operation.
  const { steps = [], state } = live.operations.get(id) ?? {};
  const passed = steps.filter((step) => ["done", "skipped", "failed"].includes(step.state)).length;
  const step = steps[passed];
  return el(state === "stuck" ? "div.underway.red" : "div.underway",
    meter(capital(title), step && Math.floor((100 * passed) / steps.length),
      [el("a.link", { href: operationLink({ id }) }, capital(title)), step && [": ", prose(step.name)]],
      step && `step ${passed + 1} of ${steps.length}`),
    state === "stuck" && el("p.reason.red", icon("warning"), el("span", "stuck: ", prose(step?.note ?? ""))));
}

export function row(host) {
  const h = host.hardware;
  return el("tr", { "data-mac": host.mac },
    el("td.choose", el("label", el("input", { type: "checkbox", "aria-label": `Choose ${nameOf(host)}` }))),
    el("th.name", { scope: "row" },
      el(host.hostname ? "a" : "a.mono", { href: hostLink(host) }, nameOf(host)),
      host.hostname && el("small.mono", host.mac)),
    el("td.state", badges(host)),
    el("td.role", lines(host.role, list(host.cluster && `cluster ${host.cluster}`, host.group && `group ${host.group}`))),
    el("td.address.mono", host.ip || none()),
    el("td.hardware", lines(h && (model(host) || "Unnamed machine"), h && list(
      h.threads && count(h.threads, "thread"),
      h.memory_bytes && memorySize(h.memory_bytes),
      h.disks ? `${count(h.disks, "disk")}, ${diskSize(h.disk_bytes)}` : "no disk"))),
    el("td.serial.mono", h?.serial || none()),
    el("td.port", lines(host.switch?.port, list(host.switch?.name, host.switch?.port_id && `ID\u00a0${host.switch.port_id}`))),
    el("td.note",
      powerView(host),
      host.operation && operationLine(host.operation),
      host.erasing && eraseLines(host.erasing),
      host.download && download(host.download),
      reasonLines(host)));
}

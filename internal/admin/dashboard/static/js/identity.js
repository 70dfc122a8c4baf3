// What tells a box from its neighbours in the rack.

import { el } from "./dom.js";
import { words } from "./format.js";
import { nameOf } from "./parts.js";

// facts joins what a machine says of itself. Each part is isolated, so that a
// right-to-left mark in one cannot reorder the others.
export const facts = (...parts) => parts.filter(Boolean).map((part, i) => [i > 0 && " · ", el("bdi", part)]);

// identity takes a row of the list or a host's detail. Its text wraps, and is never cut off.
export function identity({ mac, hostname, hardware, switch: link }) {
  return el("small.identity", facts(
    words(hardware?.vendor, hardware?.product),
    hardware?.serial && `serial ${hardware.serial}`,
    link?.name && `switch ${link.name}`,
    link?.port && `port ${link.port}`,
    hostname && mac));
}

export const namedIdentity = (host) => el("div", el("b", nameOf(host)), identity(host));

// subject names the hosts of a form in its title.
export const subject = (hosts) => (hosts.length === 1 ? nameOf(hosts[0]) : `${hosts.length} hosts`);

// roster says which boxes a form is about. more gives what else to show of each, from its index.
export function roster(hosts, more = () => null) {
  if (hosts.length === 1) return [identity(hosts[0]), more(0)];
  // The focus starts here, so that a long list is read from its top.
  return el("ul.roster", { tabindex: -1, autofocus: true }, hosts.map((host, i) => el("li", { "data-key": host.mac }, namedIdentity(host), more(i))));
}

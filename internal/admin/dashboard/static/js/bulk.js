// The buttons that act on the hosts that are selected in the list.

import { assignMany } from "./assign-many.js";
import { el } from "./dom.js";
import { erase } from "./erase.js";
import { live } from "./live.js";
import { power, reboot } from "./power.js";
import { reinstall } from "./reinstall.js";
import { remove } from "./remove.js";

// bulkActions takes rows of the list, and a function that shows an outcome: a text or an error.
export function bulkActions(hosts, report) {
  const current = () => hosts.map((host) => live.hosts.get(host.mac) ?? host);
  const button = (selector, key, label, act) => el(selector, { "data-key": key, onclick: () => act(current(), report) }, label);
  // The key makes patch replace the buttons, whose listeners know the hosts, when the selection changes.
  return el("div.actions", { "data-key": hosts.map(({ mac }) => mac).join() },
    button("button.primary", "assign", "Assign", assignMany),
    button("button", "power", "Power", power),
    button("button", "reboot", "Reboot", reboot),
    button("button.danger", "reinstall", "Reinstall", reinstall),
    button("button.danger", "remove", "Remove", remove),
    button("button.danger", "erase", "Erase", erase));
}

// The buttons of a host's page.

import { call, hostPath } from "./api.js";
import { assign } from "./assign.js";
import { ask } from "./dialog.js";
import { el } from "./dom.js";
import { installs, isInstalled, nameOf } from "./parts.js";
import { reinstall } from "./reinstall.js";
import { trust } from "./trust.js";

// actions takes a function that gives the host as it is now, and one that shows
// the outcome of an action: a text or an error.
export function actions(current, report) {
  const host = current();
  const button = (selector, key, label, act) => el(selector, { "data-key": key, onclick: () => act(current(), report) }, label);
  const ordering = orderLabel(host);
  return [
    button(host.role ? "button" : "button.primary", "assign", host.role ? "Edit profile" : "Assign role", assign),
    button("button", "reboot", "Reboot", reboot),
    button("button", "rediscover", "Rediscover", rediscover),
    host.changes && button("button.danger", "trust", "Trust", trust),
    host.order && button("button", "cancel", "Cancel order", cancelOrder),
    ordering && button("button.danger", "reinstall", ordering, reinstall),
  ];
}

// orderLabel names the button that opens the Reinstall form, if the host has one.
export function orderLabel(host) {
  const installable = host.profile && (installs(host.role) || !host.role || (host.script && host.role !== "ignore"));
  if (!installable || host.erasing || host.order?.plan.erase) return null;
  if (!host.order) return "Reinstall";
  if (host.order.unconfirmed) return "Confirm order";
  return host.state === "held" ? "Order again" : null;
}

function interruption(host) {
  if (host.state === "installing") return el("p", el("b", "Its install is under way, and a restart cuts it short."));
  if (host.erasing) return el("p", el("b", "It is being erased, and a restart cuts that short."));
  if (host.order?.plan.erase) return el("p", el("b", "An erase is ordered, which starts at its next network boot."));
  if (host.ordered) return el("p", el("b", "A reinstall is ordered, so its next install wipes what the order covers."));
  return isInstalled(host) && el("p", el("b", "Whatever runs on it stops, and bootd does not drain the node first."));
}

function reboot(host, report) {
  ask({
    title: `Reboot ${nameOf(host)}?`,
    verb: "Reboot",
    content: [el("p", "bootd restarts it through its agent, SSH or its BMC."), interruption(host)],
    submit: async () => report(`Reboot: ${(await call("POST", `${hostPath(host.mac)}/reboot`)).restart}`),
  });
}

function rediscover(host, report) {
  ask({
    title: `Rediscover ${nameOf(host)}?`,
    verb: "Rediscover",
    content: [el("p", "It restarts into discovery once, so that bootd reads its hardware again. Discovery writes to no disk."), interruption(host)],
    submit: async () => report(`It boots discovery next. Restart: ${(await call("POST", `${hostPath(host.mac)}/rediscovery`)).restart}`),
  });
}

function cancelOrder(host, report) {
  call("DELETE", `${hostPath(host.mac)}/order`).then(() => report("The order is cancelled."), report);
}

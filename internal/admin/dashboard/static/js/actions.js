// The buttons of a host's page.

import { call, hostPath } from "./api.js";
import { assign } from "./assign.js";
import { el } from "./dom.js";
import { cancelErase, erase } from "./erase.js";
import { installs, isInstalled } from "./parts.js";
import { power, reboot, rediscover } from "./power.js";
import { deleteProfile, editText } from "./profile-text.js";
import { reinstall } from "./reinstall.js";
import { forget, remove } from "./remove.js";
import { replace } from "./replace.js";
import { trust } from "./trust.js";

const alone = (act) => (host, report) => act([host], report);
const isErasing = (host) => host.erasing || host.order?.plan.erase;

// hostActions has what can be done to one host. label gives nothing if the action does not
// apply to it. act takes the host's detail, and a function that shows a text or an error.
export const hostActions = {
  assign: { label: (host) => (host.role ? "Edit profile" : "Assign role"), act: assign },
  reboot: { label: () => "Reboot", act: alone(reboot) },
  rediscover: { label: () => "Rediscover", act: alone(rediscover) },
  trust: { label: (host) => host.changes && "Trust", act: trust, danger: true },
  cancel: { label: (host) => host.order && !isErasing(host) && "Cancel order", act: cancelOrder },
  "cancel-erase": { label: (host) => isErasing(host) && "Stop the erase", act: cancelErase },
  reinstall: { label: orderLabel, act: alone(reinstall), danger: true },
  power: { label: () => "Power", act: alone(power) },
  text: { label: () => "Edit as text", act: editText },
  replace: { label: (host) => host.profile && installs(host.role) && "Replace", act: replace, danger: true },
  remove: { label: (host) => (installs(host.role) || isInstalled(host)) && "Remove", act: alone(remove), danger: true },
  erase: { label: (host) => !isErasing(host) && "Erase", act: alone(erase), danger: true },
  delete: { label: (host) => host.profile && "Delete profile", act: deleteProfile, danger: true },
  forget: { label: () => "Forget", act: forget, danger: true },
};

// actions takes a function that gives the host as it is now, and one that shows
// the outcome of an action.
export function actions(current, report) {
  const host = current();
  function button(key) {
    const { label, act, danger } = hostActions[key];
    const look = key === "assign" && !host.role ? "button.primary" : "button";
    return label(host) && el(danger ? "button.danger" : look, { "data-key": key, onclick: () => act(current(), report) }, label(host));
  }
  return [
    ["assign", "reboot", "rediscover", "trust", "cancel", "cancel-erase", "reinstall"].map(button),
    el("details.more", { "data-key": "more", onkeydown: (event) => event.key === "Escape" && closeMenu() },
      el("summary", "More"),
      el("div", ["power", "text", "replace", "remove", "erase", "delete", "forget"].map(button))),
  ];
}

// closeMenu takes the focus along, so that a form gives it back to something that is visible.
function closeMenu() {
  const menu = document.querySelector(".more[open]");
  if (menu?.contains(document.activeElement)) menu.firstChild.focus();
  menu?.removeAttribute("open");
}

addEventListener("click", (event) => event.target.closest(".more > summary") || closeMenu(), { capture: true });

// orderLabel names the button that opens the Reinstall form, if the host has one.
function orderLabel(host) {
  const installable = host.profile && (installs(host.role) || !host.role || (host.script && host.role !== "ignore"));
  if (!installable || isErasing(host)) return null;
  if (!host.order) return "Reinstall";
  if (host.order.unconfirmed) return "Confirm order";
  return host.state === "held" ? "Order again" : null;
}

function cancelOrder(host, report) {
  call("DELETE", `${hostPath(host.mac)}/order`).then(() => report("The order is cancelled."), report);
}

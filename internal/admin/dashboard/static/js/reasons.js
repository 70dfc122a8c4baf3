// A host's reasons, with each cure in the page's own terms where it has a button for it.

import { orderLabel } from "./actions.js";
import { el, icon } from "./dom.js";
import { capital, moment } from "./format.js";
import { notice, prose } from "./parts.js";

// cures goes by a reason's code. Each takes the label of the button that places
// an order, and the host.
const cures = {
  "old-install": (order, host) => `Choose ${order} to wipe it, or add \`adopt: true\` to ${host.profile} to keep it.`,
  "disk-choice": () => "Choose its install disk under Edit profile.",
  "disk-data": (order) => `To destroy the data, choose ${order}, which shows the plan first. To keep it, choose another disk under Edit profile, or correct a config that writes this one.`,
  "disk-risk": (order) => `Choose ${order} to see the plan and agree to it, or correct the config.`,
  "order-exceeded": (order) => `Choose ${order} to see the plan as it is now, or Cancel order.`,
  "order-unconfirmed": (order) => `Choose ${order} or Cancel order. If another machine has taken its place, choose Rediscover first.`,
  ordered: () => "Cancel order withdraws it.",
  "script-unguarded": (order) => `Choose ${order} to serve the script anyway, or the role ignore under Edit profile to start it from its disk.`,
  "install-failed": (order) => `Mend the cause, then choose ${order}.`,
  "reinstall-failed": (order) => `${order} tries again.`,
  "install-gone": (order) => `${order} installs it again. If a disk was only missing, Rediscover looks again.`,
  "other-cluster": (order) => `${order} wipes it.`,
  removed: (order) => `Switch it off or erase it, or assign it a role and choose ${order}.`,
  replaced: (order) => `Keep it off the network, or assign it a role and choose ${order}.`,
  "ssh-key-changed": () => "If you have changed the key, choose Trust.",
  "bmc-changed": () => "If you have renewed the certificate or the BMC, choose Trust.",
  drift: (order) => `It stays as installed until you choose ${order}.`,
};

// cureOf falls back on bootd's own words, as the page has no button for the rest.
function cureOf({ code, cure }, host) {
  if (Object.hasOwn(cures, code) && !host.order?.plan.erase) return cures[code](orderLabel(host) ?? "Reinstall", host);
  if (code === "hostname" || code === "address") return `Set its ${code} under Edit profile, or ${cure}`;
  return capital(cure);
}

function look({ code }, host) {
  if (["stuck", "erase-failed", "node-not-ready", "node-gone", "ssh-key-changed", "bmc-changed", "second-claimant"].includes(code) || host.state === "failed") return ["red", "warning"];
  return host.state === "held" || code === "node-unknown" ? ["amber", "held"] : ["grey", "info"];
}

// reasonNotices is for a host's page.
export function reasonNotices(host) {
  return host.reasons.map((reason) => {
    const cause = reason.code === "stuck" ? `Stuck since ${moment(host.stuck.since)}: ${host.stuck.step}` : reason.cause;
    return notice(...look(reason, host), el("b", prose(cause)), el("p", prose(cureOf(reason, host))));
  });
}

// reasonLines is for a row of the list. It leaves a cure that needs a button to the host's page.
export function reasonLines(host) {
  return host.reasons.map((reason) => {
    const [tone, symbol] = look(reason, host);
    const text = Object.hasOwn(cures, reason.code) ? reason.cause : `${reason.cause}: ${reason.cure}`;
    return el(`p.reason.${tone}`, icon(symbol), el("span", prose(text)));
  });
}

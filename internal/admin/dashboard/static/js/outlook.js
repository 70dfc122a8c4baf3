// The part of a host's page that says what is to happen to its disks: its plan,
// and what its open order covers.

import { call, hostPath } from "./api.js";
import { el } from "./dom.js";
import { moment } from "./format.js";
import { card, failure, installs, notice } from "./parts.js";
import { planView } from "./plan.js";

// readPlan gives the plan of a host that waits to be installed, or the error in
// reading it. For any other host it gives null.
export async function readPlan(host) {
  const waits = host.state === "pending" || host.state === "held";
  if (!waits || !host.profile || !(installs(host.role) || host.script)) return null;
  return call("GET", `${hostPath(host.mac)}/plan`).catch((error) => error);
}

export function orderNotice({ order, state }) {
  if (!order) return null;
  const say = (news, meaning) => notice("amber", "again", el("b", news), ` ${meaning} The order lapses on ${moment(order.lapses)}.`);
  if (order.unconfirmed) return say("The order waits to be confirmed.", "Until you confirm it, it allows nothing.");
  if (state === "held") return say("A reinstall is ordered, and the host is held.", "If its plan has gone beyond the order, order again.");
  return say("A reinstall is ordered.", "It is for this machine and the disks below.");
}

// outlook takes what readPlan gave. An order for the very plan on show is not drawn twice.
export function outlook({ order, ordered }, plan) {
  const substance = ({ machine, blind, script, disks, warnings, blocker }) => JSON.stringify([machine, blind, script, disks, warnings, blocker]);
  if (plan && ordered && substance(plan) === substance(order.plan)) {
    return el("div.outlook", { "data-key": "outlook" }, card("Plan, as ordered", planView(plan, "order")));
  }
  return (plan || order) && el("div.outlook", { "data-key": "outlook" },
    plan && card("Plan", plan instanceof Error ? failure(plan) : planView(plan, "install")),
    // What was in the way when the order was given may have been mended since.
    order && card(order.unconfirmed ? "What the order was for" : "What the order covers", planView({ ...order.plan, blocker: "" }, "agreed")));
}

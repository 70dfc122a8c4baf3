// The form that orders a reinstall, or confirms an order by placing it again.

import { call, hostPath } from "./api.js";
import { el } from "./dom.js";
import { subject } from "./identity.js";
import { losses, lossesOfAll } from "./plan.js";
import { restartOutcome } from "./power.js";
import { nameOrCount, propose } from "./roll.js";

function stakes(turns) {
  const lasts = "can be cancelled until the install begins, and lapses after 24 hours.";
  if (turns.length > 1) {
    return el("p", el("b", lossesOfAll(turns.map(({ plan }) => plan))), ` bootd restarts each machine if it can, a node once it is drained. Each order ${lasts}`);
  }
  const [{ host, plan, proposal }] = turns;
  return el("p",
    el("b", plan.blind ? "Its own install is given up." : losses(plan)),
    host.order && " This is the plan as it is now, and the new order takes the place of the old one.",
    ` bootd restarts the machine ${proposal ? "once it is drained" : "now"}, if it can. The order ${lasts}`);
}

export function reinstall(hosts, report) {
  propose({
    title: `Reinstall ${subject(hosts)}`,
    verb: "Wipe and reinstall",
    refused: "Nothing was ordered",
    purpose: "order",
    phrase: nameOrCount("reinstall"),
    stakes,
    async preview(host, force) {
      const plan = await call("GET", `${hostPath(host.mac)}/plan?force=${force}`);
      return { plan, proposal: plan.proposal };
    },
    async start({ host, plan, proposal }, terms) {
      const ordered = await call("POST", `${hostPath(host.mac)}/order`, { plan: plan.id, ...terms });
      // A host that is no node may be in an operation that this has not started.
      return proposal && ordered.operation ? { operation: ordered.operation.id } : restartOutcome("Ordered.", ordered);
    },
  }, hosts, report);
}

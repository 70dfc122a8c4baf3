// The form that orders a reinstall, or confirms an order by placing it again.

import { call, hostPath } from "./api.js";
import { askConsent } from "./consent.js";
import { el } from "./dom.js";
import { nameOf } from "./parts.js";
import { losses, planView } from "./plan.js";

export async function reinstall({ mac, order }, report) {
  const read = () => call("GET", `${hostPath(mac)}/plan`);
  const plan = await read().catch(report);
  if (!plan || document.querySelector("dialog[open]")) return;

  askConsent({
    title: `Reinstall ${nameOf(plan)}?`,
    verb: "Wipe and reinstall",
    refused: "Nothing was ordered",
    plan,
    read,
    describe: (shown) => [
      order && el("p.quiet", "This is the plan as it is now. The new order takes the place of the old one."),
      planView(shown, "order"),
      shown.proposal && el("p", `It is a node, so bootd will: ${shown.proposal.steps.join("; ")}.`),
      shown.proposal?.refusal && el("p", el("b", shown.proposal.refusal)),
      el("p",
        el("b", shown.blind ? "Its own install is given up." : losses(shown)),
        ` bootd restarts the machine ${shown.proposal ? "once it is drained" : "now"}, if it can. The order can be cancelled until the install begins, and lapses after 24 hours.`),
    ],
    send: (id) => call("POST", `${hostPath(mac)}/order`, { plan: id }),
    done: (host) => report(host.restart ? `Ordered. Restart: ${host.restart}` : "The reinstall has begun, and the order follows once the node is drained."),
  });
}

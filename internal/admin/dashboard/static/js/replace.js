// The forms that move a host's profile to another machine.

import { call, hostPath } from "./api.js";
import { ask } from "./dialog.js";
import { el } from "./dom.js";
import { choices, FieldError, textField } from "./fields.js";
import { identity } from "./identity.js";
import { live } from "./live.js";
import { hostLink, nameOf } from "./parts.js";
import { losses } from "./plan.js";
import { proposeOver } from "./roll.js";

function procedure(old, by) {
  return {
    title: `Replace ${nameOf(old)} by ${by}`,
    verb: "Replace",
    refused: "Nothing was replaced",
    purpose: "save",
    phrase: ([{ host }]) => nameOf(host),
    drains: ({ proposal }) => proposal.disrupts,
    planTitle: ({ mac }) => el("div", el("b", `The new machine, ${mac}`), live.hosts.has(mac) && identity(live.hosts.get(mac))),
    stakes: ([{ plan }]) => [
      plan.confirm && el("p", el("b", plan.blind ? "What is on its disks is given up." : losses(plan)), " It is lost as soon as the new machine starts, with no order."),
      el("p", el("b", "The old machine loses its name and address."), " Its disks stay as they are, so keep it off the network or erase it."),
    ],
    async preview(host, force) {
      const plan = await call("GET", `${hostPath(host.mac)}/replacement?${new URLSearchParams({ by, force })}`);
      return { plan, proposal: plan.proposal };
    },
    async start({ host, plan }, terms) {
      const next = await call("POST", `${hostPath(host.mac)}/replacement`, { by, plan: plan.id, ...terms });
      // The old machine may be no host any more, so its page gives way to the new one's.
      if (!next.operation) location.hash = hostLink(next);
      return next.operation ? { operation: next.operation.id } : `${next.mac} has taken the place of ${nameOf(host)}.`;
    },
  };
}

export function replace(host, report) {
  const spares = [...live.hosts.values()].filter(({ mac, role, state }) => mac !== host.mac && !role && ["new", "discovered"].includes(state));
  // The form names one machine: the one that was chosen or typed last.
  const clearTyped = () => { form.querySelector("[name=by]").value = ""; };
  const clearChosen = () => form.querySelectorAll("[name=spare]").forEach((radio) => { radio.checked = false; });
  const form = ask({
    title: `Replace ${nameOf(host)}`,
    verb: "Show the plan",
    content: [
      identity(host),
      el("p", "Another machine takes over its profile, name and address."),
      spares.length > 0 && choices("spare", "Machines without a role", spares.map((spare) => ({ value: spare.mac, label: spare.mac, means: identity(spare), onchange: clearTyped })), { wide: true }),
      textField("by", spares.length > 0 ? "Or the MAC of one that has not booted yet" : "The new machine's MAC", { oninput: clearChosen, hint: spares.length === 0 && "No discovered machine is free. One that boots from the network is offered here." }),
    ],
    submit({ spare, by }) {
      if (by && !/^[0-9a-f]{12}$/i.test(by.replace(/[:.-]/g, ""))) throw new FieldError("by", "This is no MAC: write one such as 52:54:00:aa:bb:09.");
      if (!by && !spare) throw new FieldError("by", "Choose a machine, or type its MAC.");
      return proposeOver(form, procedure(host, by || spare), [host], report);
    },
  });
}

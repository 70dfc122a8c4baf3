// The forms that erase machines: first how and which disks, then the plan.

import { call, hostPath } from "./api.js";
import { ask } from "./dialog.js";
import { el } from "./dom.js";
import { choices, FieldError } from "./fields.js";
import { count, list } from "./format.js";
import { contents, describeDisk } from "./hardware.js";
import { roster, subject } from "./identity.js";
import { isInstalled, nameOf } from "./parts.js";
import { proposeOver } from "./roll.js";

// handle names a disk by what outlasts a reboot. It is undefined for a disk that has no such name.
function handle(disk, disks) {
  const unique = disk.serial && disks.filter((other) => other.serial === disk.serial).length === 1;
  return unique ? disk.serial : disk.wwn || disk.links?.[0];
}

function procedure(hosts, quick, disks) {
  return {
    title: `Erase ${subject(hosts)}`,
    verb: quick ? "Clear the disks" : "Erase the disks",
    refused: "Nothing was erased",
    purpose: "erase",
    forGood: true,
    phrase: (turns) => `erase ${subject(turns.map(({ host }) => host))}`,
    stakes(turns) {
      const total = turns.reduce((sum, { plan }) => sum + plan.disks.length, 0);
      return el("p", el("b", `What is on ${count(total, "disk")} of ${turns.length === 1 ? nameOf(turns[0].host) : count(turns.length, "host")} is given up.`),
        quick ? " The data stays readable to whoever has the disks." : " Nothing brings it back.");
    },
    async preview(host, force) {
      const query = new URLSearchParams([["quick", quick], ["force", force], ...(disks ?? []).map((disk) => ["disk", disk])]);
      const plan = await call("GET", `${hostPath(host.mac)}/erasure?${query}`);
      return { plan, proposal: plan.proposal };
    },
    start: async ({ host, plan }, terms) => ({ operation: (await call("POST", `${hostPath(host.mac)}/erasure`, { plan: plan.id, quick, disks, ...terms })).id }),
  };
}

// erase lets the disks be chosen only for one host, of which it has the detail.
export function erase(hosts, report) {
  const [first] = hosts;
  const all = (hosts.length === 1 && first.inventory?.disks) || [];
  const named = all.filter((disk) => handle(disk, all));
  const form = ask({
    title: `Erase ${subject(hosts)}`,
    verb: "Show the plan",
    content: [
      roster(hosts),
      el("p", "A host that has a role is removed from its cluster first."),
      choices("depth", "How", [
        { value: "full", label: "From end to end", means: "Erased, and read back", checked: true },
        { value: "quick", label: "Quick", means: "Only signatures. The data stays readable" },
      ]),
      named.length > 0 && [
        choices("scope", "Which disks", [
          { value: "all", label: "Every fixed local disk", means: "No removable or shared one", checked: true },
          { value: "some", label: "Only those ticked", means: "Whatever their kind" },
        ]),
        choices("", "Disks", named.map((disk, i) => ({
          name: `disk-${i}`,
          label: describeDisk(disk),
          means: list(disk.removable && "removable", !isInstalled(first) && contents(disk)),
          onchange: () => { form.querySelector("[value=some]").checked = true; },
        })), { wide: true }),
      ],
    ],
    submit({ depth, scope, ...ticks }) {
      const ticked = named.filter((_, i) => ticks[`disk-${i}`]).map((disk) => handle(disk, all));
      if (scope === "some" && ticked.length === 0) throw new FieldError("disk-0", "Tick at least one disk.");
      if (scope === "all" && ticked.length > 0) throw new FieldError("scope", "Some disks are ticked: erase only those, or take the ticks away.");
      return proposeOver(form, procedure(hosts, depth === "quick", scope === "some" ? ticked : undefined), hosts, report);
    },
  });
}

export function cancelErase(host, report) {
  ask({
    title: `Stop the erase of ${nameOf(host)}?`,
    verb: "Stop it",
    dismiss: "Let it go on",
    danger: true,
    content: [roster([host]), el("p", "An order is withdrawn, and an overwrite stops with its disk half erased. A drive's own erase cannot be stopped, so keep the machine on until its console says that it has ended. The host stays removed.")],
    async submit() {
      await call("DELETE", `${hostPath(host.mac)}/erasure`);
      report("The erase is cancelled.");
    },
  });
}

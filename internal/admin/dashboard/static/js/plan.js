// Draws a plan. All that it says of a disk comes from bootd, which makes the
// same plan again before it lets an install begin.

import { el } from "./dom.js";
import { capital, count, diskSize, words } from "./format.js";
import { facts } from "./identity.js";
import { badge, notice, prose } from "./parts.js";

// A plan reads a little differently by what it is shown for. blind stands in for
// the disks when bootd has not read them, and rest is said of those not listed.
const UNCHANGED = "No other disk is changed.";
const blindOrder = () => "An order covers only the host's own stamped install and empty disks.";
const purposes = {
  install: {
    blind: ({ script }) => (script
      ? "Discovery reads them first."
      : "The plan is made when the installer boots. It takes only empty disks, unless an order or `overwrite: true` allows more."),
    rest: UNCHANGED,
  },
  order: { blind: blindOrder, rest: UNCHANGED },
  agreed: { blind: blindOrder, rest: "The order gives up no other data." },
  erase: { blind: () => "Choose Rediscover first.", rest: UNCHANGED },
  save: {
    blind(plan) {
      if (!plan.confirm) return purposes.install.blind(plan);
      return plan.script ? "The script takes whatever is there." : "With `overwrite: true`, the disks that its profile chooses are erased, whatever is there.";
    },
    rest: UNCHANGED,
  },
};

// planView takes a plan and one of the purposes above.
export function planView(plan, purpose) {
  const { blind, rest } = purposes[plan.erase ? "erase" : purpose];
  return el("div.plan",
    machine(plan.machine),
    plan.script && notice("amber", "warning", "It gets its own script, which has no guard and may write any disk."),
    plan.blind && notice("amber", "info", el("b", "bootd has not read its disks. "), prose(blind(plan))),
    plan.disks.length > 0 && el("ul.changes", plan.disks.map(diskChange)),
    !plan.blind && !plan.script && !plan.blocker && el("p.quiet", plan.disks.length > 0 ? rest : "It lists no disk."),
    plan.warnings?.map((text) => notice("amber", "info", el("b", "Warning: "), prose(text))),
    plan.blocker && notice("amber", "held", el("b", "It cannot start yet: "), prose(plan.blocker)));
}

function machine({ product, serial, board_serial: board, uuid }) {
  const number = (serial && `serial ${serial}`) || (board && `board ${board}`) || (uuid && `UUID ${uuid}`);
  return (product || number) && el("p.machine", el("span.quiet", "Machine "), facts(product, number));
}

function diskChange(disk) {
  const row = (name, value, selector = "dd") => value && [el("dt", name), el(selector, value)];
  return el(disk.destroys ? "li.lost.red" : "li",
    el("header",
      el("p", el("b.mono", disk.name), " ", diskSize(disk.size_bytes)),
      disk.destroys ? badge("red", "warning", "data at stake") : badge("grey", "installed", "empty")),
    el("dl",
      row("Model", disk.model),
      row("Serial", disk.serial, "dd.mono"),
      row("WWN", disk.wwn, "dd.mono"),
      row("Port", disk.ports?.map((port) => el("div", port)), "dd.mono"),
      row("Holds", disk.holds, "dd.holds"),
      row("Plan", prose(capital(disk.effect)))));
}

// losses sums up, for the question under a plan, what a yes gives up.
export function losses(plan) {
  const names = plan.disks.filter((disk) => disk.destroys).map((disk) => disk.name);
  if (names.length === 0) return "No data is given up.";
  return `What is on ${new Intl.ListFormat("en-GB").format(names)} is given up.`;
}

// lossesOfAll does the same for the plans of several hosts.
export function lossesOfAll(plans) {
  const losing = plans.map((plan) => plan.disks.filter((disk) => disk.destroys).length).filter(Boolean);
  const blind = plans.filter((plan) => plan.blind).length;
  const known = losing.length > 0 && `What is on ${count(losing.reduce((a, b) => a + b), "disk")} of ${count(losing.length, "host")} is given up.`;
  return words(known, blind > 0 && `bootd has not read the disks of ${count(blind, "host")}.`) || "No data is given up.";
}

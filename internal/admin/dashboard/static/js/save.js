// Saving profiles, with a question first if that would destroy data.

import { call, hostPath } from "./api.js";
import { STAY_OPEN } from "./dialog.js";
import { el } from "./dom.js";
import { subject } from "./identity.js";
import { isInstalled, nameOf } from "./parts.js";
import { losses, lossesOfAll } from "./plan.js";
import { proposeOver } from "./roll.js";

export const readProfile = (host) => call("GET", `${hostPath(host.mac)}/profile`);

// An edit has preview(host), which gives the plan, and save(host, id), which gives the host.

// patching is the edit that sets and clears keys.
export const patching = (change) => ({
  preview: (host) => call("POST", `${hostPath(host.mac)}/plan`, change),
  save: (host, plan) => call("PATCH", `${hostPath(host.mac)}/profile`, { ...change, plan }),
});

function stakesOfOne({ host, plan }) {
  if (!plan.confirm) return el("p", "As things stand now, saving this destroys nothing by itself.");
  return el("p",
    el("b", plan.blind ? "What is on those disks is given up." : losses(plan)),
    plan.script ? " The script runs at every network boot, with no order." : " It is lost as soon as the machine starts, with no order.",
    host.ordered && " While the open order stands, it alone counts: this applies once it is cancelled or has lapsed.");
}

const losing = (turns) => turns.map(({ plan }) => plan).filter((plan) => plan?.confirm);

function stakes(turns) {
  if (turns.length === 1) return stakesOfOne(turns[0]);
  const lost = losing(turns);
  if (lost.length > 0) {
    return el("p", el("b", lossesOfAll(lost), lost.some((plan) => plan.blind) && " Whatever is on those is given up."), " It is lost as soon as each machine starts, with no order.");
  }
  return el("p", el("b", "Saving destroys nothing."), " A host with a cluster role installs as soon as its checks pass, and one whose disk holds data is held.",
    turns.some(({ host }) => isInstalled(host)) && " An installed host stays as it is until it is reinstalled.");
}

function phrase(turns) {
  if (losing(turns).length === 0) return "";
  return turns.length === 1 ? nameOf(turns[0].host) : `wipe ${subject(losing(turns))}`;
}

// saving gives the procedure of an edit, as roll.js takes it. tell words the outcome for a host.
export const saving = (title, edit, tell = (saved) => `Saved \`${saved.profile}\`.`) => ({
  title,
  verb: "Save",
  refused: "Nothing was saved",
  purpose: "save",
  isIdle: ({ host, plan }) => isInstalled(host) && !plan.confirm,
  phrase,
  stakes,
  preview: async (host) => ({ plan: await edit.preview(host) }),
  async start({ host, plan }) {
    const saved = await edit.save(host, plan.id);
    return saved.profile ? tell(saved) : new Error(`The profile is saved, and is not in force: ${saved.reason}`);
  },
});

// saveFrom is the submit of a form that edits one profile. It asks only if data would be lost.
export async function saveFrom(form, edit, host, report) {
  const procedure = { ...saving(`Let this profile wipe ${nameOf(host)}`, edit), verb: "Save and wipe" };
  const plan = await edit.preview(host);
  if (plan.confirm) return proposeOver(form, procedure, [host], report);
  // Closing the form while bootd was being asked calls the save off.
  if (!form.open) return STAY_OPEN;
  const outcome = await procedure.start({ host, plan });
  form.close();
  return report(outcome);
}

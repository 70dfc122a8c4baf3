// What the page can do about each reason.

import { hostActions } from "./actions.js";
import { editProfile } from "./assign.js";
import { el } from "./dom.js";
import { live } from "./live.js";
import { isInstalled, nameOf } from "./parts.js";
import { forget } from "./remove.js";
import { propose } from "./roll.js";
import { patching, readProfile, saving } from "./save.js";

// A remedy takes a host and a reason's code. It gives a button as {key, label, act, danger},
// a link as {key, label, href}, or nothing if it does not apply.

const action = (key) => (host) => ({ ...hostActions[key], key, label: hostActions[key].label(host) });
const [order, cancel, cancelErase, trust, reboot, rediscover, power, text, replace, remove, erase, forgetIt, deleteIt] =
  ["reinstall", "cancel", "cancel-erase", "trust", "reboot", "rediscover", "power", "text", "replace", "remove", "erase", "forget", "delete"].map(action);

const edit = (key, label) => () => ({ key: `edit-${key}`, label, act: editProfile(key) });
const chooseDisk = edit("disk", "Choose a disk");
const chooseRole = edit("role", "Choose a role");

// setKeys shows the plan that a host would have with some keys set, and saves them on a yes.
function setKeys(title, set, warning, more) {
  const procedure = saving(title, patching({ set }));
  return { ...procedure, stakes: (turns) => [el("p", warning), procedure.stakes(turns)], ...more };
}

// While an order is open it alone counts, so `overwrite` would cure nothing.
const overwrite = ({ order: open }) => !open && {
  key: "overwrite",
  label: "Overwrite",
  danger: true,
  act: (host, report) => propose(setKeys(`Let ${nameOf(host)} overwrite its data`, { overwrite: true },
    ["This adds ", el("code", "overwrite: true"), " to its profile, where it stays. Reinstall allows the same for one install alone."],
    { verb: "Save and wipe", phrase: ([turn]) => nameOf(turn.host) }), [host], report),
};

const adopt = () => ({
  key: "adopt",
  label: "Adopt",
  act: (host, report) => propose(setKeys(`Adopt the CoreOS on ${nameOf(host)}`, { adopt: true },
    "The CoreOS that is there counts as this host's install, and bootd starts it from its disk.",
    { isIdle: ({ plan }) => !plan.confirm }), [host], report),
});

const waive = (_, check) => ({
  key: `waive-${check}`,
  label: "Waive the check",
  async act(host, report) {
    const { set } = await readProfile(host);
    propose(setKeys(`Waive the check ${check} for ${nameOf(host)}`, { waive: [...new Set(set.waive).add(check)] },
      "The check then only warns. The install goes on without what it asks for, and may fail for that."), [host], report);
  },
});

// forgetOwner is for the installed host that has the name or the address which this one wants.
const forgetOwner = (field) => (host) => {
  const owner = [...live.hosts.values()].find((other) => other.mac !== host.mac && isInstalled(other) && host[field] && other[field] === host[field]);
  return owner && { key: `forget-${owner.mac}`, label: `Forget ${owner.mac}`, danger: true, act: (_, report) => forget(owner, report, false) };
};

const toCluster = ({ cluster }) => ({ key: "cluster", label: "Go to the cluster", href: cluster ? `#/cluster/${cluster}` : "#/cluster" });
const toOperation = ({ operation }) => operation && { key: "operation", label: "Follow it", href: `#/operations/${operation.id}` };

const each = (codes, cure) => Object.fromEntries(codes.map((code) => [code, cure]));

// cures goes by a reason's code. Without say, bootd's own words for the cure stand.
export const cures = {
  ...each(["cpu", "memory"], { by: [chooseRole, rediscover, waive] }),
  ...each(["architecture", "cpu-level", "clock", "secure-boot", "bond-link", "tpm"], { by: [rediscover, waive] }),
  ...each(["ignition-spec", "gateway", "dns", "balancer"], { by: [waive] }),
  "certificate-age": { by: [toCluster, waive] },
  disk: { by: [chooseDisk, waive] },
  hostname: { say: "Give it another name, or forget the other machine if that is gone.", by: [edit("hostname", "Set its hostname"), forgetOwner("hostname")] },
  address: { say: "Give it an address that is free and on the site's network.", by: [edit("ip", "Set its address"), forgetOwner("ip")] },
  "old-install": { say: "Wipe it, or adopt it as this host's install.", by: [order, adopt] },

  "disk-missing": { by: [chooseDisk, rediscover] },
  "disk-choice": { say: "Say which disk to install to.", by: [chooseDisk] },
  "disk-mirror": { by: [text] },
  "disk-data": { say: "To keep the data, choose another disk, or correct a config that writes this one. The other ways show the plan before they destroy it.", by: [chooseDisk, order, overwrite] },
  "disk-risk": { say: "Correct the config, or look at the plan and agree to it.", by: [order] },
  "removable-install": { by: [rediscover] },
  "no-tpm": { by: [edit("encrypt", "Change its encryption"), rediscover] },
  "bond-members": { by: [rediscover, text] },
  "installer-differs": { by: [forgetIt] },

  "tpm-changed": { by: [trust] },
  "ssh-key-changed": { say: "If you have changed the key, choose Trust. If not, find out which machine has the address.", by: [trust] },
  "bmc-changed": { say: "If you have renewed the certificate or the BMC, choose Trust. If not, find out which device has the address.", by: [trust] },
  "second-claimant": { by: [trust] },
  "unknown-ignored": { say: "Give it a profile.", by: [chooseRole] },

  ...each(["file", "ignition"], { by: [text] }),
  "two-profiles": { by: [deleteIt] },
  ...each(["cluster-files", "certificates-expired", "waiting-for-peers", "waiting-for-bootstrap", "node-unknown", "cluster-shut-down"], { by: [toCluster] }),
  ...each(["cluster-roles", "bootstrap-complete"], { by: [chooseRole, toCluster] }),

  ordered: { say: "It is carried out at the next network boot.", by: [reboot, cancel] },
  "order-exceeded": { say: "Order again to see the plan as it is now, or cancel the order.", by: [order, cancel] },
  "order-unconfirmed": { say: "Confirm the order or cancel it. If another machine has taken its place, rediscover it first.", by: [order, cancel, cancelErase, rediscover] },
  "script-due": { by: [text] },
  "script-unguarded": { say: "Order the script to be served anyway, or give the host the role ignore to start it from its disk.", by: [order, chooseRole] },
  "erase-ordered": { say: "Restart it from the network, or stop the erase.", by: [reboot, cancelErase] },
  erasing: { say: "Keep it switched on until the erase has ended.", by: [cancelErase] },
  "erase-failed": { say: "Those disks may still hold data. Erase it again, and destroy a disk that cannot be erased.", by: [erase] },
  "kept-empty": { say: "It is installed only on an order.", by: [order] },

  ...each(["stuck", "attempt-failed"], { by: [reboot, power] }),
  "install-failed": { say: "Mend the cause, and then reinstall it.", by: [order] },
  "reinstall-failed": { say: "A reinstall tries again.", by: [order] },
  "install-gone": { say: "Install it again. If a disk was only missing, Rediscover looks again.", by: [order, rediscover] },
  "other-cluster": { say: "A reinstall wipes it.", by: [order] },
  "nic-gone": { by: [text, forgetIt] },
  "identity-taken": { by: [edit("hostname", "Edit profile"), order] },
  removed: { say: "Switch it off or erase it, or give it a role and reinstall it.", by: [power, erase, chooseRole, order] },
  replaced: { say: "Keep it off the network or erase it, or give it a role and reinstall it.", by: [erase, chooseRole, order] },
  drift: { say: "It stays as installed until it is reinstalled.", by: [order, edit("role", "Change the profile back")] },

  "node-not-ready": { by: [power, reboot, replace, toCluster] },
  "node-gone": { say: "A reboot lets it register again. If it was meant to leave, remove it.", by: [reboot, remove] },
  "in-operation": { say: "It may be down on purpose.", by: [toOperation] },

  // These are mended on the box or at the machine.
  ...each(["disk-layout", "no-image", "no-agent", "store-down", "files-differ", "denied", "unproven-nic"], { by: [] }),
};

// The form that writes a host's profile.

import { call, hostPath } from "./api.js";
import { askConsent } from "./consent.js";
import { ask, STAY_OPEN, textField } from "./dialog.js";
import { el } from "./dom.js";
import { list } from "./format.js";
import { contents, describeDisk } from "./hardware.js";
import { live } from "./live.js";
import { isInstalled, nameOf, notice } from "./parts.js";
import { losses, planView } from "./plan.js";

const roles = {
  "control-plane": "Runs the API and etcd",
  worker: "Runs workloads",
  bootstrap: "Starts the cluster, once",
  discovery: "Stays in discovery",
  ignore: "Gets no boot file",
};

// hint names a disk by what outlasts a reboot, as a kernel's name may not.
function hint(disk, disks) {
  if (disk.serial && disks.filter((other) => other.serial === disk.serial).length === 1) return { disk_serial: disk.serial };
  return { disk_path: disk.links?.find((link) => link.startsWith("/dev/disk/by-path/")) ?? `/dev/${disk.name}` };
}

function diskChoices(host) {
  const disks = host.inventory?.disks ?? [];
  return [
    { label: host.profile ? "As it is" : "The only one that qualifies", change: {} },
    { label: "Automatic: the smallest empty one, solid state first", change: { disk_auto: true } },
    ...disks.filter((disk) => !disk.removable).map((disk) => ({
      label: list(describeDisk(disk), !isInstalled(host) && contents(disk)),
      change: hint(disk, disks),
    })),
  ];
}

function consequence(host) {
  if (host.ordered) return notice("amber", "info", "A reinstall is ordered, and no edit adds to the data that it gives up. If you choose another disk that holds data, the host is held until it is ordered again.");
  if (isInstalled(host)) return notice("grey", "info", "It keeps its role, name and address until it is reinstalled.");
  return notice("grey", "info", "With a cluster role it installs as soon as its checks pass: to an empty disk only, unless its profile or group says ", el("code", "overwrite: true"), ". A save that would destroy data shows its plan and asks first.");
}

// stakes is the question's text under the preview of a save.
function stakes(plan, host) {
  if (!plan.confirm) return el("p", "As things stand now, saving this destroys nothing by itself.");
  return el("p",
    el("b", plan.blind ? "What is on those disks is given up." : losses(plan)),
    plan.script ? " The script runs at every network boot, with no order." : " It is lost as soon as the machine starts, with no order.",
    host.ordered && " While the open order stands, it alone counts: this applies once it is cancelled or has lapsed.");
}

export function assign(host, report) {
  const disks = diskChoices(host);
  const select = (name, label, options) => el("label.field", label, el("select", { name }, options.map(([value, text]) => el("option", { value }, text))));
  // The groups for all hosts and for a role apply without being named.
  const groups = (live.status.groups ?? []).filter((group) => ![host.group, "all", ...Object.keys(roles)].includes(group));

  const clusters = live.status.clusters ?? [];

  const form = ask({
    title: `${host.role ? "Edit the profile of" : "Assign a role to"} ${nameOf(host)}`,
    verb: "Save profile",
    content: [
      el("p.quiet", "This writes ", el("code", host.profile || `profiles/${host.mac.replaceAll(":", "-")}.yaml`), " and keeps its comments. An empty field changes nothing."),
      el("fieldset.choices.accent", el("legend", "Role"), Object.entries(roles).map(([role, means]) => el("label",
        el("input", { type: "radio", name: "role", value: role, checked: role === host.role, autofocus: role === host.role }),
        el("span", el("b", role), el("small", means))))),
      el("div.pair",
        textField("hostname", "Hostname", host.hostname || "From its role and MAC"),
        textField("ip", "Address", (host.profile && host.ip) || "From DHCP")),
      clusters.length > 1 && select("cluster", "Cluster", [["", "As the profile and its groups say"], ...clusters.map((name) => [name, name])]),
      select("group", "Group", [["", host.group || "None"], ...groups.map((group) => [group, group])]),
      select("disk", "Install disk", disks.map(({ label }, i) => [i, label])),
      consequence(host),
    ],
    async submit({ disk, ...fields }) {
      if (!fields.role && !fields.group && !host.profile) throw new Error("Choose a role, or a group that has one.");
      if (fields.ip && !/^\d{1,3}(\.\d{1,3}){3}$/.test(fields.ip)) throw new Error(`"${fields.ip}" is no IPv4 address: write one such as 198.18.0.11.`);
      // A role that was left alone may come from a group, and is not written.
      const changes = Object.entries(fields).filter(([name, value]) => value && !(name === "role" && value === host.role && !host.drift));
      return save({ ...Object.fromEntries(changes), ...disks[disk].change });
    },
  });

  // save asks on top of the form, so that going back finds it as it was left.
  async function save(change) {
    const read = () => call("POST", `${hostPath(host.mac)}/plan`, change);
    const send = (id) => call("PATCH", `${hostPath(host.mac)}/profile`, { ...change, plan: id });
    const plan = await read();
    // Closing the form while bootd was being asked calls the save off.
    if (!form.open) return undefined;
    if (!plan.confirm) return done(await send(plan.id));
    askConsent({
      title: `Let this profile wipe ${nameOf(plan)}?`,
      verb: "Save and wipe",
      dismiss: "Back",
      refused: "Nothing was saved",
      describe: (shown) => [planView(shown, "save"), stakes(shown, host)],
      plan, read, send, done,
    });
    return STAY_OPEN;
  }

  function done(saved) {
    form.close();
    report(saved.profile ? `Saved \`${saved.profile}\`.` : new Error("The profile is saved, and is not in force: see the problem below."));
  }
}

// The form that gives several hosts a role, a group or a cluster.

import { ask } from "./dialog.js";
import { el } from "./dom.js";
import { choices, FieldError, selectField } from "./fields.js";
import { roster, subject } from "./identity.js";
import { groupNames, roleChoices } from "./keys.js";
import { live } from "./live.js";
import { proposeOver } from "./roll.js";
import { patching, saving } from "./save.js";

const KEEP = ["", "Leave as it is"];

const phrases = new Intl.ListFormat("en-GB");
const nameChange = ([key, value]) => (key === "disk_auto" ? "an automatic choice of disk" : `the ${key} ${value}`);
const tell = ({ profile, hostname, state, reasons }) => `Saved \`${profile}\`. ${hostname || "It"} is ${state}${state === "held" ? `: ${reasons[0].cause}` : ""}.`;

export function assignMany(hosts, report) {
  const pairs = (names) => [KEEP, ...names.map((name) => [name, name])];
  const clusters = live.status.clusters ?? [];
  const form = ask({
    title: `Assign ${subject(hosts)}`,
    verb: "Show the plans",
    content: [
      choices("role", "Role", [{ value: "", label: KEEP[1], means: "Or as the group says", checked: true, autofocus: true }, ...roleChoices]),
      el("div.pair",
        selectField("group", "Group", pairs(groupNames())),
        selectField("disk", "Install disk", [KEEP, ["auto", "Automatic: the smallest empty one"]]),
        clusters.length > 1 && selectField("cluster", "Cluster", pairs(clusters))),
      roster(hosts),
    ],
    submit({ disk, ...fields }) {
      const change = Object.fromEntries(Object.entries({ ...fields, disk_auto: disk === "auto" }).filter(([, value]) => value));
      if (Object.keys(change).length === 0) throw new FieldError("role", "Choose what to change.");
      return proposeOver(form, saving(`Give ${subject(hosts)} ${phrases.format(Object.entries(change).map(nameChange))}`, patching(change), tell), hosts, report);
    },
  });
}

// The common keys of a profile as fields. A field holds what the host's own file sets,
// and is empty where that sets nothing. Under it is what is in force, and from where.

import { el } from "./dom.js";
import { choices, FieldError, selectField, textArea, textField } from "./fields.js";
import { contents, describeDisk } from "./hardware.js";
import { live } from "./live.js";
import { isInstalled } from "./parts.js";

export const roleChoices = Object.entries({
  "control-plane": "Runs the API and etcd",
  worker: "Runs workloads",
  bootstrap: "Starts the cluster, once",
  discovery: "Stays in discovery",
  ignore: "Gets no boot file",
}).map(([role, means]) => ({ value: role, label: role, means }));

// The groups for all hosts and for a role apply without being named.
export const groupNames = () => (live.status.groups ?? []).filter((group) => group !== "all" && !roleChoices.some(({ value }) => value === group));

// spell gives a value on one line.
function spell(value) {
  if (Array.isArray(value)) return value.map(spell).join(", ");
  if (typeof value === "object") return Object.entries(value).map(([key, inner]) => `${key}: ${spell(inner)}`).join(", ");
  return String(value);
}

function origin(key, { file, effective }) {
  const { value = "", from = [] } = effective[key] ?? {};
  const others = from.filter((source) => source !== file);
  if (from.length === 0) return spell(value) && `By default: ${spell(value)}`;
  if (others.length === 0) return "Set in this file";
  return `${others.length < from.length ? "With" : "From"} ${others.join(" and ")}: ${spell(value)}`;
}

// Each kind of field takes a key, the file's value and the hint. It gives the element, and
// the function that makes a value of the field's text.

const line = (label, placeholder) => (key, value, hint) => [textField(key, label, { value, placeholder, hint }), (text) => text];

const linesOf = (text) => text.split("\n").map((item) => item.trim()).filter(Boolean);

const lines = (label) => (key, value, hint) => [textArea(key, label, { value: value?.join("\n"), rows: 2, hint }), linesOf];

function labels(key, value, hint) {
  const pair = (text) => {
    const [, name, content] = text.match(/^([^=\s]+)\s*=\s*(.*)$/) ?? [];
    if (!name) throw new FieldError(key, `"${text}" is no label: write one such as rack=4.`);
    return [name, content];
  };
  const text = Object.entries(value ?? {}).map((label) => label.join("=")).join("\n");
  return [textArea(key, "Labels, a name=value on each line", { value: text, rows: 2, hint }), (typed) => Object.fromEntries(linesOf(typed).map(pair))];
}

const NOT_SET = { value: "", label: "Not set" };

// among puts the file's value first if it is none of the options, so that it can stay.
function among(options, value = "") {
  const encode = (any) => (typeof any === "string" ? any : JSON.stringify(any));
  const all = [NOT_SET, ...options];
  if (!all.some((option) => encode(option.value) === encode(value))) all.unshift({ value, label: spell(value) });
  const encoded = all.map((option) => ({ ...option, value: encode(option.value), checked: encode(option.value) === encode(value) }));
  return [encoded, (text) => all.find((option) => encode(option.value) === text).value];
}

const oneOf = (label, values) => (key, value, hint) => {
  const [options, decode] = among(values.map((one) => ({ value: one, label: spell(one) })), value);
  return [selectField(key, label, options.map((option) => [option.value, option.label]), { hint, value: options.find((option) => option.checked).value }), decode];
};

const yesNo = (label) => oneOf(label, [true, false]);

const radios = (legend, all, wide) => (key, value, hint) => {
  const [options, decode] = among(all, value);
  return [choices(key, legend, options, { hint, wide }), decode];
};

// diskHint names a disk by what outlasts a reboot, as a kernel's name may not.
function diskHint(disk, disks) {
  if (disk.serial && disks.filter((other) => other.serial === disk.serial).length === 1) return { serial: disk.serial };
  return { path: disk.links?.find((link) => link.startsWith("/dev/disk/by-path/")) ?? `/dev/${disk.name}` };
}

function diskChoices(host) {
  const disks = host.inventory?.disks ?? [];
  return [
    { value: { auto: true }, label: "Automatic", means: "The smallest empty one, solid state first" },
    ...disks.filter((disk) => !disk.removable).map((disk) => ({ value: diskHint(disk, disks), label: describeDisk(disk), means: !isInstalled(host) && contents(disk) })),
  ];
}

// keyFields takes a host and its profile as the API gives it. It gives the fields, and a
// function that makes the body of a PATCH from the form's values: only those that were changed.
export function keyFields(host, profile) {
  const fields = new Map();
  function field(key, kind) {
    const [element, decode] = kind(key, profile.set[key], origin(key, profile));
    const control = element.querySelector(":checked") ?? element.querySelector("input, textarea");
    fields.set(key, { decode, before: control.value.trim() });
    return element;
  }
  const section = (title, keys) => el("details.section", { open: Object.keys(keys).some((key) => key in profile.set) },
    el("summary", title), el("div.pair", Object.entries(keys).map(([key, kind]) => field(key, kind))));

  const clusters = live.status.clusters ?? [];
  const content = [
    field("role", radios("Role", roleChoices)),
    el("div.pair",
      field("hostname", line("Hostname")),
      field("ip", line("Address")),
      (clusters.length > 1 || profile.set.cluster) && field("cluster", oneOf("Cluster", clusters)),
      field("group", oneOf("Group", groupNames()))),
    field("disk", radios("Install disk", diskChoices(host), true)),
    section("Disks and checks", {
      "disk.mirror": yesNo("Mirror two disks"),
      encrypt: oneOf("Encrypt", ["none", "tpm2"]),
      overwrite: yesNo("Overwrite data with no order"),
      adopt: yesNo("Adopt a CoreOS that is there"),
      waive: lines("Waived checks, one on each line"),
      kernel_args: lines("Kernel arguments, one on each line"),
    }),
    section("Node", {
      labels,
      taints: lines("Taints, a key=value:Effect on each line"),
      then: oneOf("After bootstrap, becomes", ["worker", "control-plane"]),
    }),
    section("BMC", {
      "bmc.address": line("Address", "redfish://… or ipmi://…"),
      "bmc.username": line("User"),
      "bmc.password_file": line("Password file", "secrets/bmc…"),
      "bmc.password_env": line("Or password variable", "BMC_…"),
      "bmc.insecure": yesNo("Accept a self-signed certificate"),
    }),
  ];

  function changes(values) {
    const changed = [...fields].filter(([key, { before }]) => values[key] !== before);
    return {
      set: Object.fromEntries(changed.filter(([key]) => values[key]).map(([key, { decode }]) => [key, decode(values[key])])),
      clear: changed.filter(([key]) => !values[key]).map(([key]) => key),
    };
  }
  return { content, changes };
}

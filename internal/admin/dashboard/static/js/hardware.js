// What a machine is made of, and what bootd makes of it.

import { el, icon } from "./dom.js";
import { capital, count, diskSize, list, memorySize, words } from "./format.js";
import { badge, card, isInstalled, nothing, notice, prose, table } from "./parts.js";

const results = { failed: ["red", "failed"], warned: ["amber", "warning"], waived: ["grey", "waived"], passed: ["green", "joined"] };

export function checksCard({ checks }) {
  if (!checks?.length) return null;
  const having = (status) => checks.filter((check) => check.status === status);
  const passed = having("passed");
  return card("Checks", el("ul.checks",
    ["failed", "warned", "waived"].flatMap(having).map(({ name, status, cause, cure }) => el("li",
      badge(...results[status], status),
      el("div", el("b", name), " ", prose(cause ?? ""), cure && el("small", prose(capital(cure)))))),
    passed.length > 0 && el("li", badge(...results.passed, "passed"), el("div", list(...passed.map((check) => check.name))))));
}

const diskKind = (disk) => list(disk.transport, disk.rotational ? "spinning" : "solid state", disk.removable && "removable");

// describeDisk tells a disk from its neighbours in one line.
export const describeDisk = (disk) => list(disk.name, diskSize(disk.size_bytes), disk.model, disk.serial && `serial ${disk.serial}`);

export function contents(disk) {
  if (disk.stamp) return `install of ${disk.stamp.hostname || disk.stamp.role}`;
  return { empty: "empty", data: "has data", coreos: "CoreOS" }[disk.contents] ?? "unreadable";
}

export function disksCard(host) {
  if (!host.inventory) return null;
  const disks = host.inventory.disks ?? [];
  if (disks.length === 0) return card("Disks", nothing("The machine reported no disk."));
  const filesystems = (disk) => list(...[disk, ...(disk.partitions ?? [])].map(({ filesystem: f }) => words(f?.type, f?.label)));
  // An inventory from before the install would call the system's disk empty.
  const outdated = isInstalled(host) && !disks.some((disk) => disk.stamp);
  return card("Disks", table(["Disk", "Size", "Model and serial", outdated ? "Before the install" : "Contents"], disks.map((disk) => [
    [el("b.mono", disk.name), " ", disk.name === host.disk && el("span.badge.accent", icon("installing"), "install disk"), el("small", diskKind(disk))],
    el("span.whole", diskSize(disk.size_bytes)),
    [words(disk.vendor, disk.model), el("small.mono", disk.serial)],
    [contents(disk), el("small", filesystems(disk))],
  ])));
}

export function hardwareCard({ inventory, tpm_key: tpmKey }) {
  if (!inventory) return card("Hardware", nothing("Not known yet. It is read when the machine boots discovery or the installer."));
  const { system, cpu, board = {}, firmware = {} } = inventory;
  const facts = {
    Machine: words(system.vendor, system.product),
    Serial: system.serial,
    Processor: list(cpu.model, cpu.cores && count(cpu.cores, "core"), cpu.threads && count(cpu.threads, "thread")),
    Architecture: list(cpu.architecture, cpu.x86_64_level && `x86-64-v${cpu.x86_64_level}`),
    Memory: inventory.memory_bytes && memorySize(inventory.memory_bytes),
    Board: list(words(board.vendor, board.product), board.serial),
    Firmware: list(words(firmware.vendor, firmware.version), firmware.date, firmware.mode?.toUpperCase(),
      "secure_boot" in firmware && `Secure Boot ${firmware.secure_boot ? "on" : "off"}`),
    GPUs: list(...(inventory.gpus ?? []).map((gpu) => words(gpu.vendor, gpu.id))),
    TPM: inventory.tpm,
    "TPM key": tpmKey,
    BMC: inventory.bmc_address,
    UUID: system.uuid,
  };
  return card("Hardware",
    el("dl.facts", Object.entries(facts).map(([name, value]) => value && [el("dt", name), el("dd", value)])),
    inventory.errors?.map((text) => notice("amber", "warning", `Not read: ${text}`)));
}

export function networkCard({ inventory }) {
  if (!inventory?.interfaces?.length) return null;
  const link = ({ carrier, speed_mbps: speed }) => {
    if (carrier === false) return "no link";
    if (speed) return speed >= 1000 ? `${speed / 1000} Gb/s` : `${speed} Mb/s`;
    return carrier && "up";
  };
  return card("Network", table(["Interface", "MAC", "Link", "Switch port"], inventory.interfaces.map((nic) => [
    [el("b.mono", nic.name), el("small", nic.driver)],
    el("span.mono.whole", nic.mac),
    link(nic),
    nic.lldp && [list(...new Set([nic.lldp.port_description, nic.lldp.port])), el("small", nic.lldp.switch)],
  ])));
}

// The form that orders a reinstall.

import { call, hostPath } from "./api.js";
import { ask, textField } from "./dialog.js";
import { el } from "./dom.js";
import { describeDisk } from "./hardware.js";
import { nameOf, notice } from "./parts.js";

// losses says what an order would destroy, as far as the last inventory shows.
function losses(host) {
  const fixed = (host.inventory?.disks ?? []).filter((disk) => !disk.removable);
  const lost = fixed.filter((disk) => disk.name === host.disk || disk.stamp || disk.contents === "coreos");
  const others = fixed.filter((disk) => !lost.includes(disk));
  const items = (selector, disks) => el(selector, disks.map((disk) => el("li", describeDisk(disk))));
  if (host.script) {
    return [el("b", "It gets its own script, which has no guard and may write any of its disks."), items("ul.lost", host.inventory?.disks ?? [])];
  }
  if (lost.length === 0) {
    return [
      el("b", "Everything on its install disk is lost, and CoreOS on any other."),
      el("p", "bootd cannot tell yet which disk that is. The profile decides when the installer boots", fixed.length > 0 ? ", among:" : "."),
      items("ul", fixed),
    ];
  }
  return [
    el("b", `Everything on ${lost.length > 1 ? "these disks" : "this disk"} is lost:`),
    items("ul.lost", lost),
    // An installed host's disk is where its install is, which the profile may no longer name.
    others.length > 0 && [el("p", "Also lost, but only if ", el("code", host.profile), " now chooses it as the install disk:"), items("ul", others)],
  ];
}

export async function reinstall({ mac }, report) {
  // An edit that names another disk comes with no event, so the page may be behind.
  const read = () => call("GET", hostPath(mac));
  const host = await read().catch(report);
  if (!host || document.querySelector("dialog[open]")) return;

  const name = nameOf(host);
  const stake = (h) => el("div", nameOf(h), losses(h)).textContent;
  ask({
    title: `Reinstall ${name}?`,
    verb: "Wipe and reinstall",
    danger: true,
    content: [
      notice("red", "warning", losses(host)),
      el("p", "bootd restarts the machine now, if it can. The order can be cancelled until the install begins, and lapses after 24 hours."),
      textField("confirm", ["Type ", el("code", name), " to go on"]),
    ],
    async submit({ confirm }) {
      if (confirm !== name) throw new Error(`Nothing was ordered: type \`${name}\` exactly.`);
      if (stake(await read()) !== stake(host)) throw new Error("Nothing was ordered: its name or disks have changed since this form opened. Close it and look again.");
      report(`Ordered. Restart: ${(await call("POST", `${hostPath(mac)}/order`)).restart}`);
    },
  });
}

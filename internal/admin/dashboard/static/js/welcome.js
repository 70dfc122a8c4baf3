// What a newcomer sees before the first machine.

import { el, icon } from "./dom.js";
import { prose } from "./parts.js";

const modes = {
  proxy: "Your own DHCP server goes on handing out addresses. bootd adds only the boot file, so that server needs no change.",
  server: "bootd is this network's DHCP server: it hands out addresses and the boot file.",
  off: "bootd's DHCP is off, so your own server must send machines here. `bootd export` writes its settings.",
};

export function welcome(status) {
  const step = (title, text) => el("li", el("b", title), el("p", prose(text)));
  return el("section.card.welcome",
    el("div.emblem.accent", icon("rack")),
    el("h2", "Waiting for the first machine"),
    el("p", "bootd is listening on ", el("code", status.interface), " at ", el("code", status.address), "."),
    el("p.quiet", prose(modes[status.dhcp_mode])),
    el("ol",
      step("Boot a machine from the network", "Plug it into this network and choose PXE in its boot menu. It appears here within seconds."),
      step("Let bootd look at it", "It starts discovery in memory and reports its hardware. No disk is written."),
      step("Give it a role", "Open it and choose Assign role. That writes a file in `profiles/`, and the install follows.")),
    el("p.quiet", prose("Nothing appears? `bootd doctor` finds what would stop a boot.")));
}

// The form that accepts a host's changed keys, or a second machine with its MAC.

import { call, hostPath } from "./api.js";
import { ask } from "./dialog.js";
import { el } from "./dom.js";
import { identity } from "./identity.js";
import { nameOf, prose } from "./parts.js";

const subjects = { tpm: "TPM key", ssh: "SSH host key", bmc: "BMC certificate", machine: "Second claimant" };

// trust sends the changes as they were when the form opened, so that bootd refuses any later one.
export function trust(host, report) {
  const { changes } = host;
  const claimant = host.reasons.find(({ code }) => code === "second-claimant");
  ask({
    title: `Trust ${nameOf(host)} as it is now?`,
    verb: "Trust",
    danger: true,
    content: [
      identity(host),
      changes.map(({ subject, known, shown }) => el("div",
        el("p", el("b", subjects[subject])),
        el("dl.facts", el("dt", "Known"), el("dd.mono", known), el("dt", "New"), el("dd.mono", shown)))),
      claimant && el("p", "Before you go on: ", prose(claimant.cure)),
      el("p", el("b", "Go on only if you know why it has changed."), " Whoever shows the new value gets what is meant for this host."),
    ],
    submit: async () => {
      await call("POST", `${hostPath(host.mac)}/trust`, { changes });
      report("The changes are trusted.");
    },
  });
}

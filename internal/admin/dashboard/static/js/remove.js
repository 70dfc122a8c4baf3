// The forms that take hosts out of their cluster, and out of bootd's records.

import { call, hostPath } from "./api.js";
import { ask } from "./dialog.js";
import { el } from "./dom.js";
import { identity, subject } from "./identity.js";
import { isInstalled, nameOf, notice } from "./parts.js";
import { nameOrCount, propose } from "./roll.js";

export function remove(hosts, report) {
  propose({
    title: `Remove ${subject(hosts)}`,
    verb: "Remove",
    refused: "Nothing was removed",
    forGood: true,
    phrase: nameOrCount("remove"),
    stakes: () => el("p", el("b", "Only a reinstall brings a removed node back."), " Its disks stay as they are, and it keeps running with its old address until it is switched off or erased."),
    preview: async (host, force) => ({ proposal: await call("GET", `${hostPath(host.mac)}/removal?force=${force}`) }),
    start: async ({ host }, terms) => ({ operation: (await call("POST", `${hostPath(host.mac)}/removal`, terms)).id }),
  }, hosts, report);
}

// forget takes a row of the list or a host's detail. onItsPage has the list shown once the host is gone.
export function forget(host, report, onItsPage = true) {
  ask({
    title: `Forget ${nameOf(host)}?`,
    verb: "Forget",
    danger: true,
    content: [
      identity(host),
      el("p", "bootd drops its timeline, lease, order, pinned keys and record of erases. Its disks and its profile stay as they are. If it boots from the network again, its stamp keeps it from being reinstalled."),
      isInstalled(host) && notice("amber", "warning", el("b", "It is installed. "), "Its name and address become free for another host, so forget it only if the machine is gone. To take a node out of its cluster, choose Remove."),
    ],
    async submit() {
      const was = await call("DELETE", hostPath(host.mac));
      report(`Forgot ${nameOf(was)}.${was.profile ? ` It stays in the list until you delete \`${was.profile}\`.` : ""}`);
      if (!was.profile && onItsPage) location.hash = "#/";
    },
  });
}

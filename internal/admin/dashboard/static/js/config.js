// A host's effective Ignition config, and the file that each part came from.

import { call, hostPath, refresher } from "./api.js";
import { el, icon, patch } from "./dom.js";
import { card, failure, installs, table } from "./parts.js";

// configCard gives a function that draws the card. The config is merged on each
// request, so it is read again only when the profile has visibly changed, or
// the reader asks.
export function configCard(signal) {
  let mac;
  let readFor;
  let content;

  const read = refresher(async () => {
    content = await call("GET", `${hostPath(mac)}/ignition`).then((answer) => () => explanation(answer), (error) => () => failure(error));
    const shown = document.querySelector(".config");
    if (shown && !signal.aborted) patch(shown, content());
  }, signal);

  return (host) => {
    if (!installs(host.role) || !host.profile) return null;
    const profile = JSON.stringify([host.profile, host.role, host.group, host.hostname, host.ip, host.state]);
    if (profile !== readFor) {
      [mac, readFor] = [host.mac, profile];
      read();
    }
    return card("Effective config", el("button.corner", { onclick: read }, icon("again"), "Read again"), el("div.config", content?.()));
  };
}

function explanation({ config, sources }) {
  const parts = [...Map.groupBy(sources ?? [], (source) => source.part)];
  return [
    el("p.quiet", "What an install would get now, with secrets hidden. Of several files for one part, the last wins."),
    table(["Part", "From"], parts.map(([part, from]) => [el("span.mono", part), from.map(({ file }) => el("div.mono", file))])),
    el("details", el("summary", "Ignition JSON"), el("pre", { tabindex: 0 }, JSON.stringify(config, null, 2))),
  ];
}

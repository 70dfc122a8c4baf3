// A host's reasons, with a button for each cure that the page can carry out.

import { call, hostPath } from "./api.js";
import { cures } from "./cures.js";
import { el, icon } from "./dom.js";
import { capital, moment } from "./format.js";
import { notice, prose } from "./parts.js";

// A later bootd may give a code that this page does not know.
const cureOf = (code) => (Object.hasOwn(cures, code) ? cures[code] : { by: [] });

function look({ code }, host) {
  if (["stuck", "erase-failed", "node-not-ready", "node-gone", "ssh-key-changed", "bmc-changed", "second-claimant"].includes(code) || host.state === "failed") return ["red", "warning"];
  return host.state === "held" || code === "node-unknown" ? ["amber", "held"] : ["grey", "info"];
}

// A button outlasts the host's detail that it was drawn from, so it reads that again.
function remedyView({ key, label, href, danger, act }, mac, report) {
  if (href) return el("a.link", { href }, label);
  const onclick = () => call("GET", hostPath(mac)).then((host) => act(host, report)).catch(report);
  return el(danger ? "button.danger" : "button", { "data-key": `cure-${key}`, onclick }, label);
}

// reasonNotices is for a host's page. report shows the outcome of a cure.
export function reasonNotices(host, report) {
  return host.reasons.map((reason) => {
    const cause = reason.code === "stuck" ? `Stuck since ${moment(host.stuck.since)}: ${host.stuck.step}` : reason.cause;
    const { say, by } = cureOf(reason.code);
    const remedies = by.map((remedy) => remedy(host, reason.code)).filter((remedy) => remedy?.label);
    // What the page says of an order is not true of one to erase.
    const ownWords = say && (!host.order?.plan.erase || reason.code.startsWith("erase"));
    return notice(...look(reason, host),
      el("b", prose(cause)),
      el("p", prose(ownWords ? say : capital(reason.cure))),
      remedies.length > 0 && el("div.actions.cures", remedies.map((remedy) => remedyView(remedy, host.mac, report))));
  });
}

// reasonLines is for a row of the list. It leaves a cure that needs a button to the host's page,
// and an erase to the row's bars.
export function reasonLines(host) {
  return host.reasons.filter(({ code }) => code !== "erasing").map((reason) => {
    const [tone, symbol] = look(reason, host);
    const text = cureOf(reason.code).say ? reason.cause : `${reason.cause}: ${reason.cure}`;
    return el(`p.reason.${tone}`, icon(symbol), el("span", prose(text)));
  });
}

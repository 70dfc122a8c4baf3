// The certificate requests that bootd has left pending.

import { el } from "./dom.js";
import { capital, moment } from "./format.js";
import { card, nothing, notice, prose, table } from "./parts.js";

export function csrsCard({ pending_csrs: pending, pending_csrs_unreadable: unreadable, approving_until: until, phase }, actions) {
  const title = "Pending CSRs";
  if (unreadable) return card(title, notice("amber", "warning", "They cannot be read, as the API does not list them."));
  // Before the API has answered, bootd knows nothing of them.
  if (pending.length === 0 && ["inventory", "bootstrap"].includes(phase)) return null;
  return card(title,
    pending.length === 0 && nothing("None. A certificate request that bootd will not approve is listed here, with the reason."),
    pending.length > 0 && table(["Request", "Node", "Why it waits", "Made"], pending.map((csr) => [
      [el("b.mono", csr.name), el("small", csr.requester)],
      csr.node,
      [prose(csr.why.cause), el("small.cure", prose(cureOf(csr.why)))],
      el("span.whole", moment(csr.created_at)),
    ])),
    pending.some(({ why }) => why.code === "csr-renewal") && el("div.actions.way", actions.button("approve", "button.primary")),
    until && notice("blue", "info", `The renewal window is open until ${moment(until)}.`));
}

const cureOf = ({ code, cure }) => (code === "csr-renewal" ? "If its certificate ran out while it was off, choose Approve renewals." : `${capital(cure)}.`);

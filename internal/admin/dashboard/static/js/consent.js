// The form that shows what would be done, and does it once a phrase is typed.

import { ask } from "./dialog.js";
import { el, patch } from "./dom.js";
import { FieldError, textField } from "./fields.js";
import { refusalNotice } from "./operations.js";
import { failure, notice, prose } from "./parts.js";

const FORCE_RISK = "bootd goes past what protects the cluster: etcd's quorum, a check that it cannot make, a blocked drain. That can end the cluster.";

// askConsent shows a review, which is an object with:
//   id        stands for all that a yes agrees to
//   content   shows that
//   name      is that of the host, if it is about one
//   phrase    is to be typed, unless it is empty
//   refusal   says why bootd would not do it
//   forcible  is true if force would change anything
// read(force) gives the review as it is now. A yes calls send(review, force), and then
// done with its answer. refused opens the message for a yes that did nothing, and
// forceRisk says what force goes past.
export function askConsent({ review, read, send, done, refused, title, verb, dismiss, forceRisk = FORCE_RISK }) {
  let force = false;
  let overridden;
  const shown = el("div.stack");
  const answer = el("div.stack");
  const dialog = ask({ title, verb, dismiss, danger: Boolean(review.phrase), content: [shown, answer], submit });
  const phrase = () => (force ? `force ${review.phrase}` : review.phrase);
  draw();
  // A long question is read from its top, which says whose disks are at stake.
  dialog.querySelector("[autofocus], input, .actions button").focus({ preventScroll: true });

  function draw() {
    patch(shown, review.content);
    answer.replaceChildren();
    patch(answer,
      force && notice("red", "warning", el("b", "Forced. "), forceRisk,
        overridden && el("p", "It had refused: ", prose(overridden))),
      review.refusal
        ? refusalNotice(review.refusal)
        : review.phrase && textField("confirm", ["Type ", el("code", phrase()), " to go on"]),
      review.forcible && !force && el("div", el("button.danger", { type: "button", "data-key": "force", onclick: showForced }, "Force…")));
    dialog.querySelector("[type=submit]").hidden = Boolean(review.refusal);
  }

  function redraw(fresh) {
    review = fresh;
    draw();
    dialog.querySelector("input, .actions button").focus();
  }

  async function showForced() {
    try {
      const fresh = await read(true);
      if (force) return;
      [force, overridden] = [true, review.refusal];
      redraw(fresh);
    } catch (error) {
      patch(dialog.querySelector("form > [role=alert]"), failure(error));
    }
  }

  async function submit({ confirm = "" }) {
    if (review.refusal || confirm !== phrase()) throw new FieldError("confirm", `${refused}: type \`${phrase()}\` exactly.`);
    // The yes is for what was on show, even if force is chosen while bootd is being asked.
    const [agreed, forced] = [review, force];
    const fresh = await read(forced);
    // A plan's ID does not cover the name, which may have moved to another machine.
    if (fresh.name !== agreed.name) throw new Error(`${refused}: this host is now called \`${fresh.name}\`. Close this form and look again.`);
    if (fresh.id !== agreed.id || fresh.refusal) {
      redraw(fresh);
      throw new Error(`${refused}, as the plan has changed. The new one is above: read it before you go on.`);
    }
    // Closing the form while bootd was being asked takes the yes back.
    if (!dialog.open) return;
    const outcome = await send(agreed, forced);
    dialog.close();
    done(outcome);
  }
}

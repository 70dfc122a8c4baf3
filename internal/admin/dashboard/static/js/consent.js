// The form that shows a plan, and acts on it once the host's name is typed.

import { ask, textField } from "./dialog.js";
import { el, patch } from "./dom.js";
import { nameOf } from "./parts.js";

// askConsent shows what describe makes of a plan. A yes calls send with the ID of
// the plan on show, and then done with bootd's answer. read gives the plan as it
// is now, and refused opens the message for a yes that did nothing.
export function askConsent({ plan, read, describe, send, done, refused, title, verb, dismiss }) {
  const name = nameOf(plan);
  const shown = el("div.stack", describe(plan));
  const field = textField("confirm", ["Type ", el("code", name), " to go on"]);
  const dialog = ask({ title, verb, dismiss, danger: true, content: [shown, field], submit });

  async function submit({ confirm }) {
    if (confirm !== name) throw new Error(`${refused}: type \`${name}\` exactly.`);
    // A plan's ID does not cover the name, which may have moved to another machine.
    const current = nameOf(await read());
    if (current !== name) throw new Error(`${refused}: this host is now called \`${current}\`. Close this form and look again.`);
    // Closing the form while bootd was being asked takes the yes back.
    if (!dialog.open) return;
    const answer = await send(plan.id).catch(showChange);
    dialog.close();
    done(answer);
  }

  // showChange always throws. bootd has other reasons than a changed plan to answer 409.
  async function showChange(error) {
    if (error.status !== 409) throw error;
    const fresh = await read();
    if (fresh.id === plan.id) throw error;
    plan = fresh;
    patch(shown, describe(plan));
    const input = field.querySelector("input");
    input.value = "";
    input.focus();
    throw new Error(`${refused}, as the plan has changed. The new one is above: read it, and type the name again.`);
  }
}

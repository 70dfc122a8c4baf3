// A modal form. It lies outside the page, so no update reaches it.

import { el, patch } from "./dom.js";
import { failure } from "./parts.js";

// Forms can lie on top of each other, so each has its own ID.
let forms = 0;

export const STAY_OPEN = Symbol("stay open");

// ask shows a form, and calls submit with its values. What submit throws is
// shown in the form, which stays open with all that was typed. It also stays open
// if submit gives STAY_OPEN. ask gives the dialog.
export function ask({ title, content, verb, dismiss = "Cancel", danger = false, submit }) {
  const id = `dialog-title-${++forms}`;
  const fault = el("div", { role: "alert" });
  const form = el("form", { onsubmit },
    el("h2", { id }, title),
    content,
    fault,
    el("div.actions",
      el("button", { type: "button", onclick: () => dialog.close() }, dismiss),
      el(danger ? "button.destroy" : "button.primary", verb)));
  const dialog = el("dialog", { "aria-labelledby": id, onclose: () => dialog.remove() }, form);

  async function onsubmit(event) {
    event.preventDefault();
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    try {
      const outcome = await submit(Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, value.trim()])));
      patch(fault);
      if (outcome !== STAY_OPEN) dialog.close();
    } catch (error) {
      patch(fault, failure(error));
      // It may have been closed while bootd worked, and a failure must be seen.
      if (!dialog.open) show();
      fault.scrollIntoView({ block: "nearest" });
    } finally {
      form.ariaBusy = null;
    }
  }

  function show() {
    document.body.append(dialog);
    dialog.showModal();
  }

  show();
  return dialog;
}

export function textField(name, label, placeholder) {
  return el("label.field", el("span", label), el("input", { name, placeholder, autocomplete: "off", autocapitalize: "none", spellcheck: "false" }));
}

// A modal form. It lies outside the page, so no update reaches it.

import { el, patch } from "./dom.js";
import { failure } from "./parts.js";

// ask shows a form, and calls submit with its values. What submit throws is
// shown in the form, which stays open with all that was typed.
export function ask({ title, content, verb, danger = false, submit }) {
  const fault = el("div", { role: "alert" });
  const form = el("form", { onsubmit },
    el("h2", { id: "dialog-title" }, title),
    content,
    fault,
    el("div.actions",
      el("button", { type: "button", onclick: () => dialog.close() }, "Cancel"),
      el(danger ? "button.destroy" : "button.primary", verb)));
  const dialog = el("dialog", { "aria-labelledby": "dialog-title", onclose: () => dialog.remove() }, form);

  async function onsubmit(event) {
    event.preventDefault();
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    try {
      await submit(Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, value.trim()])));
      dialog.close();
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
}

export function textField(name, label, placeholder) {
  return el("label.field", el("span", label), el("input", { name, placeholder, autocomplete: "off", autocapitalize: "none", spellcheck: "false" }));
}

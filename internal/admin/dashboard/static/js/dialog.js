// A modal form. It lies outside the page, so no update reaches it.

import { el, patch } from "./dom.js";
import { capital } from "./format.js";
import { failure, prose } from "./parts.js";

// Forms can lie on top of each other, so each has its own ID.
let forms = 0;

export const STAY_OPEN = Symbol("stay open");

// A form opens between the two clicks of a double click, and the second would answer it unread.
function ignoreSecondClick(event) {
  if (event.detail < 2) return;
  event.preventDefault();
  event.stopPropagation();
}

// ask shows a form, and calls submit with its values. What submit throws is
// shown in the form, at the field that the error names if there is one. The form
// then stays open with all that was typed, as it does if submit gives STAY_OPEN.
// A form without a verb can only be closed. ask gives the dialog.
export function ask({ title, content, verb, dismiss = "Cancel", danger = false, submit }) {
  const id = `dialog-${++forms}`;
  const fault = el("div", { role: "alert" });
  const form = el("form", { onsubmit, oninput: clearFieldFault },
    el("h2", { id }, title),
    content,
    fault,
    el("div.actions",
      el("button", { type: "button", onclick: () => dialog.close() }, dismiss),
      verb && el(danger ? "button.destroy" : "button.primary", { type: "submit" }, verb)));
  const dialog = el("dialog", { "aria-labelledby": id, onclose: () => dialog.remove() }, form);
  dialog.addEventListener("click", ignoreSecondClick, { capture: true });

  async function onsubmit(event) {
    event.preventDefault();
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    try {
      const outcome = await submit(Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, value.trim()])));
      clearFault();
      if (outcome !== STAY_OPEN) dialog.close();
    } catch (error) {
      // It may have been closed while bootd worked, and a failure must be seen.
      if (!dialog.open) show();
      clearFault();
      showFault(error);
    } finally {
      form.ariaBusy = null;
    }
  }

  function clearFault() {
    patch(fault);
    clearFieldFault();
  }

  function clearFieldFault() {
    form.querySelector(".fault")?.remove();
    for (const name of ["aria-describedby", "aria-invalid"]) form.querySelector("[aria-invalid]")?.removeAttribute(name);
  }

  function showFault(error) {
    const control = [...form.elements].find(({ name }) => name && name === error.field);
    if (!control) {
      patch(fault, failure(error));
      fault.scrollIntoView({ block: "nearest" });
      return;
    }
    const message = el("p.fault.red", { id: `${id}-fault`, role: "alert" }, prose(capital(error.message)));
    control.closest(".field, fieldset").append(message);
    control.setAttribute("aria-invalid", "true");
    control.setAttribute("aria-describedby", message.id);
    control.closest("details")?.setAttribute("open", "");
    control.focus();
    message.scrollIntoView({ block: "nearest" });
  }

  function show() {
    document.body.append(dialog);
    dialog.showModal();
  }

  show();
  return dialog;
}

// whenRead gives an action that reads from bootd before it opens its form, and reports
// a failure to read. It opens none on top of another, as after a double click.
export const whenRead = (read, open) => async (target, report) => {
  let answer;
  try {
    answer = await read(target);
  } catch (error) {
    report(error);
    return;
  }
  if (!document.querySelector("dialog[open]")) open(answer, target, report);
};

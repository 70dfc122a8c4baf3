// The fields of a form. A fault is shown at the field whose name it has.

import { el } from "./dom.js";

export class FieldError extends Error {
  constructor(field, message) {
    super(message);
    this.field = field;
  }
}

const literal = { autocomplete: "off", autocapitalize: "none", spellcheck: "false" };

const field = (label, control, hint) => el("label.field", el("span", label), control, hint && el("small", hint));

export const textField = (name, label, { hint, ...attributes } = {}) => field(label, el("input", { name, ...literal, ...attributes }), hint);

export const textArea = (name, label, { hint, value, ...attributes }) => field(label, el("textarea.mono", { name, ...literal, ...attributes }, value), hint);

// selectField takes its options as [value, text].
export function selectField(name, label, options, { hint, value: chosen } = {}) {
  return field(label, el("select", { name }, options.map(([value, text]) => el("option", { value, selected: value === chosen }, text))), hint);
}

// choices takes its options as {value, label, means, checked}. They are radio buttons,
// unless each has its own name. Unlike the options of a list, their text wraps.
export function choices(name, legend, options, { wide, hint } = {}) {
  return el(wide ? "fieldset.choices.wide.accent" : "fieldset.choices.accent",
    el("legend", legend),
    options.map(({ label, means, ...input }) => el("label",
      el("input", { type: input.name ? "checkbox" : "radio", name, ...input }),
      el("span", el("b", label), means instanceof Node ? means : el("small", means)))),
    hint && el("small", hint));
}

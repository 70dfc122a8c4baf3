// The bar that acts on the hosts which are chosen in the list.

import { bulkActions } from "./bulk.js";
import { el, patch } from "./dom.js";
import { count } from "./format.js";
import { outcomeNotice } from "./parts.js";

export class Selection {
  // all is the checkbox in the list's heading.
  all = el("input", { type: "checkbox", "aria-label": "Choose all hosts that are shown", onchange: () => this.#chooseAll(this.all.checked) });
  #total = el("b", { role: "status" });
  #buttons = el("div.actions");
  #outcome = el("div.notices", { role: "status" });
  element = el("section.selection", { "aria-label": "Chosen hosts" },
    this.#outcome,
    el("div", this.#total, this.#buttons, el("button", { "data-key": "choose-none", onclick: () => this.clear() }, "Done")));
  #rows;

  constructor(rows) {
    this.#rows = rows;
  }

  clear() {
    if (this.element.contains(document.activeElement)) this.all.focus();
    this.#chooseAll(false);
  }

  // changed is for a change that the operator has made, after which the last outcome
  // would seem to be about other hosts. It outlasts hosts that leave the list by themselves.
  changed() {
    patch(this.#outcome);
    this.draw();
  }

  draw() {
    const hosts = this.#rows.chosen;
    this.all.checked = hosts.length > 0 && hosts.length === this.#rows.shown;
    this.all.indeterminate = hosts.length > 0 && !this.all.checked;
    this.element.toggleAttribute("hidden", hosts.length === 0 && !this.#outcome.hasChildNodes());
    patch(this.#total, `${count(hosts.length, "host")} chosen`);
    patch(this.#buttons, hosts.length > 0 && bulkActions(hosts, (result) => this.#report(result)));
  }

  #chooseAll(chosen) {
    this.#rows.chooseAll(chosen);
    this.changed();
  }

  #report(result) {
    patch(this.#outcome, outcomeNotice(result));
    this.draw();
  }
}

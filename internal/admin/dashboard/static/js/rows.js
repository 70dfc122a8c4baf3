// The list's rows, kept sorted and filtered. A change to one host touches one row.

import { el, move, update } from "./dom.js";
import { row, searchText } from "./row.js";

export class Rows {
  element = el("tbody");
  #byMAC = new Map();
  #sorted = [];
  #compare;
  #wanted = () => true;

  constructor(compare) {
    this.#compare = compare;
  }

  get shown() {
    return this.#sorted.filter((entry) => !entry.tr.hidden).length;
  }

  link(mac) {
    return this.#byMAC.get(mac)?.tr.querySelector("a");
  }

  set(host) {
    const old = this.#byMAC.get(host.mac);
    const text = searchText(host);
    // A row that stops matching stays while it has the focus.
    const fresh = row(host, !this.#wanted(host, text) && !old?.tr.contains(document.activeElement));
    const entry = { host, text, tr: old?.tr ?? fresh };
    this.#byMAC.set(host.mac, entry);
    if (old) {
      update(old.tr, fresh);
      this.#sorted.splice(this.#sorted.indexOf(old), 1);
    }

    const place = this.#placeOf(host);
    const before = this.#sorted[place]?.tr ?? null;
    this.#sorted.splice(place, 0, entry);
    if (!old || entry.tr.nextSibling !== before) move(entry.tr, this.element, before);
  }

  delete(mac) {
    const entry = this.#byMAC.get(mac);
    if (!entry) return;
    this.#byMAC.delete(mac);
    this.#sorted.splice(this.#sorted.indexOf(entry), 1);
    entry.tr.remove();
  }

  // setAll takes a map of every host, as after a reconnection.
  setAll(hosts) {
    for (const mac of this.#byMAC.keys()) if (!hosts.has(mac)) this.delete(mac);
    for (const host of hosts.values()) {
      if (JSON.stringify(host) !== JSON.stringify(this.#byMAC.get(host.mac)?.host)) this.set(host);
    }
  }

  sort(compare) {
    this.#compare = compare;
    this.#sorted.sort((a, b) => compare(a.host, b.host));
    this.element.replaceChildren(...this.#sorted.map((entry) => entry.tr));
  }

  filter(wanted) {
    this.#wanted = wanted;
    for (const { host, text, tr } of this.#sorted) tr.toggleAttribute("hidden", !wanted(host, text));
  }

  // step moves the focus to the row that is shown above (-1) or below (1) the
  // one that has it. It gives false when there is none.
  step(direction) {
    const shown = this.#sorted.filter((entry) => !entry.tr.hidden);
    const next = shown[shown.findIndex((entry) => entry.tr.contains(document.activeElement)) + direction];
    next?.tr.querySelector("a").focus();
    return Boolean(next);
  }

  #placeOf(host) {
    let [low, high] = [0, this.#sorted.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.#compare(this.#sorted[middle].host, host) < 0) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}

// The list's rows, kept sorted and filtered. A change to one host touches one row.
// A row that is hidden is no longer chosen, so that nothing is done to a host unseen.

import { el, move, update } from "./dom.js";
import { row } from "./row.js";
import { searchText } from "./search.js";

const linkOf = (tr) => tr.querySelector(".name a");

export class Rows {
  element = el("tbody");
  #byMAC = new Map();
  #sorted = [];
  #compare;
  #wanted = () => true;
  // anchor is the MAC of the row that was last chosen or let go, where a range begins.
  #anchor;

  constructor(compare) {
    this.#compare = compare;
  }

  get shown() {
    return this.#visible.length;
  }

  // chosen gives hosts, in the list's order.
  get chosen() {
    return this.#sorted.filter((entry) => entry.box.checked).map((entry) => entry.host);
  }

  get #visible() {
    return this.#sorted.filter((entry) => !entry.tr.hidden);
  }

  link(mac) {
    return this.#byMAC.has(mac) ? linkOf(this.#byMAC.get(mac).tr) : undefined;
  }

  set(host) {
    const old = this.#byMAC.get(host.mac);
    const fresh = row(host);
    const text = searchText(host, fresh);
    // A row that stops matching stays while it has the focus.
    fresh.hidden = !this.#wanted(host, text) && !old?.tr.contains(document.activeElement);
    const entry = { host, text, tr: old?.tr ?? fresh, box: old?.box ?? fresh.querySelector("input") };
    if (fresh.hidden) entry.box.checked = false;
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
    for (const { host, text, tr, box } of this.#sorted) {
      if (tr.toggleAttribute("hidden", !wanted(host, text))) box.checked = false;
    }
  }

  chooseAll(chosen) {
    for (const { box } of this.#visible) box.checked = chosen;
  }

  // choose sets one row's checkbox. With range, it sets all that are shown between
  // that row and the one that was set before.
  choose(mac, chosen, range) {
    const visible = this.#visible;
    const [to, anchor] = [mac, this.#anchor].map((wanted) => visible.findIndex(({ host }) => host.mac === wanted));
    if (to < 0) return;
    const from = range && anchor >= 0 ? anchor : to;
    for (const { box } of visible.slice(Math.min(from, to), Math.max(from, to) + 1)) box.checked = chosen;
    this.#anchor = mac;
  }

  // step moves the focus to the row that is shown above (-1) or below (1) the
  // one that has it. It gives false when there is none.
  step(direction) {
    const shown = this.#visible;
    const next = shown[shown.findIndex((entry) => entry.tr.contains(document.activeElement)) + direction];
    if (next) linkOf(next.tr).focus();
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

// Finds hosts by what is typed into the filter.

import { words } from "./format.js";

const MAC = /\b(?:[0-9a-f]{2}:){5}[0-9a-f]{2}\b/g;

// A number with its unit is one term, or "256 GiB" would find a serial with 256 in it.
const TERM = /(\d[\d.,]*)\s*(gib|[mgt]b|thread|disk)s?(?!\S)|\S+/g;

// spellings gives a MAC as Linux, Windows, Cisco and HPE write it, and bare.
function spellings(mac) {
  const bare = mac.replaceAll(":", "");
  const grouped = (size, separator) => bare.match(new RegExp(`.{${size}}`, "g")).join(separator);
  return words(mac, bare, grouped(2, "-"), grouped(4, "."), grouped(4, "-"), grouped(6, "-"));
}

const textsIn = (node) => (node instanceof Text ? node.data : [...node.childNodes].flatMap(textsIn));

// searchText has all that a host's row shows, and what else bootd knows it by.
export function searchText(host, tr) {
  const unshown = [host.hardware?.arch, ...host.reasons.map(({ code }) => code), ...(host.keywords ?? [])];
  return ` ${words(...textsIn(tr), ...unshown)}`.toLowerCase().replace(MAC, spellings);
}

// matcher gives a function that tells whether a host's searchText has every term of a query.
export function matcher(query) {
  const terms = [...query.toLowerCase().matchAll(TERM)].map(([term, number, unit]) => (unit ? ` ${number} ${unit}` : term));
  return (text) => terms.every((term) => text.includes(term));
}

// The notice on a host's page that says what came of the operator's last action.

import { el, patch } from "./dom.js";
import { on } from "./live.js";
import { outcomeNotice } from "./parts.js";

// situation has what a notice can speak of, including the machine's latest start.
function situation({ order, operation, changes, problems, profile, timeline }) {
  const start = timeline.findLast(({ kind }) => ["power", "script", "system"].includes(kind));
  return JSON.stringify([order?.placed, operation?.id, changes, problems, profile, start?.time]);
}

export class Outcome {
  element = el("div.notices", { role: "status" });
  #read;
  // shown has the host's situation after the action, and unanswered if a lost connection made that fail.
  #shown;

  // read gives the host's detail.
  constructor(read, signal) {
    this.#read = read;
    on("connection", (connection) => connection === "live" && this.#shown?.unanswered && this.#clear(), signal);
  }

  // show takes a text or an error.
  async show(result) {
    // The page itself reports a host that cannot be read.
    const after = await this.#read().then(situation, () => undefined);
    this.#shown = { situation: after, unanswered: Boolean(result.cause) };
    patch(this.element, outcomeNotice(result));
  }

  // readHost gives the host's detail, and drops the notice if the host has moved on.
  async readHost() {
    const shown = this.#shown;
    const host = await this.#read();
    // A read that began before the notice may be older than the action.
    if (shown?.situation && shown === this.#shown && shown.situation !== situation(host)) this.#clear();
    return host;
  }

  #clear() {
    this.#shown = undefined;
    patch(this.element);
  }
}

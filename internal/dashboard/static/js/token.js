// Asks for the admin token.

import { dropToken, hasToken, setToken } from "./api.js";
import { el, icon } from "./dom.js";
import { connect } from "./live.js";
import { heading, notice } from "./parts.js";

export function tokenPage() {
  const refused = hasToken();
  dropToken();

  // A header can carry nothing else.
  const input = el("input", { id: "token", type: "password", required: true, pattern: "[ -~]+", title: "A token is plain ASCII", autocomplete: "current-password" });
  const onsubmit = (event) => {
    event.preventDefault();
    setToken(input.value.trim());
    connect();
  };
  const element = el("form.card.gate", { onsubmit },
    el("div.emblem.accent", icon("lock")),
    heading("This bootd needs its token"),
    el("p.quiet", "It is in the file that ", el("code", "admin.token_file"), " names in bootd.yaml, or in ", el("code", "$BOOTD_ADMIN_TOKEN"), ". The browser keeps it until this tab closes."),
    el("label.field", "Token", input),
    refused && el("div", { role: "alert" }, notice("red", "warning", "bootd refused that token.")),
    el("button.primary", "Open the dashboard"));
  return { element, title: "Token", shown: () => input.focus() };
}

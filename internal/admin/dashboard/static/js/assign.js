// The form that edits the common keys of a host's profile.

import { ask, whenRead } from "./dialog.js";
import { el } from "./dom.js";
import { FieldError } from "./fields.js";
import { identity } from "./identity.js";
import { keyFields } from "./keys.js";
import { isInstalled, nameOf, notice } from "./parts.js";
import { editText } from "./profile-text.js";
import { patching, readProfile, saveFrom } from "./save.js";

function consequence(host) {
  if (host.ordered) return notice("amber", "info", "A reinstall is ordered, and no edit adds to the data that it gives up. If you choose another disk that holds data, the host is held until it is ordered again.");
  if (isInstalled(host)) return notice("grey", "info", "It keeps its role, name and address until it is reinstalled.");
  return notice("grey", "info", "With a cluster role it installs as soon as its checks pass: to an empty disk only, unless its profile or group says ", el("code", "overwrite: true"), ". A save that would destroy data shows its plan and asks first.");
}

// editProfile gives the action that opens the form with the focus on a key's field.
export const editProfile = (key) => whenRead(readProfile, (profile, host, report) => {
  // The keys of a file that is not in force cannot be shown.
  if (profile.version && Object.keys(profile.effective).length === 0) {
    editText(host, report);
    return;
  }
  const { content, changes } = keyFields(host, profile);
  const form = ask({
    title: `${profile.version ? "Edit the profile of" : "Assign a role to"} ${nameOf(host)}`,
    verb: "Save profile",
    content: [
      identity(host),
      el("p.quiet", "This writes the fields that you change to ", el("code", profile.file), ", and keeps its comments. Emptying a field takes its key out."),
      content,
      consequence(host),
    ],
    submit(values) {
      if (!values.role && !values.group && !profile.version) throw new FieldError("role", "Choose a role, or a group that has one.");
      const change = changes(values);
      if (Object.keys(change.set).length + change.clear.length === 0) return undefined;
      return saveFrom(form, patching(change), host, report);
    },
  });
  const control = form.querySelector(`[name="${key}"]:is(:checked, :not([type=radio]))`);
  control.closest("details")?.setAttribute("open", "");
  control.focus();
});

export const assign = editProfile("role");

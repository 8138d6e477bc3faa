// The form with the directory's settings.

import { asPatch, byID, edits, fieldsOf, onClick, onSubmit, reloadAfterChange } from "./actions.js";
import { call, Failure, read } from "./api.js";

const path = "ldap_configuration/";
const form = document.forms.directory;
const inputs = form.elements;

/** What the form showed when it was last loaded; null if there were no settings. */
let shown = null;

function formSettings() {
  const { encryption, port, ...fields } = fieldsOf(form);
  return {
    ...fields,
    port: Number(port),
    start_tls: encryption === "start_tls",
    ldaps: encryption === "ldaps",
    insecure_skip_verify: inputs.insecure_skip_verify.checked,
  };
}

/** @param {Record<string, any>} settings */
function fill(settings) {
  for (const [name, value] of Object.entries(settings)) {
    if (inputs[name]) inputs[name][typeof value === "boolean" ? "checked" : "value"] = value;
  }
  inputs.encryption.value = ["ldaps", "start_tls"].find((mode) => settings[mode]) ?? "none";
}

const changes = () => (shown ? edits(shown, formSettings()) : formSettings());

/** Keeps what the user has typed and not saved. */
export async function loadDirectory() {
  const settings = await read(path, 404);
  const typed = shown ? changes() : {};
  inputs.service_account_password.required = !settings;
  inputs.service_account_password.placeholder = settings ? "unchanged" : "";
  byID("remove-directory").hidden = !settings;
  shown = null;
  if (!settings) return;
  form.reset();
  // A name that is the server's own follows the server.
  fill({ ...settings, tls_cert_issued_to: settings.tls_cert_issued_to === settings.server ? "" : settings.tls_cert_issued_to });
  shown = formSettings();
  fill({ ...shown, ...typed });
}

form.addEventListener("reset", () => (shown = null));

onSubmit(form, async () => {
  if (shown) {
    await call("PATCH", path, asPatch(changes()));
  } else if (await read(path, 404)) {
    throw new Failure(0, "Someone has saved directory settings meanwhile, so yours were not.");
  } else {
    await call("PUT", path, changes());
  }
  form.reset();
  await reloadAfterChange();
  return "Saved the directory settings.";
});

onClick(byID("test-directory"), async () => {
  await call("POST", `${path}test/`, shown ? asPatch(changes()) : changes());
  return "These settings work: the service account logs in, and finds the base DN.";
});

onClick(byID("remove-directory"), async () => {
  if (!confirm("Remove the directory settings? Directory users can then no longer log in.")) return "";
  await call("DELETE", path);
  form.reset();
  await reloadAfterChange();
  return "Removed the directory settings.";
});

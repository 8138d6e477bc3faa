const byID = (id) => document.getElementById(id);
const { login: loginForm, user: userForm, grant: grantForm, directory: directoryForm, password: passwordForm } = document.forms;
const userPath = (name) => `local_users/${encodeURIComponent(name)}/`;
const isLocal = (name) => /^[\w.@-]+$/.test(name);

class Refusal extends Error {
  constructor(status, text) {
    super(text);
    this.status = status;
  }
}

async function call(method, path, body) {
  const token = sessionStorage.getItem("token");
  let reply;
  try {
    reply = await fetch(`api/v1/auth_proxy/${path}`, {
      method,
      headers: token ? { "X-Auth-Token": token } : {},
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(30_000),
    });
  } catch {
    throw new Error("The proxy did not answer. Check that it is running, then try again.");
  }
  const answer = await reply.json().catch(() => null);
  if (reply.ok) return answer;
  if (token && (reply.status === 401 || answer?.error === "Bad token")) {
    logOut();
    throw new Error("Your session has ended. Log in again.");
  }
  throw new Refusal(reply.status, answer?.error ?? `The proxy answered ${reply.status} ${reply.statusText}.`);
}

// read gives null for the one refusal that its caller expects.
async function read(path, expectedStatus) {
  try {
    return await call("GET", path);
  } catch (error) {
    if (error.status === expectedStatus) return null;
    throw error;
  }
}

function currentUser() {
  const payload = sessionStorage.getItem("token").split(".")[1].replaceAll("-", "+").replaceAll("_", "/");
  const bytes = Uint8Array.from(atob(payload), (c) => c.charCodeAt(0));
  return JSON.parse(new TextDecoder().decode(bytes)).username;
}

function say(text = "", failure = false) {
  byID("message").textContent = text;
  byID("message").classList.toggle("failure", failure);
}

// perform shows what an action returns or throws. It runs one at a time, so
// that a double click does not grant twice.
async function perform(action) {
  if (document.body.ariaBusy === "true") return;
  document.body.ariaBusy = "true";
  say();
  try {
    say(await action());
  } catch (error) {
    say(error.message, true);
  } finally {
    document.body.ariaBusy = "false";
  }
}

function onSubmit(form, action) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const fields = Object.fromEntries(new FormData(form));
    for (const input of form.querySelectorAll("input:not([type=password])")) {
      fields[input.name] &&= input.value.trim();
    }
    perform(() => action(fields));
  });
}

function showOnly(...ids) {
  for (const id of ["welcome", "session", "administration", "access", "account"]) {
    byID(id).hidden = !ids.includes(id);
  }
}

function row(texts, actions) {
  const tr = document.createElement("tr");
  for (const text of texts) tr.insertCell().textContent = text;
  const cell = tr.insertCell();
  for (const [label, action] of Object.entries(actions)) {
    const button = cell.appendChild(document.createElement("button"));
    button.textContent = label;
    button.ariaLabel = `${label} ${texts[0]}`;
    button.addEventListener("click", () => perform(action));
  }
  return tr;
}

// Sessions

function logOut() {
  sessionStorage.removeItem("token");
  for (const form of document.forms) form.reset();
  for (const id of ["users", "grants", "who"]) byID(id).replaceChildren();
  showOnly("welcome");
  loginForm.elements.username.focus();
}

// enter asks the proxy what the user may do, since the token's role can be stale.
async function enter() {
  const name = currentUser();
  byID("who").textContent = name;
  showOnly("session");
  const admin = await loadAccounts();
  if (admin) await loadDirectory();
  showOnly("session", admin ? "administration" : "access", isLocal(name) && "account");
}

async function logIn(credentials) {
  sessionStorage.removeItem("token");
  try {
    sessionStorage.setItem("token", (await call("POST", "login/", credentials)).token);
  } catch (error) {
    showOnly("welcome");
    throw error;
  }
}

// A new password ends the user's sessions, this one included.
async function updateUser(username, changes) {
  await call("PATCH", userPath(username), changes);
  if (changes.password && username === currentUser()) await logIn({ username, password: changes.password });
}

onSubmit(loginForm, async (credentials) => {
  loginForm.elements.password.value = "";
  await logIn(credentials);
  await enter();
});

onSubmit(passwordForm, async ({ password, again }) => {
  if (password !== again) throw new Error("The two passwords differ.");
  if (!password.trim()) throw new Error("A password needs more than spaces.");
  await updateUser(currentUser(), { password });
  passwordForm.reset();
  return "Changed your password.";
});

byID("logout").addEventListener("click", () => perform(logOut));

// Users and grants

// loadAccounts reports whether the user may see them.
async function loadAccounts() {
  const users = await read("local_users/", 403);
  if (!users) {
    showOnly("session", "access", isLocal(currentUser()) && "account");
    return false;
  }
  users.sort((a, b) => a.username.localeCompare(b.username));
  // An ops record without a tenant gives no access: it only mirrors the tenant grants.
  const grants = (await call("GET", "authorizations/")).filter((grant) => grant.Role === "admin" || grant.TenantName);
  grants.sort((a, b) => a.PrincipalName.localeCompare(b.PrincipalName) || a.TenantName.localeCompare(b.TenantName));
  byID("users").replaceChildren(...users.map(userRow));
  byID("grants").replaceChildren(...grants.map(grantRow));
  return true;
}

function userRow(user) {
  const name = user.username;
  const actions = {
    Edit: () => editUser(user),
    async [user.disable ? "Enable" : "Disable"]() {
      await updateUser(name, { disable: !user.disable });
      await loadAccounts();
      return `${user.disable ? "Enabled" : "Disabled"} ${name}.`;
    },
  };
  if (name !== "admin" && name !== "ops") {
    actions.Delete = async () => {
      if (!confirm(`Delete ${name}, with every grant?`)) return "";
      await call("DELETE", userPath(name));
      await loadAccounts();
      return `Deleted ${name}.`;
    };
  }
  return row([name, `${user.first_name} ${user.last_name}`.trim(), user.disable ? "disabled" : "enabled"], actions);
}

function setEditing(editing) {
  const { username, password } = userForm.elements;
  username.readOnly = editing;
  password.required = !editing;
  password.placeholder = editing ? "unchanged" : "";
  byID("save-user").textContent = editing ? "Save user" : "Add user";
}

function editUser(user) {
  userForm.reset();
  setEditing(true);
  for (const name of ["username", "first_name", "last_name"]) userForm.elements[name].value = user[name];
  userForm.elements.first_name.focus();
}

userForm.addEventListener("reset", () => setEditing(false));

onSubmit(userForm, async (user) => {
  const editing = userForm.elements.username.readOnly;
  await (editing ? updateUser(user.username, user) : call("POST", "local_users/", user));
  userForm.reset();
  await loadAccounts();
  return `${editing ? "Saved" : "Added"} ${user.username}.`;
});

function grantRow(grant) {
  const access = grant.TenantName ? `tenant ${grant.TenantName}` : "administrator";
  const Revoke = async () => {
    if (!confirm(`Revoke "${access}" from ${grant.PrincipalName}?`)) return "";
    await call("DELETE", `authorizations/${encodeURIComponent(grant.AuthzUUID)}/`);
    await loadAccounts();
    return `Revoked a grant of ${grant.PrincipalName}.`;
  };
  const builtIn = grant.Local && grant.PrincipalName === "admin";
  return row([grant.PrincipalName, grant.Local ? "local user" : "directory group", access], builtIn ? {} : { Revoke });
}

const { role, tenantName } = grantForm.elements;
role.addEventListener("change", () => (tenantName.disabled = role.value === "admin"));
grantForm.addEventListener("reset", () => (tenantName.disabled = false));

onSubmit(grantForm, async ({ kind, ...grant }) => {
  await call("POST", "authorizations/", { ...grant, local: kind === "local" });
  grantForm.reset();
  await loadAccounts();
  return `Granted access to ${grant.principalName}.`;
});

// The directory

async function loadDirectory() {
  const settings = await read("ldap_configuration/", 404);
  const inputs = directoryForm.elements;
  directoryForm.reset();
  inputs.service_account_password.required = !settings;
  inputs.service_account_password.placeholder = settings ? "unchanged" : "";
  byID("remove-directory").hidden = !settings;
  if (!settings) return;
  for (const [name, value] of Object.entries(settings)) {
    if (inputs[name]) inputs[name][typeof value === "boolean" ? "checked" : "value"] = value;
  }
  inputs.encryption.value = ["ldaps", "start_tls"].find((mode) => settings[mode]) ?? "none";
}

// Only PATCH keeps the stored password, and only PUT clears a field.
onSubmit(directoryForm, async ({ encryption, ...fields }) => {
  await call(fields.service_account_password ? "PUT" : "PATCH", "ldap_configuration/", {
    ...fields,
    port: Number(fields.port),
    start_tls: encryption === "start_tls",
    ldaps: encryption === "ldaps",
    ca_certificate: encryption === "none" ? "" : fields.ca_certificate,
    insecure_skip_verify: Boolean(fields.insecure_skip_verify),
  });
  await loadDirectory();
  return "Saved the directory settings.";
});

byID("remove-directory").addEventListener("click", () => perform(async () => {
  if (!confirm("Remove the directory settings? Directory users can then no longer log in.")) return "";
  await call("DELETE", "ldap_configuration/");
  await loadDirectory();
  return "Removed the directory settings.";
}));

perform(sessionStorage.getItem("token") ? enter : logOut);

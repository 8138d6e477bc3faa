// Logins, local users and grants.

import { asPatch, byID, edits, onClick, onSubmit, reloadAfterChange, start } from "./actions.js";
import { call, currentUser, read } from "./api.js";
import { loadDirectory } from "./directory.js";

const { login: loginForm, user: userForm, grant: grantForm, password: passwordForm } = document.forms;
const userPath = (name) => `local_users/${encodeURIComponent(name)}/`;
const isLocal = (name) => /^[\w.@-]+$/.test(name);

function showOnly(...ids) {
  for (const id of ["welcome", "session", "administration", "access", "account"]) {
    byID(id).hidden = !ids.includes(id);
  }
}

// row gives each button an ID by its place, so that the focus finds it again after a reload.
function row(key, texts, actions) {
  const tr = document.createElement("tr");
  for (const text of texts) tr.insertCell().textContent = text;
  const cell = tr.insertCell();
  for (const [label, action] of Object.entries(actions)) {
    const button = cell.appendChild(document.createElement("button"));
    button.textContent = label;
    button.ariaLabel = `${label} ${texts[0]}`;
    button.id = `${key}:${cell.children.length}`;
    onClick(button, action);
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
  if (!sessionStorage.getItem("token")) return byID("welcome").hidden ? logOut() : undefined;
  const name = currentUser();
  byID("who").textContent = name;
  byID("session").hidden = false;
  byID("welcome").hidden = true;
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
  await call("PATCH", userPath(username), asPatch(changes));
  if (changes.password && username === currentUser()) await logIn({ username, password: changes.password });
}

onSubmit(loginForm, async (credentials) => {
  loginForm.elements.password.value = "";
  await logIn(credentials);
  await reloadAfterChange();
});

onSubmit(passwordForm, async ({ password, again }) => {
  if (password !== again) throw new Error("The two passwords differ.");
  if (!password.trim()) throw new Error("A password needs more than spaces.");
  await updateUser(currentUser(), { password });
  passwordForm.reset();
  return "Changed your password.";
});

onClick(byID("logout"), logOut);
addEventListener("session-ended", logOut);

// Users and grants

// loadAccounts reports whether the user may see them.
async function loadAccounts() {
  const users = await read("local_users/", 403);
  if (!users) return false;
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
      await reloadAfterChange();
      return `${user.disable ? "Enabled" : "Disabled"} ${name}.`;
    },
  };
  if (name !== "admin" && name !== "ops") {
    actions.Delete = async () => {
      if (!confirm(`Delete ${name}, with every grant?`)) return "";
      await call("DELETE", userPath(name));
      await reloadAfterChange();
      return `Deleted ${name}.`;
    };
  }
  return row(`user:${name}`, [name, `${user.first_name} ${user.last_name}`.trim(), user.disable ? "disabled" : "enabled"], actions);
}

// edited is the user as the form first showed it, or null while the form adds one.
let edited = null;

function setEditing(user) {
  const editing = Boolean((edited = user));
  const { username, password } = userForm.elements;
  username.readOnly = editing;
  password.required = !editing;
  password.placeholder = editing ? "unchanged" : "";
  byID("save-user").textContent = editing ? "Save user" : "Add user";
}

function editUser(user) {
  userForm.reset();
  setEditing(user);
  for (const name of ["username", "first_name", "last_name"]) userForm.elements[name].value = user[name];
  userForm.elements.first_name.focus();
}

userForm.addEventListener("reset", () => setEditing(null));

onSubmit(userForm, async (user) => {
  const editing = edited;
  await (editing ? updateUser(user.username, edits(editing, user)) : call("POST", "local_users/", user));
  userForm.reset();
  await reloadAfterChange();
  return `${editing ? "Saved" : "Added"} ${user.username}.`;
});

function grantRow(grant) {
  const access = grant.TenantName ? `tenant ${grant.TenantName}` : "administrator";
  const Revoke = async () => {
    if (!confirm(`Revoke "${access}" from ${grant.PrincipalName}?`)) return "";
    await call("DELETE", `authorizations/${encodeURIComponent(grant.AuthzUUID)}/`);
    await reloadAfterChange();
    return `Revoked a grant of ${grant.PrincipalName}.`;
  };
  const builtIn = grant.Local && grant.PrincipalName === "admin";
  return row(`grant:${grant.AuthzUUID}`, [grant.PrincipalName, grant.Local ? "local user" : "directory group", access], builtIn ? {} : { Revoke });
}

const { role, tenantName } = grantForm.elements;
role.addEventListener("change", () => (tenantName.disabled = role.value === "admin"));
grantForm.addEventListener("reset", () => (tenantName.disabled = false));

onSubmit(grantForm, async ({ kind, ...grant }) => {
  await call("POST", "authorizations/", { ...grant, local: kind === "local" });
  grantForm.reset();
  await reloadAfterChange();
  return `Granted access to ${grant.principalName}.`;
});

start(enter);

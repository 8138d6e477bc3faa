// Runs what the user asks for in order, says how each went, and keeps the keyboard's place.

/** @typedef {() => Promise<string | void> | string | void} Action returns what to say */

/** @type {(id: string) => HTMLElement} */
export const byID = (id) => document.getElementById(id);

/** The forms and buttons whose actions have not finished. */
const pending = new Set();
let queue = Promise.resolve();

/** @type {() => Promise<void>} */
let reload;

/** @param {() => Promise<void>} load shows the true state, at the start and whenever that is in doubt */
export function start(load) {
  reload = load;
  onClick(byID("retry"), reloadOrOfferRetry);
  perform(document.body, reloadOrOfferRetry);
}

async function reloadOrOfferRetry() {
  byID("outdated").hidden = true;
  try {
    await reload();
  } catch (error) {
    byID("outdated").hidden = !error.outdates;
    throw error;
  }
}

/** A change that was made is not called a failure because the page cannot show it yet. */
export const reloadAfterChange = () => reloadOrOfferRetry().catch((error) => error.outdates || say(error.message, "failure"));

/**
 * Ignores only a second request from the same source, so that a double click acts once.
 * @type {(source: HTMLElement, action: Action) => void}
 */
function perform(source, action) {
  if (pending.has(source)) return;
  if (pending.size === 0) byID("message").replaceChildren();
  pending.add(source);
  source.ariaBusy = document.body.ariaBusy = "true";
  queue = queue.then(async () => {
    const focused = document.activeElement;
    const section = focused.closest("section");
    try {
      say(await action());
    } catch (error) {
      say(error.message, "failure");
      if (error.outdates && action !== reloadOrOfferRetry) await reloadOrOfferRetry().catch(() => {});
    }
    restoreFocus(focused.id, section);
    pending.delete(source);
    source.ariaBusy = "false";
    document.body.ariaBusy = String(pending.size > 0);
  });
}

/** @type {(text: string | void, className?: string) => void} */
function say(text, className = "") {
  if (text) byID("message").append(Object.assign(document.createElement("p"), { textContent: text, className }));
}

/**
 * If the focused control has gone, its successor or the nearest heading takes over.
 * @type {(id: string, section: HTMLElement | null) => void}
 */
function restoreFocus(id, section) {
  if (document.activeElement !== document.body && document.activeElement.checkVisibility()) return;
  [byID(id), section?.querySelector("h2"), ...document.querySelectorAll("#retry, h2")].find((element) => element?.checkVisibility())?.focus();
}

/** @type {(button: HTMLElement, action: Action) => void} */
export const onClick = (button, action) => button.addEventListener("click", () => perform(button, action));

/** @type {(form: HTMLFormElement, action: (fields: Record<string, string>) => ReturnType<Action>) => void} */
export function onSubmit(form, action) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const fields = fieldsOf(form);
    perform(form, () => action(fields));
  });
}

/** @type {(form: HTMLFormElement) => Record<string, string>} */
export function fieldsOf(form) {
  const trimmed = ([name, value]) => [name, form.elements[name].type === "password" ? value : value.trim()];
  return Object.fromEntries([...new FormData(form)].map(trimmed));
}

/**
 * Returns only what the user has changed, so that a save undoes nobody else's work.
 * @type {(shown: Record<string, any>, now: Record<string, any>) => Record<string, any>}
 */
export const edits = (shown, now) => Object.fromEntries(Object.entries(now).filter(([name, value]) => value !== (shown[name] ?? "")));

/**
 * A PATCH keeps a field that is empty, unless it is named in "clear".
 * @type {(changes: Record<string, any>) => object}
 */
export const asPatch = (changes) => ({ ...changes, clear: Object.keys(changes).filter((name) => changes[name] === "") });

// Keeps the page live, and answers its buttons.

import { update } from "./dom.js";
import { fetchStatus } from "./status.js";
import { title, view } from "./view.js";

const pollMilliseconds = 1000;
// A member answers well within this time, even while it waits for one that does not.
const lateMilliseconds = 1000;
const copiedMilliseconds = 2000;

/** @type {import("./view.js").Knowledge} */
const known = { problem: "", staleSeconds: 0, unfolded: new Set(), copied: "" };
const page = document.getElementById("page");
let answeredAt = 0;

function draw() {
  known.staleSeconds = (performance.now() - answeredAt) / 1000;
  document.title = title(known);
  update(page, view(known));
}

async function poll() {
  const late = setTimeout(() => {
    known.problem ||= "Its answer is late.";
    draw();
  }, lateMilliseconds);
  try {
    known.status = await fetchStatus();
    known.problem = "";
    answeredAt = performance.now();
  } catch (error) {
    known.problem = error.message;
  }
  clearTimeout(late);
  setTimeout(poll, pollMilliseconds);
  draw();
}

/** @param {HTMLButtonElement} button */
function copy(button) {
  // navigator.clipboard is missing over plain HTTP, which is all that this port speaks.
  getSelection().selectAllChildren(button.previousElementSibling);
  if (!document.execCommand("copy")) return;
  known.copied = button.dataset.copy;
  setTimeout(() => (known.copied = ""), copiedMilliseconds);
}

page.addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLButtonElement)) return;
  if (target.dataset.copy) copy(target);
  else if (!known.unfolded.delete(target.dataset.fold)) known.unfolded.add(target.dataset.fold);
  draw();
});

poll();

// Turns the commands that advice names into ones that run as pasted.

/** @import { Status } from "./status.js" */

// Any other lacks something that only the reader knows, such as a file.
const whole = /^autoetcd (status( --watch)?|recover( --allow-empty)?|resume|usage|set-aside|member remove \S+)$/;
const wholeElsewhere = /^kubectl -n \S+ describe pod /;

/**
 * Returns the command for a shell on the member's host, or "" if the text is not a whole one.
 * @type {(text: string, status: Status) => string}
 */
export function runnable(text, { address, admin_flags: flags = [] }) {
  const words = text.split(" ");
  if (whole.test(text)) words.push("--member", address, ...flags);
  else if (!wholeElsewhere.test(text)) return "";
  return words.map(quote).join(" ");
}

/** @type {(word: string) => string} */
const quote = (word) => (/^[\w./:=-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

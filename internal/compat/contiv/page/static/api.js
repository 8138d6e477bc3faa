// Calls the proxy's API, and puts its failures in plain words.

export class Failure extends Error {
  /**
   * @param {number} status zero if there was no answer
   * @param {string} text
   */
  constructor(status, text) {
    super(text);
    this.status = status;
  }

  /** Whether what the page shows may no longer be true. */
  get outdates() {
    return this.status === 0 || this.status === 404 || this.status >= 500;
  }
}

/** @type {(method: string, path: string, body?: object) => Promise<any>} */
export async function call(method, path, body) {
  const token = sessionStorage.getItem("token");
  const reply = await fetch(`api/v1/auth_proxy/${path}`, {
    method,
    headers: token ? { "X-Auth-Token": token } : {},
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(30_000),
  }).catch(() => null);
  const answer = await reply?.json().catch(() => null);
  if (reply?.ok) return answer;
  if (reply?.status === 404) throw new Failure(404, "That is no longer there: someone has removed it.");
  if (token && (reply?.status === 401 || answer?.error === "Bad token")) {
    dispatchEvent(new Event("session-ended"));
    throw new Failure(401, "Your session has ended. Log in again.");
  }
  if (answer?.error) throw new Failure(reply.status, sentence(answer.error));
  const writes = method !== "GET" && token;
  throw new Failure(0, `The proxy did not answer${writes ? ", so it is unknown whether the change was made" : ""}.`);
}

/** @type {(text: string) => string} */
const sentence = (text) => text.replace(/^the /, "The ").replace(/\.?$/, ".");

/**
 * Gives null for the one refusal that its caller expects.
 * @type {(path: string, expectedStatus: number) => Promise<any>}
 */
export async function read(path, expectedStatus) {
  try {
    return await call("GET", path);
  } catch (error) {
    if (error.status === expectedStatus) return null;
    throw error;
  }
}

/** @returns {string} */
export function currentUser() {
  const payload = sessionStorage.getItem("token").split(".")[1].replaceAll("-", "+").replaceAll("_", "/");
  const bytes = Uint8Array.from(atob(payload), (c) => c.charCodeAt(0));
  return JSON.parse(new TextDecoder().decode(bytes)).username;
}

// The document at /status, as status.go defines it, and how to get it.

/**
 * @typedef {object} Status
 * @property {number} version
 * @property {string} cluster
 * @property {string} cluster_id
 * @property {string} lineage
 * @property {number} generation
 * @property {string} [request_id]
 * @property {string} [may_have_lost]
 * @property {string} name
 * @property {string} address
 * @property {string} state
 * @property {string} reason
 * @property {string} next
 * @property {number} can_lose
 * @property {string[]} warnings
 * @property {{revision: number, age_seconds: number, problem?: string, encrypted?: boolean | null} | null} backup
 * @property {Member[]} members
 * @property {{path: string, reason: string, time: string, bytes: number}[]} set_aside
 * @property {Decision[]} decisions
 * @property {{name: string, expires: string, renews: boolean}[]} certificates
 * @property {string} time
 * @property {string} [paused_until]
 * @property {string[]} [held_back]
 * @property {string} [leader_zone]
 * @property {string[]} [admin_flags]
 */

/**
 * @typedef {object} Member
 * @property {string} name
 * @property {string} address
 * @property {string} id
 * @property {"leader" | "voter" | "learner" | "spare"} role
 * @property {boolean} healthy
 * @property {string} note
 * @property {number} db_bytes
 * @property {number} db_in_use_bytes
 * @property {number} quota_bytes
 * @property {string} version
 * @property {number} revision
 * @property {number | null} lag
 * @property {string} [zone]
 * @property {string} [status_url]
 */

/** @typedef {{address: string, time: string, action: string, reason: string, error: string}} Decision */

/** @typedef {"good" | "warn" | "bad" | "idle"} Tone */

const version = 1;
const timeoutSeconds = 5;

/**
 * Throws an error whose message is for the reader.
 * @returns {Promise<Status>}
 */
export async function fetchStatus() {
  const signal = AbortSignal.timeout(timeoutSeconds * 1000);
  const reply = await fetch("status", { signal }).catch(() => null);
  const status = await reply?.json().catch(() => null);
  if (signal.aborted) throw new Error(`It gave no answer in ${timeoutSeconds} seconds.`);
  if (!reply) throw new Error("The connection failed: the member is down, or the way to it is.");
  if (!reply.ok) throw new Error(`The answer was HTTP ${reply.status}.`);
  if (status?.version !== version) throw new Error("Its answer is not a status that this page can read. Reload the page.");
  return status;
}

/** @type {(status: Status) => Tone} */
export function statusTone({ state, backup, paused_until: paused }) {
  if (state === "healthy" && !backup?.problem && !paused) return "good";
  return ["no-quorum", "conflict", "damaged"].includes(state) ? "bad" : "warn";
}

/** @type {(member: Member) => Tone} */
export function memberTone(member) {
  if (member.role === "spare") return "idle";
  if (member.healthy) return "good";
  // Only a host that answers has a version.
  return member.version ? "warn" : "bad";
}

/**
 * Measures by the member's clock, as the browser's may be wrong.
 * @type {(status: Status, time: string) => number}
 */
export const secondsSince = (status, time) => (Date.parse(status.time) - Date.parse(time)) / 1000;

// What the page shows, as a function of what it knows.

import { runnable } from "./commands.js";
import { html, svg } from "./dom.js";
import { ago, bytes, capitalize, count, duration, number, stamp } from "./format.js";
import { badge, ring } from "./ring.js";
import { memberTone, secondsSince, statusTone } from "./status.js";

/** @import { Child } from "./dom.js" */
/** @import { Decision, Member, Status } from "./status.js" */

/**
 * @typedef {object} Knowledge
 * @property {Status} [status] the last answer
 * @property {string} problem why the latest request failed; empty if it did not
 * @property {number} staleSeconds the seconds since the last answer
 * @property {Set<string>} unfolded the lists that are shown in full
 * @property {string} copied the command that was just copied
 */

const shownDecisions = 6;
const shownSpares = 3;
const fullShare = 0.8;
const expiresSoon = 30 * 86400;

/** @param {Knowledge} known */
export function title({ status, problem }) {
  return [problem ? "No answer" : stateName(status), status?.cluster, "autoetcd"].filter(Boolean).join(" · ");
}

/** @param {Knowledge} known */
export function view(known) {
  const { status, problem, unfolded } = known;
  return html("div", {},
    masthead(known),
    problem && staleNotice(known),
    status && html("main", { class: problem ? "stale" : "" },
      verdict(known),
      status.warnings.length > 0 && card("warnings", "Warnings",
        html("ul", {}, status.warnings.map((text) => html("li", { "data-key": text }, prose(text, known))))),
      status.members.length > 0 && members(status, unfolded),
      html("div", { class: "columns" },
        decisions(status, unfolded),
        html("div", { class: "stack" }, setAside(status), !status.backup && backupOff(), certificates(status)),
      ),
    ),
    status && footer(status),
  );
}

/** @param {Knowledge} known */
function masthead({ status, problem, staleSeconds }) {
  return html("header", {},
    html("span", { class: "brand" }, html("img", { src: "static/icon.svg", alt: "" }), "autoetcd"),
    status && html("span", { id: "source" }, "cluster ", html("b", {}, status.cluster), ", as seen by ", html("b", {}, status.name || status.address)),
    status && html("span", { id: "pulse", class: `dot ${problem ? "bad" : "good"}` }, problem ? `Stale for ${duration(staleSeconds)}` : "Live"),
  );
}

/** @param {Knowledge} known */
function staleNotice({ status, problem }) {
  const others = status?.members.filter((m) => m.address !== status.address && /^https?:\/\//.test(m.status_url)) ?? [];
  return html("div", { id: "stale", class: "card bad", role: "alert" },
    html("strong", {}, "This member does not answer"),
    html("p", {}, problem, status && ` What follows was true at ${stamp(status.time)}.`, " The page keeps trying."),
    others.length > 0 && html("p", { class: "others" }, "Ask another: ", others.map((m) => html("a", { href: m.status_url }, m.name || m.address))),
  );
}

/** @param {Knowledge} known */
function verdict(known) {
  const { status, problem } = known;
  const tone = statusTone(status);
  const latest = status.decisions.at(-1);
  const next = status.next || (status.state === "healthy" && nextWhileHealthy(status));
  return html("section", { id: "verdict", class: `card ${tone}` },
    html("div", {},
      html("div", { class: "headline", role: "status" },
        svg("svg", { viewBox: "-19 -19 38 38", "aria-hidden": "true" }, badge(tone)),
        html("div", {},
          html("h1", {}, problem ? `Last seen: ${stateName(status).toLowerCase()}` : stateName(status)),
          html("p", { id: "margin" }, margin(status))),
      ),
      html("dl", {},
        fact("reason", "Why", prose(status.reason, known)),
        status.backup && fact("backup", "Backup", backup(status.backup)),
        status.paused_until && fact("pause", "Paused", pause(known)),
        latest && fact("latest", "Last step", latest.action, latest.error && " (failed)", " ", aside(age(status, latest.time))),
        next && fact("next", "Next", prose(next, known)),
      ),
    ),
    ring(status.members),
  );
}

/** @param {Status} status */
function nextWhileHealthy({ backup, warnings }) {
  if (backup?.problem) return "mend the backup";
  return warnings.length > 0 ? "read the warnings below" : "nothing to do";
}

/** @param {Status} status */
function stateName({ state, backup, paused_until: paused }) {
  return [capitalize(state.replace("-", " ")), backup?.problem && "backup failing", paused && "paused"].filter(Boolean).join(", ");
}

/** @param {Knowledge} known */
function pause(known) {
  const { status } = known;
  return [
    `for another ${duration(Math.max(0, -secondsSince(status, status.paused_until)))}, or until `, command("autoetcd resume", known),
    status.held_back?.map((step) => detail(`Held back: ${step}`)),
  ];
}

/** @param {Status} status */
function margin({ state, can_lose: canLose }) {
  if (canLose > 0) return `Can lose ${count(canLose, "more member")}`;
  if (state === "healthy" || state === "degraded") return "Cannot lose any member";
  return state === "no-quorum" ? "No writes can be made through this member" : "";
}

/** @type {(id: string, term: string, ...value: Child[]) => Element} */
const fact = (id, term, ...value) => html("div", { id }, html("dt", {}, term), html("dd", {}, value));

/**
 * Advice has its commands between backticks.
 * @type {(text: string, known: Knowledge) => Child}
 */
const prose = (text, known) => text.split(/`([^`]+)`/).map((part, i) => (i % 2 ? command(part, known) : part));

/** @type {(named: string, known: Knowledge) => Element} */
function command(named, { status, copied }) {
  const text = runnable(named, status);
  if (!text) return html("code", {}, named);
  const label = text === copied ? "Copied" : "Copy";
  return html("span", { class: "command", "data-key": text },
    html("code", {}, text),
    html("button", { "data-copy": text, "aria-label": `${label} ${text}`, "data-label": label }));
}

/** @type {(status: Status, unfolded: Set<string>) => Element} */
function members(status, unfolded) {
  const inRaft = status.members.filter((m) => m.role !== "spare");
  const [shown, button] = fold("members", status.members, inRaft.length + shownSpares, unfolded);
  const rows = shown.map((member) => [member, Object.entries(memberCells(member, status))]);
  return card("members", "Members",
    html("table", {},
      html("thead", {}, html("tr", {}, ["Member", ...rows[0][1].map(([heading]) => heading)].map((heading) => html("th", { scope: "col" }, heading)))),
      html("tbody", {}, rows.map(([member, cells]) => html("tr", { "data-key": member.address },
        html("th", { scope: "row" }, html("b", {}, member.name || "unnamed"), detail(member.address)),
        cells.map(([heading, content]) => html("td", { "data-label": heading }, content || aside("–"))))))),
    button);
}

/** @type {(member: Member, status: Status) => Record<string, Child>} */
function memberCells(member, status) {
  const zone = member.zone && [member.zone, member.zone === status.leader_zone && detail("preferred for the leader")];
  return {
    ...(status.members.some((m) => m.zone) && { Zone: zone }),
    Role: [member.role, member.id && detail(member.id)],
    Health: html("span", { class: `dot ${memberTone(member)}` }, member.note || (member.healthy ? "healthy" : "unhealthy")),
    Lag: member.lag !== null && [member.lag ? count(member.lag, "entry", "entries") : "none", member.revision > 0 && detail(`revision ${number(member.revision)}`)],
    Version: member.version,
    Size: member.quota_bytes > 0 && size(member),
  };
}

/** @param {Member} member */
function size({ db_bytes: total, db_in_use_bytes: inUse, quota_bytes: quota }) {
  return [
    `${bytes(total)} of ${bytes(quota)}`,
    html("progress", { class: total >= fullShare * quota ? "warn" : "good", max: quota, value: total, "aria-label": "Share of the quota" }),
    detail(`${bytes(inUse)} in use`),
  ];
}

/** @type {(status: Status, unfolded: Set<string>) => Element} */
function decisions(status, unfolded) {
  const [shown, button] = fold("decisions", status.decisions.toReversed(), shownDecisions, unfolded);
  return card("decisions", "Decisions", shown.length > 0 ? html("ol", {}, shown.map((d) => decision(status, d))) : aside("None yet."), button);
}

/** @type {(status: Status, decision: Decision) => Element} */
function decision(status, { address, time, action, reason, error }) {
  return html("li", { class: error ? "bad" : "idle", "data-key": `${time} ${address}` },
    age(status, time),
    html("div", {},
      html("p", {}, html("b", {}, action), " ", address && aside(`by ${address}`)),
      html("p", {}, reason),
      error && html("p", { class: "toned" }, `failed: ${error}`)));
}

/** @param {Status} status */
function setAside(status) {
  return status.set_aside.length > 0 && card("set-aside", "Data set aside", html("ul", {}, status.set_aside.map((copy) =>
    html("li", { "data-key": copy.path }, html("code", {}, copy.path), html("p", {}, copy.reason), detail(`${bytes(copy.bytes)}, `, age(status, copy.time))))));
}

/** @type {() => Element} */
const backupOff = () => card("backup", "Backup", aside("Off. ", html("code", {}, "--backup"), " turns it on."));

/** @param {NonNullable<Status["backup"]>} backup */
function backup({ revision, age_seconds: seconds, encrypted, problem }) {
  const encryption = typeof encrypted === "boolean" ? `, ${encrypted ? "" : "not "}encrypted` : "";
  const state = revision === 0 ? "none yet" : [seconds < 1 ? "up to date" : `${duration(seconds)} old`, aside(`, to revision ${number(revision)}${encryption}`)];
  return [state, problem && html("p", { class: "toned bad" }, problem)];
}

/** @param {Status} status */
function certificates(status) {
  const items = status.certificates.map(({ name, expires, renews }) => {
    const left = -secondsSince(status, expires);
    const [tone, text] = left <= 0 ? ["bad", `expired ${ago(-left)}`] : [left < expiresSoon && !renews ? "warn" : "idle", `expires in ${duration(left)}`];
    return html("li", { "data-key": name },
      html("b", {}, name),
      detail(html("time", { class: `toned ${tone}`, datetime: expires, title: stamp(expires) }, text), renews && ", renews itself"));
  });
  return card("certificates", "Certificates", items.length > 0 ? html("ul", {}, items) : aside("None on this host."));
}

/** @param {Status} status */
function footer(status) {
  const facts = {
    Address: status.address, Generation: status.generation, Request: status.request_id, "Cluster ID": status.cluster_id,
    Lineage: status.lineage, Clock: stamp(status.time), "Note:": status.may_have_lost,
  };
  return html("footer", {},
    Object.entries(facts).map(([name, value]) => value && html("span", { "data-key": name }, `${name} ${value}`)),
    html("nav", {}, html("a", { href: "status" }, "JSON"), html("a", { href: "metrics" }, "Metrics")));
}

/**
 * Returns the items to show and, if the list is long, the button that shows more or fewer.
 * @type {<T>(list: string, items: T[], limit: number, unfolded: Set<string>) => [T[], Child]}
 */
function fold(list, items, limit, unfolded) {
  const open = unfolded.has(list);
  return [
    open ? items : items.slice(0, limit),
    items.length > limit && html("button", { "data-fold": list, "aria-expanded": String(open) }, open ? "Show fewer" : `Show all ${items.length}`),
  ];
}

/** @type {(id: string, heading: string, ...content: Child[]) => Element} */
const card = (id, heading, ...content) => html("section", { id, class: "card" }, html("h2", {}, heading), content);

/** @type {(status: Status, time: string) => Element} */
const age = (status, time) => html("time", { datetime: time, title: stamp(time) }, ago(secondsSince(status, time)));

/** @type {(...content: Child[]) => Element} */
const aside = (...content) => html("span", { class: "aside" }, content);

/** @type {(...content: Child[]) => Element} */
const detail = (...content) => html("small", {}, content);

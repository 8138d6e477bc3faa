// The picture of the members: a ring with an arc for each, and the count of voters inside.

import { svg } from "./dom.js";
import { count } from "./format.js";
import { memberTone } from "./status.js";

/** @import { Member, Tone } from "./status.js" */

const radius = 80;
const labelRadius = radius + 27;
const longestLabel = 12;

const crown = "M-8 6-9-5-4 0 0-8 4 0 9-5 8 6Z";
const marks = { good: "M-7 0-2 5 7-5", warn: "M0-7V1M0 7V7.1", bad: "M-5-5 5 5M5-5-5 5" };

/**
 * A disc whose mark tells the tone to those who cannot see its colour.
 * @param {Tone} tone
 */
export function badge(tone, mark = marks[tone]) {
  return svg("g", { class: `badge ${tone}` }, svg("circle", { r: 17 }), svg("path", { d: mark }));
}

/** @param {Member[]} members */
export function ring(members) {
  const inRaft = members.filter((m) => m.role !== "spare");
  const voters = inRaft.filter((m) => m.role !== "learner");
  if (voters.length === 0) return undefined;

  const ready = `${voters.filter((m) => m.healthy).length} of ${voters.length}`;
  const quorum = `quorum is ${Math.floor(voters.length / 2) + 1}`;
  const spares = members.length - inRaft.length;
  const labels = distinctLabels(inRaft);
  const bottom = Math.max(100, ...inRaft.map((_, i) => labelPlace(i / inRaft.length).y + 20));
  return svg("svg", { id: "ring", viewBox: `-220 -138 440 ${138 + bottom + (spares ? 24 : 0)}`, role: "img", "aria-label": `${ready} voters ready; ${quorum}` },
    inRaft.map((member, i) => memberArc(member, labels[i], i / inRaft.length, 1 / inRaft.length)),
    svg("text", { class: "tally", y: -12 }, ready),
    svg("text", { class: "caption", y: 12 }, "voters ready"),
    svg("text", { class: "caption", y: 28 }, quorum),
    spares > 0 && svg("text", { class: "caption", y: bottom + 10 }, `+ ${count(spares, "spare")} waiting`),
  );
}

/**
 * @param {Member} member
 * @param {string} label
 * @param {number} turn where it sits, in turns clockwise from the top
 * @param {number} share how much of the ring is its own
 */
function memberArc(member, label, turn, share) {
  const tone = memberTone(member);
  const gap = share < 1 ? 0.012 : 0;
  const arc = (end) => `M${point(turn, radius)}A${radius} ${radius} 0 0 ${end > 0 ? 1 : 0} ${point(turn + end, radius)}`;
  const { x, y, side } = labelPlace(turn);
  return svg("g", { class: `member ${tone}`, "data-key": member.address, "text-anchor": ["end", "middle", "start"][side + 1] },
    svg("title", {}, `${member.name} (${member.address}) ${member.note}`),
    svg("path", { class: "arc", d: arc(share / 2 - gap) + arc(gap - share / 2) }),
    svg("g", { transform: `translate(${point(turn, radius)})` }, badge(tone, member.role === "leader" && member.healthy ? crown : undefined)),
    svg("text", { class: "name", x, y: y - 7 }, label),
    svg("text", { class: "role", x, y: y + 8 }, member.role),
  );
}

/** @type {(turn: number) => {x: number, y: number, side: number}} */
function labelPlace(turn) {
  const [x, y] = point(turn, labelRadius);
  const side = Math.sign(Math.round(x));
  return { x, y: side === 0 ? y + Math.sign(y) * 11 : y, side };
}

/** @type {(turn: number, distance: number) => number[]} */
function point(turn, distance) {
  const angle = 2 * Math.PI * turn;
  return [Math.sin(angle), -Math.cos(angle)].map((part) => Number((part * distance).toFixed(1)));
}

/**
 * Takes the first way of shortening that still tells every member apart.
 * @param {Member[]} members
 */
function distinctLabels(members) {
  const names = members.map((m) => m.name || m.address);
  const ways = [names.map((name) => name.replace(/(?<=.)\.[a-z].*/i, "")), withoutCommonEnd(names), withoutCommonEnd(members.map((m) => m.address))];
  return ways.map((way) => way.map(shorten)).find((labels) => new Set(labels).size === members.length) ?? members.map((m) => shorten(m.id));
}

/** @type {(texts: string[]) => string[]} */
function withoutCommonEnd(texts) {
  const parts = texts.map((text) => text.split(/(?=[-.:])/));
  while (parts.every((own) => own.length > 1 && own.at(-1) === parts[0].at(-1))) parts.forEach((own) => own.pop());
  return parts.map((own) => own.join(""));
}

/** @param {string} text */
function shorten(text) {
  const letters = [...text];
  return letters.length > longestLabel ? `…${letters.slice(1 - longestLabel).join("")}` : text;
}

// What is known about the data: its extent in time, its fields and their values.

import { call, query } from "./api.js";
import { HOUR, MINUTE, iso, lengthOf } from "./times.js";

const MOST_VALUES = 100_000;
const values = new Map();

/** `start` and `stop` are times, or transaction numbers if the data is not `timed`. */
export const source = {
  about: null,
  transactions: 0,
  levels: [],
  fields: [],
  start: 0,
  stop: 0,
  timed: true,
  live: false,
  hasSequences: false,
  exactAfter: -Infinity,
};

export async function readSource() {
  const [about, status] = await Promise.all([source.about ?? call("about"), query({ type: "status" })]);
  const levels = status.results
    .flatMap((partition) => partition.levels)
    .map(({ level, from, to }) => ({ level, start: Date.parse(from), stop: Date.parse(to) + 1 }));
  const start = Math.min(...levels.map((level) => level.start));
  const stop = Math.max(...levels.map((level) => level.stop));
  const timed = stop > 1 || start < 0; // a file without times has them all at 0
  Object.assign(source, {
    about,
    levels,
    exactAfter: Math.max(
      ...status.results.map((partition) => Date.parse(partition.exact_after) || -Infinity),
    ),
    timed,
    start: timed ? start : 0,
    stop: timed ? stop : status.transactions,
    live: about.stream && Date.now() - stop < HOUR,
    transactions: status.transactions,
    fields: status.fields ?? [],
    hasSequences: status.has_sequences,
  });
}

export function minedFields(state) {
  const names = source.fields.map((field) => field.name);
  return state.over ?? (names.includes("items") ? ["items"] : names);
}

/** The values of these fields as [name, count], commonest first. */
export function valuesOf(over) {
  const key = JSON.stringify(over);
  if (!values.has(key)) {
    const request = {
      kind: "frequent",
      max_length: 1,
      min_count: 1,
      limit: MOST_VALUES,
      accuracy: "rough",
      over,
    };
    const asked = query(request).then((reply) => reply.results.map((row) => [row.items[0], row.count]));
    values.set(key, asked);
    asked.then(
      () => setTimeout(() => values.delete(key), MINUTE),
      () => values.delete(key),
    );
  }
  return values.get(key);
}

/** A place on the timeline as the address holds it, and back. A time with no offset is UTC. */
export const placeText = (place) => (source.timed ? iso(place) : String(place));
export const placeOf = (text) =>
  source.timed ? Date.parse(/T[\d:.]+$/.test(text) ? `${text}Z` : text) : Number(text);

export function intervalOf(from, to, last) {
  if (last) return { last };
  if (!from && !to) return undefined;
  return source.timed
    ? { from, to }
    : { from_transaction: from && Number(from), to_transaction: to && Number(to) };
}

/** The chosen period as [start, stop]. */
export function periodOf({ from, to, last }) {
  const [start, stop] = last ? [Date.now() - lengthOf(last), Date.now()] : [placeOf(from), placeOf(to)];
  return [Number.isFinite(start) ? start : source.start, Number.isFinite(stop) ? stop : source.stop];
}

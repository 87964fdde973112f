// Times and numbers as text. Times are milliseconds, and shown in UTC.

const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

const UNITS = { w: 7 * DAY, d: DAY, h: HOUR, m: MINUTE, s: SECOND };
const STEPS = "1s 2s 5s 15s 30s 1m 2m 5m 15m 30m 1h 2h 3h 6h 12h 1d 2d 3d 1w 2w 4w 13w 52w 520w 5200w".split(
  " ",
);

export const whole = (number) => number.toLocaleString("en");
export const percent = (share) => `${Number((share * 100).toPrecision(2))}%`;
export const iso = (time) => new Date(time).toISOString().replace(".000", "");
export const lengthOf = (duration) => parseFloat(duration) * UNITS[duration.at(-1)];

/** The shortest round duration that cuts a span into at most so many steps. */
export const stepFor = (span, most) => STEPS.find((step) => span / lengthOf(step) <= most) ?? STEPS.at(-1);

/** The starts of at most so many months, quarters or years in a span. */
export function monthsIn(start, stop, most) {
  const [first, last] = [start, stop].map(
    (time) => new Date(time).getUTCFullYear() * 12 + new Date(time).getUTCMonth(),
  );
  const every = [1, 3, 6, 12, 60, 120, 1200].find((months) => (last - first) / months <= most) ?? 12_000;
  return multiples(first, last + 1, every)
    .map((month) => Date.UTC(2000, month - 24_000))
    .filter((time) => time >= start);
}

export function multiples(start, stop, step) {
  const first = Math.ceil(start / step);
  return Array.from({ length: Math.ceil(stop / step) - first }, (_, n) => (first + n) * step);
}

export function spell(time, { month = false, year = month, day = !month, clock = false, seconds = false }) {
  const options = {
    timeZone: "UTC",
    ...(year && { year: "numeric" }),
    ...(month && { month: "short" }),
    ...(day && { month: "short", day: "numeric" }),
    ...(clock && { hour: "2-digit", minute: "2-digit" }),
    ...(seconds && { second: "2-digit" }),
  };
  return new Date(time).toLocaleString("en-GB", options);
}

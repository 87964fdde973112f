// Times and numbers as text. Times are milliseconds, and shown in UTC.

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

const UNITS = { w: 7 * DAY, d: DAY, h: HOUR, m: MINUTE, s: SECOND };
const STEPS = "1s 2s 5s 15s 30s 1m 2m 5m 15m 30m 1h 2h 3h 6h 12h 1d 2d 1w 2w 4w 13w 52w 520w 5200w".split(" ");

export const whole = (number) => number.toLocaleString("en");
export const percent = (share) => `${Number((share * 100).toPrecision(2))}%`;
export const iso = (time) => new Date(time).toISOString().replace(".000", "");
export const lengthOf = (duration) => parseFloat(duration) * UNITS[duration.at(-1)];

/** The shortest round duration that cuts a span into at most so many steps. */
export const stepFor = (span, most) => STEPS.find((step) => span / lengthOf(step) <= most) ?? STEPS.at(-1);

export function spell(time, { year = false, day = true, clock = false, seconds = false }) {
  const options = {
    timeZone: "UTC",
    ...(year && { year: "numeric" }),
    ...(day && { month: "short", day: "numeric" }),
    ...(clock && { hour: "2-digit", minute: "2-digit" }),
    ...(seconds && { second: "2-digit" }),
  };
  return new Date(time).toLocaleString("en-GB", options);
}

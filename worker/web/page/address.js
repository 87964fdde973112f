// The whole view lives in the address, after the #. A browser sends that part to no server.

const isText = (value) => typeof value === "string";
const isTexts = (value) => Array.isArray(value) && value.every(isText);
const isGroups = (value) => Array.isArray(value) && value.every(isTexts);
const isCondition = (value) =>
  value?.constructor === Object && Object.values(value).every((v) => isTexts(v?.not ?? v));

// These are JSON. All others are plain text.
const STRUCTURED = {
  where: isCondition,
  against: isCondition,
  over: isTexts,
  items: isTexts,
  then: isTexts,
  without: isTexts,
  open: isGroups,
};
// These say what is counted, so they stay when the question changes.
const SCOPE = ["from", "to", "last", "zoom", "where", "over", "gap", "accuracy"];

let listener = () => {};

export function current() {
  const state = {};
  for (const [name, text] of new URLSearchParams(location.hash.slice(1))) {
    if (!Object.hasOwn(STRUCTURED, name)) state[name] = text;
    else if (STRUCTURED[name](parsed(text))) state[name] = parsed(text);
  }
  return state;
}

export function hashOf(state) {
  const given = Object.entries(state).filter(([, value]) => value && Object.keys(value).length);
  return `#${new URLSearchParams(given.map(([name, value]) => [name, isText(value) ? value : JSON.stringify(value)]))}`;
}

export function scopeOf(state) {
  return Object.fromEntries(SCOPE.map((name) => [name, state[name]]));
}

/** Goes to another state. With `replace`, Back skips the one that is left. */
export function go(state, { replace = false } = {}) {
  const hash = hashOf(state);
  if (hash !== hashOf(current())) history[replace ? "replaceState" : "pushState"](null, "", hash);
  listener();
}

/** Sets some of the state. An empty value removes its name. */
export const change = (changes, options) => go({ ...current(), ...changes }, options);

export function follow(onChange) {
  listener = onChange;
  addEventListener("popstate", onChange);
}

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

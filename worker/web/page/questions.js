// The questions: what each is called, its controls, and the request that it makes of the address.
//
// `request` may instead return `{needs}`: what the reader must do first, with `offers` that do it.

import { change } from "./address.js";
import { query } from "./api.js";
import * as control from "./controls.js";
import { el } from "./dom.js";
import { conditions } from "./filters.js";
import { intervalOf, periodOf, placeText, source } from "./source.js";
import { iso, lengthOf, stepFor } from "./times.js";

const TOP = 40;
const MOST_ABOVE_A_SUPPORT = 500;
const STEPS_IN_A_TREND = 60;
const DURATIONS = [
  ["5m", "5 minutes"],
  ["30m", "30 minutes"],
  ["1h", "1 hour"],
  ["1d", "1 day"],
  ["7d", "7 days"],
  ["30d", "30 days"],
];

const NO_SEQUENCES = {
  needs: "This needs to know who did what",
  text: "The data has no customer or visitor ids. Name them with --sequence-field on the worker, or --sequence-column for a file.",
};
export const NO_TIMES = {
  needs: "This needs times",
  text: "The file has none. Name their column with --time-column.",
};

const including = (title = "With these items") => control.items("items", title, "Search items");
const leavingOut = () => control.items("without", "Leaving out", "Nothing");
const per = () =>
  source.hasSequences &&
  control.choice(
    "per",
    "Together within",
    "Whether items must be in one transaction, or only belong to one customer or visitor.",
    [
      ["", "a transaction"],
      ["sequence", "a customer"],
    ],
  );
const adjacent = () =>
  control.choice("adjacent", "Steps follow", "Whether other events may come between two steps.", [
    ["", "at some point"],
    ["yes", "directly"],
  ]);
const sessions = () =>
  source.timed &&
  control.choice(
    "gap",
    "New session after",
    "A longer pause ends a visit, and what comes next counts as another.",
    [["", "never"], ...DURATIONS],
  );

export const QUESTIONS = [
  {
    name: "together",
    title: "What goes together",
    blurb: "Items that often turn up in the same basket, order or record.",
    controls: () => [including(), leavingOut(), control.support(), per()],
    request: (state) => ({ type: "itemsets", ...search(state), min_length: 2 }),
  },
  {
    name: "rules",
    title: "Rules",
    blurb: "Where some items are, which other is far likelier than usual?",
    controls: () => [
      including(),
      control.items("then", "Leading to", "Any item"),
      leavingOut(),
      control.support(),
      control.choice("confidence", "Least confidence", "How often the rule must come true.", [
        ["", "automatic"],
        ...[10, 25, 50, 75, 90].map((share) => [String(share / 100), `${share}%`]),
      ]),
      per(),
    ],
    request: (state) => ({
      type: "rules",
      ...search(state),
      consequent: state.then,
      min_confidence: number(state.confidence),
      prune: state.support && true,
    }),
  },
  {
    name: "changes",
    title: "What changed",
    blurb: "What sets this period, or this filter, apart from a baseline.",
    controls: () => [including(), control.support(), baseline()],
    request: compare,
  },
  {
    name: "trends",
    title: "Trends",
    blurb: "How often items turn up, over time.",
    controls: () => [
      control.items("items", "Items", "The commonest. Search for others"),
      control.choice("joined", "Count them", "", [
        ["", "each alone"],
        ["yes", "together"],
      ]),
      control.choice("step", "Step", "", [
        ["", "automatic"],
        ["1h", "hour"],
        ["1d", "day"],
        ["1w", "week"],
        ["1mo", "month"],
      ]),
    ],
    async request(state, signal) {
      if (!source.timed) return NO_TIMES;
      const items = state.items ?? (await commonest(state, 5, signal));
      if (!items.length)
        return { needs: "Nothing was counted", text: "Pick a longer period, or remove a filter." };
      return trend(state, state.joined ? [items] : items.map((item) => [item]));
    },
  },
  {
    name: "paths",
    title: "Paths",
    blurb: "What customers or visitors do next, and after that.",
    controls: () =>
      source.hasSequences
        ? [including("Passing through"), leavingOut(), control.support(), adjacent(), sessions()]
        : [],
    request: (state) => (source.hasSequences ? paths(state) : NO_SEQUENCES),
  },
  {
    name: "funnel",
    title: "Funnel",
    blurb: "How many get through the steps that you name, and where the rest drop out.",
    controls: () =>
      source.hasSequences
        ? [
            control.items("items", "Steps, in order", "Add a step", true),
            source.timed &&
              control.choice("within", "Finished within", "The most time from the first step to the last.", [
                ["", "any time"],
                ...DURATIONS,
              ]),
            adjacent(),
            sessions(),
          ]
        : [],
    async request(state, signal) {
      if (!source.hasSequences) return NO_SEQUENCES;
      if (state.items) return funnel(state, state.items);
      const { results } = await query({ ...paths(state), limit: 5 * TOP, max_length: 3 }, signal);
      const common = results
        .filter(({ elements }) => elements.every((element) => element.length === 1))
        .map(({ elements }) => elements.flat())
        .filter((steps) => new Set(steps).size === steps.length)
        .sort((a, b) => b.length - a.length);
      const offers = common.slice(0, 4).map((items) => [items.join(" → "), { items }]);
      return { needs: "Name the steps", text: "Add them above, or start from a common path.", offers };
    },
  },
  {
    name: "recommend",
    title: "Recommend",
    blurb: "What to suggest to someone who has these items, and why.",
    controls: () => [control.items("items", "Basket", "Add an item"), per()],
    async request(state, signal) {
      if (state.items) return { type: "recommend", ...counted(state), basket: state.items };
      const offers = (await commonest(state, 8, signal)).map((item) => [item, { items: [item] }]);
      return {
        needs: "Put something in the basket",
        text: "Search above, or start with a common item.",
        offers,
      };
    },
  },
  {
    name: "watches",
    title: "Watches",
    blurb: "Questions that are asked on a schedule, and report when their answer changes.",
    controls: () => [],
  },
];

export const questionOf = (state) =>
  QUESTIONS.find((question) => question.name === state.view) ?? QUESTIONS[0];

export function trend(state, itemsets) {
  const [start, stop] = periodOf(state);
  const step = state.step ?? stepFor(stop - start, STEPS_IN_A_TREND);
  return { type: "support", ...counted(state), itemsets, step };
}

export function funnel(state, steps) {
  const collapse_repeats = state.view === "paths" || undefined;
  return { type: "funnel", ...sequenced(state), steps, within: state.within, collapse_repeats };
}

/** The edges of so many equal parts of the period. */
export function edges(state, parts) {
  const [start, stop] = periodOf(state);
  return Array.from({ length: parts + 1 }, (_, part) => iso(start + ((stop - start) * part) / parts));
}

const number = (text) => text && Number(text);

function scope(state) {
  const { where, over, accuracy, timeout } = state;
  return { interval: intervalOf(state.from, state.to, state.last), where, over, accuracy, timeout };
}

const counted = (state) => ({ ...scope(state), per: state.per, session_gap: state.per && state.gap });
const sequenced = (state) => ({ ...scope(state), session_gap: state.gap, adjacent: state.adjacent && true });

function search(state, base = counted) {
  const limit = number(state.limit) ?? (state.support ? MOST_ABOVE_A_SUPPORT : TOP);
  return {
    ...base(state),
    min_support: number(state.support),
    max_length: number(state.longest),
    include: state.items,
    exclude: state.without,
    limit,
  };
}

function paths(state) {
  return { type: "sequences", ...search(state, sequenced), min_length: 2, collapse_repeats: true };
}

async function commonest(state, limit, signal) {
  const { results } = await query({ ...scope(state), kind: "frequent", max_length: 1, limit }, signal);
  return results.map((row) => row.items[0]);
}

function compare(state) {
  const picked = intervalOf(state.baseline_from, state.baseline_to);
  if (!(state.from || state.to || state.last || state.where || state.against || picked)) {
    // Everything leaves nothing to compare with, so begin with the newest quarter.
    const step = source.timed ? lengthOf(stepFor(source.stop - source.start, 120)) : 1;
    const from = Math.round((source.stop - (source.stop - source.start) / 4) / step) * step;
    return { redirect: { from: placeText(from) } };
  }
  const baseline = picked ?? (state.baseline && "previous");
  return {
    type: "compare",
    ...search(state),
    baseline,
    baseline_where: state.against,
    prune: state.support && true,
  };
}

function baseline() {
  const meaning =
    "What the chosen period is set against. To pick another period, drag on the timeline with Baseline selected.";
  const menu = control.choice("baseline", "Baseline", meaning, [
    ["", ""],
    ["previous", "the period just before"],
    ["picked", "picked on the timeline"],
  ]);
  const [rest, , picked] = menu.element.lastChild.options;
  const filter = conditions("against", "Filter the baseline");
  menu.element.lastChild.onchange = ({ target }) =>
    change({ baseline: target.value, baseline_from: "", baseline_to: "" });
  return {
    element: el("div.group", {}, menu.element, filter.element),
    show(state) {
      rest.text = state.against
        ? "the same period"
        : state.where
          ? "what the filter leaves out"
          : "the rest of history";
      picked.hidden = !(state.baseline_from || state.baseline_to);
      menu.show(picked.hidden ? state : { baseline: "picked" });
      filter.show(state);
    },
  };
}

// The stream's volume, shaded by how exact it is. Dragging picks the period, or the baseline.

import { change, current, go, scopeOf } from "./address.js";
import { latestOnly, query } from "./api.js";
import { button, el, fill } from "./dom.js";
import { periodOf, placeOf, placeText, source } from "./source.js";
import { term } from "./terms.js";
import { DAY, MINUTE, iso, lengthOf, monthsIn, multiples, spell, stepFor, whole } from "./times.js";

const MOST_BARS = 130;
const REREAD_MS = 15_000;
const PRESETS = [
  ["1h", "Last hour"],
  ["1d", "Last day"],
  ["7d", "7 days"],
  ["30d", "30 days"],
];
const ESTIMATED =
  "To fit in memory, older history keeps a sample: 1 in 2, then 1 in 4, and so on. Paler bars kept fewer. Counts from there are estimates, with bounds.";

export function timeline(container) {
  const latest = latestOnly();
  let bars = [],
    read = {},
    target = "period",
    anchor = null;

  const presets = el("div.segments", { role: "group", "aria-label": "Period" });
  const targets = el(
    "div.segments",
    { role: "group", "aria-label": "What dragging picks" },
    [
      ["period", "Period"],
      ["baseline", "Baseline"],
    ].map(([name, text]) =>
      button([el(`i.key.${name}`), text], () => ((target = name), show()), { kind: "segment", value: name }),
    ),
  );
  const ends = ["Start", "End"].map((name) => el("input", { "aria-label": name, onchange: typed }));
  const zoom = button("", toggleZoom, { kind: "link" });
  const columns = el("div.bars");
  const marks = { period: el("div.mark.period"), baseline: el("div.mark.baseline") };
  const plot = el(
    "div.plot",
    {
      onpointerdown: press,
      onpointermove: move,
      onpointerup: release,
      onpointercancel: cancel,
      onpointerleave: () => describe(),
    },
    columns,
    marks.period,
    marks.baseline,
  );
  const ticks = el("div.ticks", { "aria-hidden": true });
  const readout = el("span.readout");
  const legend = el(
    "span.legend",
    {},
    el("i.key.exact"),
    "Exact",
    el("i.key.estimated"),
    term("Estimated", ESTIMATED),
  );
  fill(
    container,
    el("div.row", {}, presets, el("div.ends", {}, targets, ends[0], "to", ends[1])),
    plot,
    ticks,
    el("div.row.small", {}, el("span", {}, readout, " ", zoom), legend),
  );

  const extent = () => [bars[0].start, bars.at(-1).stop];
  const shareOf = (place) => Math.min(Math.max((place - extent()[0]) / (extent()[1] - extent()[0]), 0), 1);

  function barAt({ clientX }) {
    const { left, width } = plot.getBoundingClientRect();
    return Math.min(Math.max(Math.floor(((clientX - left) / width) * bars.length), 0), bars.length - 1);
  }

  function dragged(event) {
    const [first, last] = [anchor.bar, barAt(event)].sort((a, b) => a - b);
    return [bars[first].start, bars[last].stop];
  }

  function press(event) {
    if (!bars.length || event.button) return;
    anchor = { bar: barAt(event), target: event.shiftKey ? "baseline" : target };
    plot.setPointerCapture(event.pointerId);
    move(event);
  }

  function move(event) {
    if (anchor) place(marks[anchor.target], dragged(event));
    if (bars.length) describe(bars[barAt(event)]);
  }

  function release(event) {
    if (!anchor) return;
    const [which, span] = [anchor.target, dragged(event)];
    anchor = null;
    pick(which, ...span.map(placeText));
  }

  function cancel() {
    anchor = null;
    show();
  }

  function typed() {
    const [from, to] = ends.map(({ valueAsNumber }) =>
      Number.isNaN(valueAsNumber) ? "" : placeText(valueAsNumber),
    );
    pick(target, from, to);
  }

  function pick(which, from, to) {
    const state = current();
    if (which === "period") return change({ from, to, last: "" });
    go({
      ...(state.view === "changes" ? state : scopeOf(state)),
      view: "changes",
      baseline: "",
      baseline_from: from,
      baseline_to: to,
    });
  }

  function toggleZoom() {
    const state = current();
    change({ zoom: state.zoom ? "" : periodOf(state).map(placeText).join("/") });
  }

  function place(mark, span) {
    mark.hidden = !span || !bars.length;
    if (mark.hidden) return;
    mark.style.left = `${100 * shareOf(span[0])}%`;
    mark.style.right = `${100 - 100 * shareOf(span[1])}%`;
  }

  function describe(bar) {
    if (!bar) return fill(readout, `Drag to pick a ${target}.${source.timed ? " Times are UTC." : ""}`);
    const kept = bar.level ? `1 in ${whole(2 ** bar.level)} kept` : "all kept";
    fill(
      readout,
      `${nameOf(bar.start, bar.stop - bar.start, true)} · ${bar.estimated ? "about " : ""}${whole(bar.count)} transactions · ${kept}`,
    );
  }

  function drawBars() {
    // One burst must not flatten all the rest, so it is cut off. Hovering gives its count.
    const counts = bars
      .map((bar) => bar.count)
      .filter(Boolean)
      .sort((a, b) => a - b);
    const tallest = Math.min(counts.at(-1), 4 * counts[Math.floor(counts.length * 0.95)]);
    fill(
      columns,
      bars.map(({ count, level }) =>
        el(level ? "i.estimated" : "i", {
          style: `height: ${count ? Math.max((100 * count) / tallest, 2) : 0}%; --level: ${level}`,
        }),
      ),
    );
    const fitting = ticksOf(...extent(), Math.max(plot.clientWidth / 70, 2)).filter(
      ([at]) => (1 - shareOf(at)) * plot.clientWidth > 55,
    );
    fill(
      ticks,
      fitting.map(([at, text]) => el("span", { style: `left: ${100 * shareOf(at)}%` }, text)),
    );
    legend.hidden = !bars.some((bar) => bar.level);
  }

  function showPresets(state) {
    const fitting = PRESETS.filter(([last]) => source.timed && lengthOf(last) < source.stop - source.start);
    if (presets.children.length !== fitting.length + 1) {
      const choose = (last) => change({ from: "", to: "", last: "", ...presetOf(last) });
      fill(
        presets,
        [["", "All"], ...fitting].map(([value, text]) =>
          button(text, () => choose(value), { kind: "segment", value }),
        ),
      );
    }
    for (const option of presets.children) {
      const { from, last } = presetOf(option.value);
      option.ariaPressed = !state.to && state.from === from && state.last === last;
    }
  }

  function show(state = current()) {
    const chosen = state.from || state.to || state.last;
    const baseline = state.view === "changes" && baselineOf(state);
    showPresets(state);
    for (const option of targets.children) option.ariaPressed = option.value === target;
    const span = target === "period" ? periodOf(state) : baseline || [NaN, NaN];
    ends.forEach((input, end) => {
      if (input === document.activeElement) return;
      input.type = source.timed ? "datetime-local" : "number";
      input.valueAsNumber = source.timed
        ? Math[end ? "ceil" : "floor"](span[end] / MINUTE) * MINUTE
        : span[end];
    });
    zoom.hidden = !state.zoom && !chosen;
    fill(zoom, state.zoom ? "Zoom out" : "Zoom in");
    if (anchor) return;
    place(marks.period, chosen && periodOf(state));
    place(marks.baseline, baseline);
    describe();
  }

  new ResizeObserver(() => bars.length && drawBars()).observe(plot);

  return (state) => {
    if (state.view !== read.view) target = "period";
    const key = JSON.stringify([state.where, state.zoom]);
    const stale = read.transactions !== source.transactions && Date.now() - read.at > REREAD_MS && !anchor;
    read.view = state.view;
    show(state);
    if (key === read.key && !stale) return;
    read = { ...read, key, transactions: source.transactions, at: Date.now() };
    latest(async (signal) => {
      bars = await volume(state, signal);
      drawBars();
      show();
    }).catch(() => (read.key = null)); // the answer says what is wrong, and the next change tries again
  };
}

function presetOf(last) {
  if (!last) return {};
  return source.live ? { last } : { from: iso(source.stop - lengthOf(last)) };
}

function baselineOf(state) {
  if (state.baseline_from || state.baseline_to)
    return periodOf({ from: state.baseline_from, to: state.baseline_to });
  const [start, stop] = periodOf(state);
  return state.baseline && [2 * start - stop, start];
}

/** At most so many round places, each with its name. */
function ticksOf(start, stop, most) {
  const step = source.timed
    ? lengthOf(stepFor(stop - start, most))
    : 10 ** Math.ceil(Math.log10(Math.max((stop - start) / most, 1)));
  if (source.timed && step > 14 * DAY)
    return monthsIn(start, stop, most).map((at) => [at, spell(at, { month: true })]);
  return multiples(start, stop, step).map((at) => [at, nameOf(at, step)]);
}

function nameOf(place, step, full = false) {
  if (!source.timed) return full ? `From number ${whole(place)}` : whole(place);
  const clock = place % DAY !== 0 || (full && step < DAY);
  return spell(place, { year: full, day: full || !clock, clock, seconds: step < MINUTE });
}

async function volume(state, signal) {
  const [from, to] = state.zoom?.split("/") ?? [];
  const [start, stop] = periodOf({ from, to });
  if (!source.timed) {
    const step = Math.ceil((stop - start) / MOST_BARS);
    return multiples(0, stop - start, step)
      .map((offset) => start + offset)
      .map((at) => ({
        start: at,
        stop: Math.min(at + step, stop),
        count: Math.min(step, stop - at),
        level: 0,
      }));
  }
  const step = stepFor(stop - start, MOST_BARS);
  const rounded = (place, how) => iso(how(place / lengthOf(step)) * lengthOf(step));
  const interval = { from: rounded(start, Math.floor), to: rounded(stop, Math.ceil) };
  // The series of any set says how many transactions each step has.
  const { results } = await query(
    { type: "support", itemsets: [["any"]], step, interval, where: state.where },
    signal,
  );
  return results[0].series.map((point) => {
    const [start, stop] = [point.from, point.to].map(placeOf);
    const levels = source.levels
      .filter((one) => one.start < stop && start < one.stop)
      .map((one) => one.level);
    // Baskets made of several records are counted at the whole series' level, even where all are kept.
    const allKept = point.exact || start > source.exactAfter;
    return {
      start,
      stop,
      count: point.transactions,
      estimated: !point.exact,
      level: allKept ? 0 : Math.max(1, ...levels),
    };
  });
}

// One pattern over time, in a dialog. The address holds the pattern under `open`.

import { change } from "./address.js";
import { verdict } from "./answer.js";
import { call, latestOnly, unwaiting } from "./api.js";
import { dialog, el, fill, pattern } from "./dom.js";
import { draw, erase } from "./figure.js";
import { message, refusal } from "./messages.js";
import { NO_TIMES, edges, funnel, trend } from "./questions.js";
import { source } from "./source.js";

const PERIODS_FOR_A_PATH = 12;
const latest = latestOnly();
let shown = {};

export function showDetail(state) {
  const key = state.open && JSON.stringify(state);
  if (key === shown.key) return;
  const { box, picture } = shown;
  shown = {};
  box?.close();
  if (picture) erase(picture);
  latest((signal) => key && open(state, key, signal));
}

async function open(state, key, signal) {
  const picture = el("div.picture", { role: "img", "aria-label": "The pattern over time" });
  const body = el("div.detail", { "aria-busy": true }, el("div.skeleton", {}, el("i")));
  const box = dialog(pattern(state.open), body);
  box.classList.add("large");
  box.addEventListener("close", () => shown.box === box && change({ open: "" }));
  shown = { key, box, picture };
  try {
    if (!source.timed) return fill(body, message("trends", NO_TIMES.needs, NO_TIMES.text));
    const { view } = await call(...question(state), signal);
    const [count, support] = view.lines[0].cells;
    const facts = el("div.facts", {}, verdict(view), `${count.text} in all · ${support.text} support`);
    fill(
      body,
      facts,
      el(
        "ul.notes",
        {},
        view.notes.map((note) => el("li", {}, note)),
      ),
      el("figure", {}, picture, el("figcaption", {}, view.figure.layout.meta.caption)),
    );
    await draw(picture, view.figure, null, signal);
  } catch (error) {
    if (!signal.aborted)
      fill(
        body,
        refusal(error, () => ((shown.key = null), showDetail(state))),
      );
  } finally {
    body.ariaBusy = false;
  }
}

function question(state) {
  if (state.view === "paths" || state.view === "funnel") {
    const request = unwaiting({ ...funnel(state, state.open), interval: undefined });
    return ["view/periods", { request, edges: edges(state, PERIODS_FOR_A_PATH) }];
  }
  // A change is best seen beside what came before it.
  const period = state.view === "changes" ? { from: undefined, to: undefined, last: undefined } : {};
  return ["view", unwaiting(trend({ ...state, ...period }, [state.open.flat()]))];
}

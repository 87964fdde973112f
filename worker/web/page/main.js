// Keeps the page in step with the address, and with the data's source.

import { actionBar } from "./actions.js";
import { change, current, follow, hashOf, scopeOf } from "./address.js";
import { answerPanel } from "./answer.js";
import { call, latestOnly, takeToken, unwaiting } from "./api.js";
import { controlBar } from "./controls.js";
import { showDetail } from "./detail.js";
import { byId, el, fill, icon, refill } from "./dom.js";
import { loadPlotly } from "./figure.js";
import { filterBar } from "./filters.js";
import { message, offers, refusal } from "./messages.js";
import { QUESTIONS, questionOf } from "./questions.js";
import { readSource, source } from "./source.js";
import { themeSwitch } from "./theme.js";
import { timeline } from "./timeline.js";
import { whole } from "./times.js";
import { watchList } from "./watches.js";

const POLL_MS = 5000;
const REST = 10; // so that an open page never keeps a large worker busy
const OUTAGES = { offline: "The connection to pbv serve is lost.", unavailable: "No worker is answering." };

const latest = latestOnly();
const links = QUESTIONS.map(({ name, title }) => el("a", {}, icon(name), title));
const showTimeline = timeline(byId("timeline"));
const showFilters = filterBar(byId("filters"));
const showActions = actionBar(byId("actions"), askAgain);
const controls = controlBar(byId("controls"));
const panel = answerPanel(byId("answer"), openResult);

let asked = {}; // the question that the panel is for
let lines = [];
let outage = null; // why the source last could not be read
let pollTimer;

function update() {
  if (takeToken()) return poll();
  const state = current(),
    question = questionOf(state);
  const asksData = Boolean(question.request && source.transactions);
  showFrame(state, question);
  byId("scope").hidden = byId("actions").hidden = !asksData;
  controls.show(asksData ? question : null, state);
  if (asksData) {
    showTimeline(state);
    showFilters(state);
  }
  showDetail(asksData ? state : {});
  const key = hashOf({ ...state, sort: "", open: "", zoom: "" });
  if (key === asked.key) return panel.resort();
  panel.wait(question === asked.question);
  showActions(null);
  asked = { key, question };
  latest((signal) => ask(question, state, signal));
}

async function ask(question, state, signal) {
  try {
    if (!source.about) return outage && panel.replace(refusal(outage, poll));
    if (!question.request) return panel.replace(await watchList(askAgain, signal));
    if (!source.transactions) {
      return panel.replace(
        message("trends", "There is no data yet", "This page carries on when the first records come."),
      );
    }
    const request = await question.request(state, signal);
    signal.throwIfAborted();
    if (request.redirect) return change(request.redirect, { replace: true });
    if (request.needs)
      return panel.replace(message(question.name, request.needs, request.text, offers(request.offers)));
    // Plotly's script holds up the page, so it runs while the server works. Drawing reports a failure.
    loadPlotly().catch(() => {});
    const { view, command } = await call("view", unwaiting(request), signal);
    lines = view.lines;
    controls.answered(view);
    showActions({ request, command });
    await panel.show(view, request, signal);
  } catch (error) {
    if (signal.aborted) return;
    if (error.code in OUTAGES || error.code === "unauthorized") outage = error;
    panel.replace(refusal(error, outage ? poll : askAgain));
  }
}

function askAgain() {
  asked.key = null;
  update();
}

function openResult(number) {
  const steps = asked.question.name === "funnel" ? lines.slice(0, number + 1) : [lines[number]];
  change({ open: steps.flatMap((line) => line.pattern) });
}

function showFrame(state, question) {
  QUESTIONS.forEach(({ name, request }, place) => {
    links[place].href = hashOf({ view: name, ...scopeOf(state) });
    links[place].ariaCurrent = name === question.name ? "page" : null;
    links[place].hidden = !request && !source.about?.stream;
  });
  document.title = `${question.title} · pbv explorer`;
  fill(document.querySelector("h1"), question.title);
  fill(byId("blurb"), question.blurb);
  const light = el(`i.light.${outage ? "down" : source.live ? "live" : "still"}`);
  fill(
    byId("source"),
    source.about && [
      el("b.cut", {}, light, source.about.name),
      el("small", {}, `${whole(source.transactions)} records`),
    ],
  );
  const banner = source.about && OUTAGES[outage?.code];
  refill(byId("banner"), banner, () => banner && [icon("warning"), `${banner} Trying again…`]);
  byId("banner").hidden = !banner;
}

const knowledge = () => `${Boolean(source.about)} ${source.transactions > 0}`;

/** Reads the source now, and every few seconds while the page is in sight. */
async function poll() {
  clearTimeout(pollTimer);
  const [known, started] = [knowledge(), performance.now()];
  const failure = await readSource().then(
    () => null,
    (error) => error,
  );
  const changed = failure?.code !== outage?.code || knowledge() !== known;
  outage = failure;
  // An answer that is on show stays through an outage.
  if (changed && !(source.about && outage?.code in OUTAGES)) asked.key = null;
  update();
  clearTimeout(pollTimer);
  if (!document.hidden)
    pollTimer = setTimeout(poll, POLL_MS + (outage ? 0 : REST * (performance.now() - started)));
}

fill(document.querySelector("nav"), links);
byId("skip").onclick = () => byId("answer").focus();
document.addEventListener("visibilitychange", () => document.hidden || poll());
themeSwitch(byId("theme"));
takeToken();
follow(update);
update();
poll();

// Standing questions: adding one, and the list of them.

import { query } from "./api.js";
import { button, dialog, el, fill, select, toast } from "./dom.js";
import { message } from "./messages.js";

const SCHEDULES = [
  ["1m", "minute"],
  ["5m", "5 minutes"],
  ["1h", "hour"],
  ["1d", "day"],
];
const SPANS = [
  ["1h", "the last hour"],
  ["15m", "the last 15 minutes"],
  ["1d", "the last day"],
  ["7d", "the last 7 days"],
];

export function addWatch(request) {
  const name = el("input", {
    required: true,
    maxLength: 64,
    pattern: "[A-Za-z0-9][A-Za-z0-9_.\\-]*",
    title: "Letters, digits, dots, dashes and underscores",
    placeholder: "such as new-spikes",
  });
  const every = select(SCHEDULES, () => {});
  const span = select([...SPANS, ["", "the period on show"]], () => {});
  if (request.interval?.last) span.value = "";
  const problem = el("p.problem", { role: "alert" });
  const submit = el("button.button.primary", {}, "Start watching");
  let replacing = null;

  async function onsubmit(event) {
    event.preventDefault();
    const asked = span.value ? { ...request, interval: { last: span.value } } : request;
    submit.disabled = true;
    try {
      const { results } = await query({ type: "watches", fresh: true });
      if (replacing !== name.value && results.some((watch) => watch.name === name.value)) {
        replacing = name.value;
        return fill(problem, "A watch has this name. Press again to replace it.");
      }
      await query({ type: "watch", name: name.value, every: every.value, request: asked, fresh: true });
      box.close();
      toast(`Watching ${name.value}.`);
    } catch (error) {
      fill(problem, error.message || "The server does not answer.");
    } finally {
      submit.disabled = false;
    }
  }

  const field = (title, input) => el("label.control", {}, el("span.label", {}, title), input);
  const box = dialog(
    "Watch this question",
    el(
      "form",
      { onsubmit },
      el(
        "p",
        {},
        "A worker asks it on a schedule. When the answer changes, it says so on the updates topic and in a metric that can page someone.",
      ),
      field("Name", name),
      el("div.row", {}, field("Every", every), field("About", span)),
      problem,
      el("footer", {}, submit),
    ),
  );
  name.focus();
}

export async function watchList(refresh, signal) {
  const { results } = await query({ type: "watches", fresh: true }, signal);
  if (!results.length)
    return message("watches", "Nothing is being watched", "Open any question and press Watch.");
  const row = ({ name, every, request }) =>
    el(
      "li",
      {},
      el(
        "div",
        {},
        el("b", {}, name),
        " ",
        el("small", {}, `every ${every}`),
        el("code", {}, JSON.stringify(request)),
      ),
      button("Remove", () => confirmRemoval(name, refresh), { "aria-label": `Remove ${name}` }),
    );
  return el("ul.watches", {}, results.map(row));
}

function confirmRemoval(name, refresh) {
  const onsubmit = () =>
    query({ type: "unwatch", name, fresh: true }).then(refresh, (error) =>
      toast(`It was not removed. ${error.message}`),
    );
  dialog(
    `Remove ${name}?`,
    el(
      "form",
      { method: "dialog", onsubmit },
      el("p", {}, "Alerts that rest on it will stop."),
      el("footer", {}, el("button.button.primary", {}, "Remove")),
    ),
  );
}

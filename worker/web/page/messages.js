// What stands in place of an answer: a refusal with its remedies, or a word on what to do first.

import { change, current, go } from "./address.js";
import { keepToken } from "./api.js";
import { button, el, icon } from "./dom.js";

const AUTOMATIC = ["Choose the support for me", { support: "" }];
const SHORTER = ["Only patterns of up to 3 items", { longest: "3" }];
const REFUSALS = {
  too_coarse: [
    "That is too rare for the sample that was kept",
    [
      AUTOMATIC, // which goes as low as the sample allows
      ["Read history again, exactly", { accuracy: "exact" }],
      ["Show rough results", { accuracy: "rough" }],
    ],
  ],
  too_many_patterns: ["There are too many patterns", [AUTOMATIC, SHORTER]],
  timeout: ["That took too long", [AUTOMATIC, SHORTER, ["Wait up to 5 minutes", { timeout: "5m" }]]],
  history_unavailable: ["That history cannot be read again", [["Use estimates", { accuracy: "" }]]],
  not_caught_up: ["The worker is still catching up", []],
  invalid_request: ["That cannot be asked", []],
  busy: ["The server is busy", []],
  unavailable: ["No worker is answering", []],
  offline: ["The connection is lost", []],
};
const OFFLINE = "pbv serve does not answer. This page keeps trying, and carries on when it is back.";

export function message(symbol, title, text, ...buttons) {
  return el(
    "div.message",
    {},
    icon(symbol),
    el("h2", {}, title),
    [text].flat().map((line) => el("p", {}, line)),
    el("div.offers", {}, buttons),
  );
}

/** A button for each [text, changes] that would change something. */
export function offers(choices = []) {
  const state = current();
  return choices
    .filter(([, changes]) => Object.entries(changes).some(([name, value]) => (state[name] ?? "") !== value))
    .map(([text, changes]) => button(el("bdi.cut", {}, text), () => change(changes)));
}

export function refusal(error, retry) {
  if (error.code === "unauthorized") return signIn(retry);
  const [title, choices] = REFUSALS[error.code] ?? ["Something went wrong", []];
  const remedies = offers(choices);
  if (error.code === "invalid_request")
    remedies.push(button("Start this view afresh", () => go({ view: current().view })));
  else if (!remedies.length) remedies.push(button("Try again", retry));
  remedies[0].classList.add("primary");
  return message("warning", title, error.code === "offline" ? OFFLINE : error.message, remedies);
}

export function nothingFound(notes, ...remedies) {
  const wider = offers([
    AUTOMATIC,
    ["Any items", { items: "", then: "", without: "" }],
    ["Remove the filters", { where: "" }],
    ["All of history", { from: "", to: "", last: "" }],
  ]);
  return message(
    "search",
    "Nothing was found",
    notes.length ? notes : "No pattern meets these conditions.",
    remedies,
    wider,
  );
}

function signIn(retry) {
  const input = el("input", {
    type: "password",
    required: true,
    autocomplete: "off",
    placeholder: "Token",
    "aria-label": "Token",
  });
  const onsubmit = (event) => {
    event.preventDefault();
    keepToken(input.value.trim());
    retry();
  };
  const form = el("form.row", { onsubmit }, input, el("button.button.primary", {}, "Open"));
  return message(
    "lock",
    "This needs the right token",
    "Open the link that pbv serve printed, or enter its token here.",
    form,
  );
}

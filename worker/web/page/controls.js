// The controls of a question. Each has an element, and `show(state)`, which sets it from the address.

import { change, current } from "./address.js";
import { button, el, fill, select } from "./dom.js";
import { picker } from "./picker.js";
import { minedFields, source, valuesOf } from "./source.js";
import { term } from "./terms.js";
import { percent } from "./times.js";

const SUPPORTS = [1e-4, 1e-3, 1e-2, 1e-1].flatMap((decade) =>
  [1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 7, 8, 9].map((factor) => Number((decade * factor).toPrecision(2))),
);
const PAUSE_MS = 40;

function labelled(title, meaning, ...children) {
  return el("div.control", {}, el("span.label", {}, meaning ? term(title, meaning) : title), children);
}

export function items(name, title, placeholder, ordered = false) {
  const box = picker({
    label: title,
    placeholder,
    ordered,
    load: () => valuesOf(minedFields(current())),
    onchange: (values) => change({ [name]: values }),
  });
  const element = labelled(title, "", box.element);
  element.classList.add("wide");
  return { element, show: (state) => box.show(state[name] ?? []) };
}

/** The first of `choices` is the default. A value from a link that is not among them is added. */
export function choice(name, title, meaning, choices) {
  const menu = select(choices, (value) => change({ [name]: value }), { "aria-label": title });
  const show = ({ [name]: value = "" }) => {
    if (![...menu.options].some((option) => option.value === value))
      menu.append(el("option", { value }, value));
    menu.value = value;
  };
  return { element: labelled(title, meaning, menu), show };
}

/** While no support is chosen, the slider rests at the one that the answer came to. */
export function support() {
  let dragging = false,
    timer = null;
  const shown = el("output");
  const automatic = button("Automatic", () => (slider.focus(), change({ support: "" })), { kind: "link" });
  const slider = el("input", {
    type: "range",
    min: 0,
    max: SUPPORTS.length - 1,
    value: 0,
    "aria-label": "Least support",
  });
  const setText = (text) => (slider.ariaValueText = shown.value = text);
  const rest = (share) =>
    (slider.value = Math.max(
      SUPPORTS.findLastIndex((stop) => stop <= share),
      0,
    ));

  function commit() {
    timer = null;
    if (slider.isConnected) change({ support: String(SUPPORTS[slider.value]) }, { replace: dragging });
    dragging = slider.matches(":active"); // one drag is one step for Back
  }
  slider.oninput = () => {
    setText(percent(SUPPORTS[slider.value]));
    clearTimeout(timer);
    timer = setTimeout(commit, PAUSE_MS);
  };
  slider.onchange = () => timer ?? (dragging = false);

  const meaning =
    "The share of all that is counted that must hold a pattern for it to show. Lower it to see rarer ones.";
  const element = labelled("Least support", meaning, slider);
  element.firstChild.append(shown, automatic);
  element.classList.add("slider");
  return {
    element,
    show(state) {
      automatic.hidden = !state.support;
      if (timer !== null) return;
      setText(state.support ? percent(state.support) : "automatic");
      if (state.support) rest(Number(state.support));
    },
    answered(view) {
      if (!current().support && timer === null && view.threshold) rest(view.threshold);
    },
  };
}

/** Keeps the controls of the current question in `container`. */
export function controlBar(container) {
  let shownFor,
    controls = [];
  return {
    show(question, state) {
      const key = question && `${question.name} ${source.hasSequences} ${source.timed}`;
      if (key !== shownFor) {
        controls = question?.controls().filter(Boolean) ?? [];
        fill(
          container,
          controls.map((control) => control.element),
        );
        shownFor = key;
      }
      controls.forEach((control) => control.show(state));
    },
    answered: (view) => controls.forEach((control) => control.answered?.(view)),
  };
}

// Conditions on fields, and the choice of the fields that are mined.

import { change, current } from "./address.js";
import { button, dialog, el, fill, icon, refill, select } from "./dom.js";
import { picker } from "./picker.js";
import { minedFields, source, valuesOf } from "./source.js";
import { term } from "./terms.js";
import { whole } from "./times.js";

const ACCURACIES = { exact: "Reading history again, for exact counts", rough: "Rough results included" };

/** The chips of the condition that the address holds under `name`, and a button that adds one. */
export function conditions(name, invitation) {
  const chips = el("span.chips");
  const add = button(invitation, () => edit(name), { kind: "dashed", symbol: "plus" });
  const chip = ([field, test]) =>
    el(
      "span.chip",
      {},
      el(
        "button.text",
        { onclick: () => edit(name, field) },
        el("b", {}, field),
        test.not ? " is not " : " is ",
        el("bdi", {}, (test.not ?? test).join(" or ")),
      ),
      el(
        "button",
        { "aria-label": `Remove the filter on ${field}`, onclick: () => (add.focus(), set(name, field)) },
        icon("close"),
      ),
    );
  return {
    element: el("div.conditions", {}, chips, add),
    show: (state) => refill(chips, state[name] ?? {}, () => Object.entries(state[name] ?? {}).map(chip)),
  };
}

export function filterBar(container) {
  const where = conditions("where", "Add a filter");
  const mined = button("", chooseFields, { "aria-label": "Choose what to look at" });
  const looking = el(
    "div.looking",
    {},
    term("Look at", "What the patterns are made of: the items, or the values of other fields."),
    mined,
  );
  const accuracy = el("span.chips");
  fill(container, where.element, accuracy, looking);
  return (state) => {
    where.show(state);
    looking.hidden = source.fields.length < 2;
    fill(mined, el("span.cut", {}, minedFields(state).join(", ")));
    const undo = el(
      "button",
      { "aria-label": "Back to estimates", onclick: () => change({ accuracy: "" }) },
      icon("close"),
    );
    refill(
      accuracy,
      state.accuracy ?? "",
      () => ACCURACIES[state.accuracy] && el("span.chip", {}, ACCURACIES[state.accuracy], undo),
    );
  };
}

function set(name, field, test) {
  const others = Object.entries(current()[name] ?? {}).filter(([other]) => other !== field);
  change({ [name]: Object.fromEntries(test ? [...others, [field, test]] : others) });
}

function edit(name, field = (source.fields.find((one) => one.name !== "items") ?? source.fields[0])?.name) {
  let values = [];
  const common = el("div.suggestions");
  const box = picker({
    label: "Values",
    placeholder: "Search its values",
    load: () => valuesOf([field]),
    onchange: show,
  });
  const fields = select(
    source.fields.map((one) => [one.name, one.name]),
    open,
    { "aria-label": "Field" },
  );
  const verb = select(
    [
      ["", "is"],
      ["not", "is not"],
    ],
    () => {},
    { "aria-label": "Test" },
  );

  function open(chosen) {
    const test = new Map(Object.entries(current()[name] ?? {})).get(chosen);
    fields.value = field = chosen;
    verb.value = test?.not ? "not" : "";
    show(test?.not ?? test ?? []);
  }

  function show(chosen) {
    box.show((values = chosen));
    const offers = source.fields.find((one) => one.name === field)?.commonest ?? [];
    const offer = ({ value, count }) =>
      button(
        [el("bdi.cut", {}, value), el("small", {}, whole(count))],
        () => (show([...values, value]), apply.focus()),
      );
    fill(common, offers.filter(({ value }) => !values.includes(value)).map(offer));
  }

  function submit() {
    if (box.input.value) values.push(box.input.value);
    set(name, field, values.length > 0 && (verb.value ? { not: values } : values));
  }

  const apply = el("button.button.primary", {}, "Apply");
  const form = el(
    "form",
    { method: "dialog", onsubmit: submit },
    el("div.row", {}, fields, verb),
    box.element,
    common,
    el("footer", {}, apply),
  );
  open(field);
  dialog("Count only where", form);
  fields.focus();
}

function chooseFields() {
  const mined = minedFields(current());
  const boxes = source.fields.map(({ name }) =>
    el("input", { type: "checkbox", value: name, checked: mined.includes(name) }),
  );
  const rows = source.fields.map(({ name, values, commonest }, place) =>
    el(
      "label.field",
      {},
      boxes[place],
      el("b", {}, name),
      el(
        "small.cut",
        {},
        `${whole(values)} values, such as ${commonest
          .slice(0, 3)
          .map((one) => one.value)
          .join(", ")}`,
      ),
    ),
  );
  const submit = () =>
    change({
      over: boxes.filter((box) => box.checked).map((box) => box.value),
      items: "",
      then: "",
      without: "",
    });
  dialog(
    "What should patterns be made of?",
    el(
      "form",
      { method: "dialog", onsubmit: submit },
      rows,
      el("footer", {}, el("button.button.primary", {}, "Apply")),
    ),
  );
}

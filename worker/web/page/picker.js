// A search box that collects values: a combobox, with the chosen ones as chips.

import { el, fill, icon, refill } from "./dom.js";
import { whole } from "./times.js";

const MOST_OFFERED = 50;
let made = 0;

/** `load` promises [name, count] pairs. With `ordered`, a value may repeat, and arrows join the chips. */
export function picker({ label, placeholder, load, onchange, ordered = false }) {
  const id = `picker-${made++}`;
  let chosen = [],
    known = [],
    offered = [],
    active = 0;

  const chips = el("span.chips");
  const list = el("ul.options", { id, role: "listbox", hidden: true, tabIndex: -1, "aria-label": label });
  const input = el("input", {
    placeholder,
    role: "combobox",
    autocomplete: "off",
    spellcheck: false,
    "aria-label": label,
    "aria-controls": id,
    "aria-expanded": false,
    "aria-autocomplete": "list",
    onfocus: () => load().then(learn, () => {}), // without offers, a typed name still works
    onclick: offer,
    oninput: offer,
    onblur: () => setOpen(false),
    onkeydown: onKey,
  });
  list.onmousedown = (event) => event.preventDefault();

  function learn(values) {
    known = values;
    if (!list.hidden) offer();
  }

  function offer() {
    const typed = input.value.toLowerCase();
    const matches = known.filter(
      ([name]) => name.toLowerCase().includes(typed) && (ordered || !chosen.includes(name)),
    );
    const same = matches.filter(([name]) => name === input.value);
    offered = [...same, ...matches.filter(([name]) => name !== input.value).slice(0, MOST_OFFERED)];
    if (input.value && !same.length) offered.push([input.value]);
    const options = offered.map(([name, count], place) =>
      el(
        "li",
        { id: `${id}-${place}`, role: "option", onclick: () => choose(name) },
        el("bdi", {}, name),
        el("small", {}, count === undefined ? "as typed" : whole(count)),
      ),
    );
    fill(list, options.length ? options : el("li", { role: "presentation" }, el("small", {}, "Type a name")));
    setOpen(true);
    activate(0);
  }

  function setOpen(open) {
    list.hidden = !open;
    input.ariaExpanded = open;
  }

  function activate(place) {
    if (!offered.length) return;
    active = (place + offered.length) % offered.length;
    [...list.children].forEach((option, at) => (option.ariaSelected = at === active));
    input.setAttribute("aria-activedescendant", `${id}-${active}`);
    list.children[active].scrollIntoView({ block: "nearest" });
  }

  function choose(name) {
    input.value = "";
    setOpen(false);
    if (ordered || !chosen.includes(name)) set([...chosen, name]);
  }

  function set(values) {
    show(values);
    onchange(values);
  }

  function onKey(event) {
    const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (move && list.hidden) offer();
    else if (move) activate(active + move);
    else if (event.key === "Enter" && !list.hidden && offered.length) choose(offered[active][0]);
    else if (event.key === "Escape" && !list.hidden) setOpen(false);
    else if (event.key === "Backspace" && !input.value && chosen.length) set(chosen.slice(0, -1));
    else return;
    event.preventDefault();
  }

  function show(values) {
    chosen = values;
    input.placeholder = values.length ? "Add another" : placeholder;
    const remove = (place) => {
      input.focus();
      set(chosen.toSpliced(place, 1));
    };
    refill(chips, values, () =>
      values.map((name, place) => [
        ordered && place > 0 && el("span.arrow", {}, "→"),
        el(
          "span.chip",
          {},
          el("bdi", {}, name),
          el(
            "button",
            { type: "button", "aria-label": `Remove ${name}`, onclick: () => remove(place) },
            icon("close"),
          ),
        ),
      ]),
    );
  }

  return { element: el("div.picker", {}, icon("search"), chips, input, list), input, show };
}

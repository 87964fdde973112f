// Builds elements. Strings become text nodes, and nothing on the page is parsed as HTML.

const SVG = "http://www.w3.org/2000/svg";
const ICONS = {
  together:
    "M6 6a2 2 0 1 0 0 .01M19 9a2 2 0 1 0 0 .01M10 19a2 2 0 1 0 0 .01M6 6.5l9 2M5 8l2.5 9M15.5 10.5l-6 7",
  rules: "M3 12h16M14 6l6 6-6 6",
  changes: "M7 20V5M3 9l4-4 4 4M17 4v15M13 15l4 4 4-4",
  trends: "M3 17l6-6 4 4 8-9M16 6h5v5",
  paths: "M3 12h4c5 0 4-7 9-7h5M7 12c5 0 4 7 9 7h5M7 12h14",
  funnel: "M3 5h18M6 12h12M10 19h4",
  recommend: "M12 3l2.5 6.5L21 12l-6.5 2.5L12 21l-2.5-6.5L3 12l6.5-2.5z",
  watches: "M6 16V11a6 6 0 0 1 12 0v5l2 2H4zM10 21h4",
  save: "M12 4v11M7 10l5 5 5-5M5 20h14",
  share: "M9 9h11v11H9zM5 15H4V4h11v1",
  refresh: "M20 12a8 8 0 1 1-2.5-5.8M19 3v4.5h-4.5",
  close: "M6 6l12 12M18 6L6 18",
  plus: "M12 5v14M5 12h14",
  search: "M11 4a7 7 0 1 0 .01 0M16 16l5 5",
  theme: "M20 14.5A8 8 0 1 1 9.5 4a7 7 0 0 0 10.5 10.5z",
  warning: "M12 4l9 16H3zM12 10v4M12 17v.01",
  lock: "M5 11h14v9H5zM8 11V8a4 4 0 0 1 8 0v3",
};

const filledFor = new WeakMap();

export const byId = (id) => document.getElementById(id);

/** el("button.primary", {onclick, "aria-label": "…"}, children). Children that are false or null are left out. */
export function el(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(properties)) {
    if (name.includes("-")) element.setAttribute(name, value);
    else element[name] = value;
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

/** Fills an element only if `value` has changed since the last time, so that the focus stays inside it. */
export function refill(element, value, children) {
  const key = JSON.stringify(value);
  if (filledFor.get(element) !== key) fill(element, children());
  filledFor.set(element, key);
}

export function icon(name) {
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("class", "icon");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", ICONS[name]);
  return svg;
}

export function button(text, onclick, { kind = "plain", symbol, ...properties } = {}) {
  return el(
    `button.button.${kind}`,
    { type: "button", onclick, ...properties },
    symbol && icon(symbol),
    text,
  );
}

/** `choices` is a list of [value, text]. */
export function select(choices, onchange, properties = {}) {
  const options = choices.map(([value, text]) => el("option", { value }, text));
  return el("select", { onchange: (event) => onchange(event.target.value), ...properties }, options);
}

export const item = (name) => el("bdi.item", {}, name || "(empty)");

export function pattern(groups) {
  const arrow = () => el("span.arrow", {}, "→");
  return el(
    "span.pattern",
    {},
    groups.map((group, place) => [place > 0 && arrow(), group.map(item)]),
  );
}

/** Shows a modal dialog, which removes itself when it closes. */
export function dialog(title, ...children) {
  const close = button("", () => box.close(), { kind: "quiet", symbol: "close", "aria-label": "Close" });
  const heading = el("h2", { id: "dialog-title" }, title);
  const box = el("dialog", { "aria-labelledby": heading.id }, el("header", {}, heading, close), children);
  box.addEventListener("close", () => box.remove());
  box.addEventListener("mousedown", (event) => event.target === box && box.close());
  document.body.appendChild(box).showModal();
  return box;
}

let toastTimer;
export function toast(text) {
  fill(byId("toast"), text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(byId("toast")), 5000);
}

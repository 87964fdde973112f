// The results as a table that sorts by any column.

import { button, el, fill, pattern } from "./dom.js";
import { explained } from "./terms.js";
import { whole } from "./times.js";

const PAGE = 50;

/** `sort` is a column's number, with a minus for descending. `onpick` gets the number of a result. */
export function table({ headings, lines }, sort = "", onsort, onpick) {
  const [column, direction] = [sort && Number(sort.replace("-", "")), sort.startsWith("-") ? -1 : 1];
  const order = lines.map((_, number) => number);
  if (headings[column]) order.sort((a, b) => direction * compare(lines[a], lines[b], column));

  const heading = ({ title, meaning }, place) => {
    const descending = place === column ? direction > 0 : place > 0;
    const control = el(
      "button",
      { onclick: () => onsort(`${descending ? "-" : ""}${place}`) },
      el("span.term", {}, title),
    );
    const sorted = place !== column ? "none" : direction > 0 ? "ascending" : "descending";
    return el("th", { scope: "col", "aria-sort": sorted }, explained(control, meaning));
  };
  const row = (number) =>
    el(
      "tr",
      { onclick: () => onpick(number) },
      el("td", {}, el("button", { title: "Show over time" }, pattern(lines[number].pattern))),
      lines[number].cells.map(({ text, bounds }) => el("td", {}, text, bounds && el("small", {}, bounds))),
    );

  const body = el("tbody");
  const more = button("", extend, { kind: "link" });
  function extend() {
    body.append(...order.slice(body.rows.length, body.rows.length + PAGE).map(row));
    fill(more, `Show more (${whole(order.length - body.rows.length)} left)`).hidden =
      body.rows.length === order.length;
  }
  extend();
  return [el("table", {}, el("thead", {}, el("tr", {}, headings.map(heading))), body), more];
}

function compare(a, b, column) {
  if (!column) return a.pattern.join().localeCompare(b.pattern.join());
  const [first, second] = [a, b].map((line) => line.cells[column - 1].order ?? Number.MAX_VALUE);
  return first - second;
}

// The table of cells or points: sorted by any column, and cut down to the rows behind one number.

import { element, make, revealIn } from "page.js";
import { rowsOf, table, valueIn } from "rows.js";
import { showTarget, state, update, watch } from "state.js";

const PAGE_ROWS = 150;
const [box, subset] = [element("rows"), element("subset")];
const [head, body] = [box.querySelector("thead tr"), box.querySelector("tbody")];
const order = { column: table.columns[0], sign: 1 };
let shownCount = PAGE_ROWS;

const alignment = (column) => (column.isText || column === table.columns[0] ? "" : "figure");
const numberOf = (text) => Number(text.replaceAll(",", ""));

// Empty cells come last either way.
function compare(one, other) {
  const [a, b] = [order.column.texts[one], order.column.texts[other]];
  if (!a || !b) return !a - !b;
  return order.sign * (order.column.isText ? a.localeCompare(b) : numberOf(a) - numberOf(b));
}

const listed = () => [...(table.subsets[subset.value] ?? table.ids.keys())].sort(compare);

function heading(column) {
  const button = make("button", { type: "button" }, column.title, " ", make("small", {}, column.unit));
  button.onclick = () => {
    Object.assign(order, { column, sign: order.column === column ? -order.sign : 1 });
    fill();
  };
  return make("th", { class: alignment(column) }, button);
}

function line(row) {
  const id = table.ids[row];
  const cells = table.columns.map((column) =>
    make("td", { class: alignment(column), "data-label": `${column.title} ${column.unit}` }, valueIn(row, column)),
  );
  return Object.assign(make("tr", { "data-id": id, tabindex: 0 }, ...cells), {
    onclick: () => showTarget(id),
    onkeydown: (event) => event.key === "Enter" && event.target.matches("tr") && showTarget(id),
    onpointerenter: () => update({ pointed: id }),
    onpointerleave: () => update({ pointed: null }),
  });
}

function fill() {
  const rows = listed();
  body.replaceChildren(...rows.slice(0, shownCount).map(line));
  table.columns.forEach((column, index) => {
    head.children[index].ariaSort = column !== order.column ? null : order.sign > 0 ? "ascending" : "descending";
  });
  element("row-count").value = `${body.rows.length.toLocaleString("en")} of ${table.count.toLocaleString("en")}`;
  element("more").hidden = rows.length <= shownCount;
  highlight();
}

function highlight() {
  for (const row of body.rows) {
    row.classList.toggle("chosen", row.dataset.id === state.chosen);
    row.classList.toggle("pointed", row.dataset.id === state.pointed);
  }
}

function revealChosen() {
  const own = rowsOf(state.chosen);
  if (own.length && !body.querySelector(".chosen")) {
    if (!listed().some((row) => own.includes(row))) subset.value = "";
    shownCount = Math.max(shownCount, 1 + listed().findIndex((row) => own.includes(row)));
    fill();
  }
  if (own.length) revealIn(box, body.querySelector(".chosen"));
}

head.append(...table.columns.map(heading));
subset.onchange = fill;
element("more").onclick = () => {
  shownCount += PAGE_ROWS;
  fill();
};
for (const button of document.querySelectorAll("[data-subset]")) {
  button.onclick = () => {
    subset.value = button.dataset.subset;
    fill();
    element("targets").scrollIntoView({ block: "nearest" });
  };
}
fill();
watch(["chosen", "pointed"], highlight);
watch(["chosen"], revealChosen);

// The numbers of each cell or point. The data's layout is set in table.py.

import { dataOf, make } from "page.js";
import { showTarget } from "state.js";

export const table = dataOf("table-data");
export const noun = table.columns[0]?.title ?? "Track";

const rowsOfId = Map.groupBy(table.ids.keys(), (row) => table.ids[row]);
export const rowsOf = (id) => rowsOfId.get(id) ?? [];
export const filledIn = (row) => table.columns.slice(1).filter(({ texts }) => texts[row]);

// A frame or a time is a button that leads to it.
export function valueIn(row, { texts, moment }) {
  if (!moment || !texts[row]) return texts[row];
  const button = make("button", { type: "button", class: "link" }, texts[row]);
  button.onclick = (event) => {
    event.stopPropagation();
    showTarget(table.ids[row], moment, Number(texts[row]));
  };
  return button;
}

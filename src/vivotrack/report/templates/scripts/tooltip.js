// Names what the pointer is on, in the picture or in a plot.

import { clamp, element, make } from "page.js";
import { filledIn, noun, rowsOf } from "rows.js";
import { update } from "state.js";

const MOST_LINES = 4;
const OFFSET_PX = 14;
const tooltip = element("tooltip");

export function pointAt(id, event) {
  update({ pointed: id });
  tooltip.hidden = id === null;
  if (id === null) return;
  const lines = rowsOf(id).slice(0, 1).flatMap((row) =>
    filledIn(row)
      .filter(({ moment }) => !moment)
      .map(({ title, texts, unit }) => make("p", {}, `${title}: ${texts[row]} ${unit}`)),
  );
  tooltip.replaceChildren(make("b", {}, `${noun} ${id}`), ...lines.slice(0, MOST_LINES));
  const { clientWidth, clientHeight } = document.documentElement;
  tooltip.style.left = `${clamp(event.clientX + OFFSET_PX, 0, clientWidth - tooltip.offsetWidth)}px`;
  tooltip.style.top = `${clamp(event.clientY + OFFSET_PX, 0, clientHeight - tooltip.offsetHeight)}px`;
}

addEventListener("scroll", () => (tooltip.hidden = true));

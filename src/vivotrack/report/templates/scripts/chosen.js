// The card under the player: the chosen target's numbers, and how to open the same place in the viewer.

import { targetIn } from "clip.js";
import { element, make } from "page.js";
import { filledIn, noun, rowsOf, valueIn } from "rows.js";
import { state, update, watch } from "state.js";

// The page holds no path, since it is passed on. While it lies in its folder, its own address has one.
function folder() {
  const [, path] = location.protocol === "file:" ? (location.pathname.match(/^(.*)\/report\.html$/) ?? []) : [];
  if (!path || location.host) return "FOLDER";
  const text = new URLSearchParams(`path=${path.replace(/[+&]/g, encodeURIComponent)}`).get("path");
  return /^\/[a-z]:/i.test(text) ? `"${text.slice(1)}"` : `'${text.replaceAll("'", "'\\''")}'`;
}

function numbers(row) {
  const entries = filledIn(row).map((column) => {
    const unit = column.moment === "frame" ? "" : ` ${column.unit}`;
    return make("div", {}, make("dt", {}, column.title), make("dd", {}, valueIn(row, column), unit));
  });
  return make("dl", {}, ...entries);
}

function showPlace() {
  const { chosen, picture, doubt } = state;
  if (chosen === null) return;
  const target = targetIn(picture, chosen);
  const isNamed = !doubt || doubt.isPictured;
  const [track, frame] = [doubt?.track ?? target?.track ?? chosen, isNamed ? picture.frame : doubt.frame];
  element("chosen-status").value = isNamed
    ? `${target?.status ?? "not drawn"} in frame ${frame}`
    : `frame ${frame} did not fit in this page: open it in the viewer`;
  element("command").textContent = `vivotrack view ${folder()} --track ${track} --frame ${frame}`;
}

element("unchoose").onclick = () => update({ chosen: null, doubt: null });
watch(["chosen"], () => {
  element("chosen").hidden = state.chosen === null;
  element("chosen-name").textContent = `${noun} ${state.chosen}`;
  element("chosen-numbers").replaceChildren(...rowsOf(state.chosen).map(numbers));
});
watch(["chosen", "picture", "doubt"], showPlace);

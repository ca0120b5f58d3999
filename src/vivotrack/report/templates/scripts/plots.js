// Links the figures with the player, by a layer over each. Its places are percentages, as plotting.py gives them.

import { nearest } from "clip.js";
import { clamp, dataOf, least } from "page.js";
import { show, showTarget, state, watch } from "state.js";
import { pointAt } from "tooltip.js";

const REACH_PX = 10;

function shape(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

function distanceToLine([x, y], points) {
  const distances = points.map(([x0, y0], index) => {
    const [x1, y1] = points[index + 1] ?? points[index];
    const [dx, dy] = [x1 - x0, y1 - y0];
    const along = clamp(((x - x0) * dx + (y - y0) * dy) / (dx * dx + dy * dy || 1), 0, 1);
    return Math.hypot(x - x0 - along * dx, y - y0 - along * dy);
  });
  return Math.min(...distances);
}

// What lies under the pointer: the `id` of a cell and a `time`, of which either may be null.
function under(event, layer, { marks, clock }) {
  const { left, top, width, height } = layer.getBoundingClientRect();
  const pointer = [event.clientX - left, event.clientY - top];
  const distance = ({ points }) => distanceToLine(pointer, points.map(([x, y]) => [(x * width) / 100, (y * height) / 100]));
  const mark = least(marks, distance);
  const share = clock && ((100 * pointer[0]) / width - clock.box[0]) / (clock.box[2] - clock.box[0]);
  return {
    id: mark && distance(mark) < REACH_PX ? mark.id : null,
    time: clock && clock.times[0] + clamp(share, 0, 1) * (clock.times[1] - clock.times[0]),
  };
}

function drawLayer(layer, { marks, clock }) {
  const marked = marks.filter(({ id }) => id === state.chosen || id === state.pointed);
  const shapes = marked.map(({ id, points }) => shape("polyline", { "data-id": id, points: [...points, points.at(-1)].join(" ") }));
  const share = clock && (state.picture?.time - clock.times[0]) / (clock.times[1] - clock.times[0]);
  if (clock && share >= 0 && share <= 1) {
    const [left, y1, right, y2] = clock.box;
    const x = left + share * (right - left);
    shapes.push(shape("line", { x1: x, x2: x, y1, y2 }));
  }
  layer.replaceChildren(...shapes);
}

function link(figure, plot) {
  const layer = shape("svg", { class: "layer", viewBox: "0 0 100 100", preserveAspectRatio: "none" });
  figure.querySelector(".plot").append(layer);
  layer.onpointermove = (event) => pointAt(under(event, layer, plot).id, event);
  layer.onpointerleave = () => pointAt(null);
  layer.onclick = (event) => {
    const { id, time } = under(event, layer, plot);
    if (id !== null) showTarget(id, ...(time === null ? [] : ["time", time]));
    else if (time !== null) show({ picture: nearest("time", time) });
  };
  watch(["picture", "chosen", "pointed"], () => drawLayer(layer, plot));
}

dataOf("plot-data").forEach((plot, index) => {
  const figure = document.querySelectorAll("figure")[index];
  figure.querySelector("a[download]").href = figure.querySelector("img").src;
  if (plot.marks.length || plot.clock) link(figure, plot);
});

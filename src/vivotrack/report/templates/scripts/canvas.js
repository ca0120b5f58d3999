// Draws the present picture with the tracks over it. Lengths here are in CSS pixels, so text is one size on any screen.

import { clip, mapped, targetIn } from "clip.js";
import { clamp, element, least } from "page.js";
import { state } from "state.js";

const TRAIL_PICTURES = 15;
const ZOOM = 3;
const FONT_PX = 12;
const REACH_PX = 14; // how far outside a target the pointer still finds it

export const canvas = element("picture");
const pen = canvas.getContext("2d");
const images = new Map();
let view = { corner: clip.origin, scale: 1, size: [1, 1] };

export const onCanvas = (place) => place.map((along, axis) => (along - view.corner[axis]) * view.scale);
const fromTissue = (place) => onCanvas(mapped(state.picture.toImage, place));

// A point that is out of view is marked at the edge of the frame.
function centreOf({ centre, status }) {
  const inset = status === "out of view" ? 4 / view.scale : -Infinity;
  const [origin, size] = [clip.origin, clip.size];
  return onCanvas(centre.map((along, axis) => clamp(along, origin[axis] + inset, origin[axis] + size[axis] - inset)));
}

export function targetAt(x, y) {
  const distance = (target) => Math.hypot(centreOf(target)[0] - x, centreOf(target)[1] - y);
  const target = least(state.picture.targets, distance);
  return target && distance(target) < target.radius * view.scale + REACH_PX ? target : null;
}

// What to zoom in on, if anything: a close-up has nothing round it.
function focus({ picture, chosen }) {
  if (picture.isWhole) return element("zoom").checked ? targetIn(picture, chosen)?.centre : null;
  const [left, top, width, height] = (picture.patches.find(({ id }) => id === chosen) ?? picture.patches[0]).box;
  return [left + width / 2, top + height / 2];
}

function prepare() {
  const [middle, size] = [focus(state), [canvas.clientWidth, canvas.clientHeight]];
  const zoom = middle ? ZOOM : 1;
  const corner = clip.origin.map((start, axis) => {
    const side = clip.size[axis] / zoom;
    return middle ? clamp(middle[axis] - side / 2, start, start + clip.size[axis] - side) : start;
  });
  view = { corner, size, scale: (zoom * size[0]) / clip.size[0] };
  const density = Math.max(devicePixelRatio, 2); // sharp in print too
  [canvas.width, canvas.height] = size.map((side) => Math.round(side * density));
  pen.scale(density, density);
  Object.assign(pen, { font: `600 ${FONT_PX}px system-ui, sans-serif`, lineJoin: "round" });
}

function stroke(points, isClosed = false) {
  pen.beginPath();
  for (const [x, y] of points) pen.lineTo(x, y);
  if (isClosed) pen.closePath();
  pen.stroke();
}

// Kept whole inside the canvas, since a cut number reads as another.
function write(text, colour, x, y) {
  const corner = [clamp(x, 2, view.size[0] - pen.measureText(text).width - 2), clamp(y, FONT_PX, view.size[1] - 4)];
  Object.assign(pen, { strokeStyle: "#000b", fillStyle: colour, lineWidth: 3 });
  pen.strokeText(text, ...corner);
  pen.fillText(text, ...corner);
}

const isInSight = (point, slack) => point.every((along, axis) => along > -slack && along < view.size[axis] + slack);

function drawShape(target, [x, y], radius) {
  if (target.status === "lost") {
    for (const slope of [1, -1]) stroke([-radius, radius].map((step) => [x + step, y + slope * step]));
  } else if (target.status === "out of view") {
    pen.strokeRect(x - 2.5, y - 2.5, 5, 5);
  } else if (target.outline.length) {
    stroke(target.outline.map(onCanvas), true);
  } else {
    pen.beginPath();
    pen.arc(x, y, radius, 0, 2 * Math.PI);
    pen.stroke();
  }
}

function drawTarget(target) {
  const isMarked = target.id === state.chosen || target.id === state.pointed;
  const [centre, radius] = [centreOf(target), Math.max(target.radius * view.scale, 3)];
  const opacity = state.chosen === null || isMarked ? 1 : 0.55;
  Object.assign(pen, { strokeStyle: target.colour, lineWidth: isMarked ? 2.6 : 1.4, globalAlpha: 0.65 * opacity });
  if (isMarked || target.status === "seen") stroke(target.trail(isMarked ? Infinity : TRAIL_PICTURES).map(fromTissue));
  pen.globalAlpha = opacity;
  pen.setLineDash(["covered", "hidden"].includes(target.status) ? [3, 3] : []);
  drawShape(target, centre, radius);
  pen.setLineDash([]);
  pen.globalAlpha = 1;
  if ((isMarked || element("show-ids").checked) && isInSight(centre, radius)) {
    write(target.id, isMarked ? "white" : target.colour, centre[0] + 0.75 * radius + 3, centre[1] - 0.75 * radius - 3);
  }
}

function drawMargin(vertices) {
  vertices.forEach((vertex, index) => {
    const next = vertices[(index + 1) % vertices.length];
    Object.assign(pen, { strokeStyle: clip.marginColours[vertex.isSeen & next.isSeen], lineWidth: 2 });
    stroke([onCanvas(vertex.place), onCanvas(next.place)]);
  });
}

function drawGuide({ line, label, vessel }) {
  const points = line.map(fromTissue);
  const isChosen = vessel !== null && vessel === state.vessel;
  Object.assign(pen, { strokeStyle: isChosen ? "white" : "#fffa", lineWidth: isChosen ? 3 : 1 });
  stroke(points);
  const middle = points[(points.length - 1) >> 1];
  if (isInSight(middle, FONT_PX)) write(label, "white", middle[0] + 4, middle[1] - 5);
}

function drawScaleBar() {
  const perMicrometre = view.scale / clip.pixelWidthUm;
  const longest = (0.18 * view.size[0]) / perMicrometre;
  const decade = 10 ** Math.floor(Math.log10(longest));
  const length = decade * [5, 2, 1].find((factor) => factor * decade <= longest);
  write(`${Number(length.toPrecision(1))} µm`, "white", 14, view.size[1] - 22);
  pen.fillRect(14, view.size[1] - 16, length * perMicrometre, 4);
}

function imageOf(uri) {
  if (!images.has(uri)) images.set(uri, Object.assign(new Image(), { onload: draw, src: uri }));
  return images.get(uri);
}

// The last picture stays until the next has loaded, so that tracks are never shown over another frame.
export function draw() {
  const { frame, patches, targets, margins } = state.picture;
  if (!patches.map(({ uri }) => imageOf(uri)).every((image) => image.naturalWidth)) return;
  prepare();
  for (const { uri, box } of patches) {
    pen.drawImage(imageOf(uri), ...onCanvas(box.slice(0, 2)), box[2] * view.scale, box[3] * view.scale);
  }
  if (clip.pixelWidthUm) drawScaleBar();
  if (element("show-tracks").checked) {
    clip.guides.filter(({ frames }) => frames[0] <= frame && frame < frames[1]).forEach(drawGuide);
    margins.forEach(drawMargin);
    targets.forEach(drawTarget);
  }
  canvas.setAttribute("aria-label", `The tracks over frame ${frame}`);
}

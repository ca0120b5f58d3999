"use strict";
// Draws the preview's pictures with the tracks over them. The data's layout is set in player.py.

const CANVAS_SIDE = 1280;
const TRAIL_PICTURES = 15;
const MOST_NUMBERED = 30; // with more targets in view, numbers start switched off
const STEP_MS = { least: 20, most: 250, untimed: 100 }; // a time lapse is sped up, a high-speed clip slowed down

const element = (id) => document.getElementById(id);
const data = JSON.parse(element("player-data").textContent);
const unpack = (text) => new Int16Array(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer);
const [pictureOf, centres, radii, vertexCounts, vertices] =
  [data.picture, data.centre, data.radius, data.vertexCount, data.vertices].map(unpack);

const canvas = document.querySelector("#player canvas");
const pen = canvas.getContext("2d");
const zoom = CANVAS_SIDE / Math.max(...data.size);
const perStep = zoom / data.stepsPerPixel;
[canvas.width, canvas.height] = data.size.map((side) => Math.ceil(side * zoom));

const targetsIn = data.frames.map(() => []);
let row = 0;
let firstVertex = 0;
for (const [id, count, colour] of data.tracks) {
  for (const firstRow = row; row < firstRow + count; firstVertex += vertexCounts[row++]) {
    targetsIn[pictureOf[row]].push({ id, colour, row, firstRow, firstVertex });
  }
}

const pictures = data.pictures.map((source) => Object.assign(new Image(), { src: source }));
let shown = 0;
let chosenId = null;
let timer = null;

const unpacked = (values, index) => [values[2 * index] * perStep, values[2 * index + 1] * perStep];
const toCanvas = ([x, y]) => [(x - data.origin[0]) * zoom, (y - data.origin[1]) * zoom];
const toPixels = ([x, y]) => [x / zoom + data.origin[0], y / zoom + data.origin[1]];
const toTissue = data.frames.map((_, picture) => {
  const [a, b, c, d, e, f] = data.imageToTissue?.[picture] ?? [1, 0, 0, 0, 1, 0];
  return new DOMMatrix([a, d, b, e, c, f]);
});
const toImage = toTissue.map((pose) => pose.inverse());

function mapped(pose, [x, y]) {
  return [pose.a * x + pose.c * y + pose.e, pose.b * x + pose.d * y + pose.f];
}

function stroke(points, isClosed = false) {
  pen.beginPath();
  for (const [x, y] of points) pen.lineTo(x, y);
  if (isClosed) pen.closePath();
  pen.stroke();
}

function write(text, x, y) {
  pen.save();
  Object.assign(pen, { strokeStyle: "#000a", lineWidth: 4 });
  pen.strokeText(text, x, y);
  pen.fillText(text, x, y);
  pen.restore();
}

// A trail lies on the tissue, so it moves with each breath.
function trail(target, length) {
  const points = [];
  for (let row = Math.max(target.firstRow, target.row - length); row <= target.row; row++) {
    const onTissue = mapped(toTissue[pictureOf[row]], toPixels(unpacked(centres, row)));
    points.push(toCanvas(mapped(toImage[shown], onTissue)));
  }
  return points;
}

function drawTarget(target) {
  const isChosen = target.id === chosenId;
  const [x, y] = unpacked(centres, target.row);
  const radius = Math.abs(radii[target.row]) * perStep;
  const opacity = chosenId === null || isChosen ? 1 : 0.3;
  Object.assign(pen, { strokeStyle: target.colour, fillStyle: target.colour, lineWidth: isChosen ? 4 : 2.2 });
  pen.globalAlpha = 0.65 * opacity;
  stroke(trail(target, isChosen ? Infinity : TRAIL_PICTURES));
  pen.globalAlpha = opacity;
  pen.setLineDash(radii[target.row] < 0 ? [4, 5] : []);
  if (vertexCounts[target.row]) {
    stroke(Array.from({ length: vertexCounts[target.row] }, (_, i) => unpacked(vertices, target.firstVertex + i)), true);
  } else {
    pen.beginPath();
    pen.arc(x, y, radius, 0, 2 * Math.PI);
    pen.stroke();
  }
  pen.setLineDash([]);
  if (isChosen || element("show-ids").checked) write(target.id, x + 0.75 * radius + 5, y - 0.75 * radius - 4);
}

function drawScaleBar() {
  const longest = 0.18 * data.size[0] * data.pixelWidthUm;
  const decade = 10 ** Math.floor(Math.log10(longest));
  const length = decade * [5, 2, 1].find((factor) => factor * decade <= longest);
  pen.fillStyle = "white";
  pen.fillRect(24, canvas.height - 28, (length / data.pixelWidthUm) * zoom, 6);
  write(`${Number(length.toPrecision(1))} µm`, 24, canvas.height - 38);
}

function drawGuide({ line, label }) {
  const points = line.map((point) => toCanvas(mapped(toImage[shown], point)));
  stroke(points);
  pen.fillStyle = "white";
  write(label, points[0][0] + 6, points[0][1] + 4);
}

function draw() {
  pen.reset();
  Object.assign(pen, { font: "600 20px system-ui, sans-serif", lineJoin: "round" });
  if (pictures.length) pen.drawImage(pictures[shown], 0, 0, canvas.width, canvas.height);
  if (data.pixelWidthUm) drawScaleBar();
  if (!element("show-tracks").checked) return;
  Object.assign(pen, { strokeStyle: "#fffb", lineWidth: 1.6 });
  data.guides.filter(({ frames }) => frames[0] <= data.frames[shown] && data.frames[shown] < frames[1]).forEach(drawGuide);
  targetsIn[shown].forEach(drawTarget);
}

function show(picture) {
  element("seek").value = shown = picture;
  element("clock").value = `frame ${data.frames[shown]}` + (data.times ? ` · ${data.times[shown].toFixed(2)} s` : "");
  if (pictures.length && !pictures[shown].complete) pictures[shown].onload = () => show(shown);
  else draw();
}

function setPlaying(isPlaying) {
  const last = data.frames.length - 1;
  const trueStep = data.times && last ? (1000 * (data.times[last] - data.times[0])) / last : STEP_MS.untimed;
  const step = Math.min(Math.max(trueStep, STEP_MS.least), STEP_MS.most);
  clearInterval(timer);
  timer = isPlaying ? setInterval(() => show(shown === last ? 0 : shown + 1), step) : null;
  element("play").textContent = isPlaying ? "Pause" : "Play";
}

// Go to the picture nearest to the doubtful frame, among those that show the track.
function choose(button) {
  chosenId = button.dataset.track === chosenId ? null : button.dataset.track;
  for (const other of doubts) other.setAttribute("aria-pressed", other.dataset.track === chosenId);
  setPlaying(false);
  const cost = (picture) =>
    Math.abs(data.frames[picture] - button.dataset.frame) + 1e9 * !targetsIn[picture].some(({ id }) => id === chosenId);
  show([...data.frames.keys()].reduce((best, picture) => (cost(picture) < cost(best) ? picture : best)));
}

const doubts = document.querySelectorAll(".doubts button");
if (data.frames.length) {
  element("seek").max = data.frames.length - 1;
  element("seek").oninput = (event) => show(Number(event.target.value));
  element("play").onclick = canvas.onclick = () => setPlaying(timer === null);
  element("show-ids").checked = targetsIn.every((targets) => targets.length <= MOST_NUMBERED);
  element("show-ids").onchange = element("show-tracks").onchange = draw;
  for (const button of doubts) button.onclick = () => choose(button);
  show(0);
}

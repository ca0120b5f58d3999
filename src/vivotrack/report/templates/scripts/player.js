// The player's controls, and the pointer on its picture.

import { canvas, draw, targetAt } from "canvas.js";
import { clip, nearest, pictures, picturesFor } from "clip.js";
import { clamp, element } from "page.js";
import { show, state, update, watch } from "state.js";
import { pointAt } from "tooltip.js";

const MOST_NUMBERED = 30; // with more targets in view, numbers start switched off
const STEP_MS = { least: 20, most: 250, untimed: 100 }; // a time lapse is sped up, a high-speed clip slowed down
const STEP_OF_KEY = { ArrowLeft: -1, ArrowRight: 1 };
let timer;

function step(by) {
  const later = picturesFor(state.chosen).filter(({ frame }) => by * (frame - state.picture.frame) > 0);
  update({ isPlaying: false, picture: later.at(by > 0 ? 0 : -1) ?? state.picture });
}

// While a doubt is open, its own frames play over and over.
function playOn() {
  clearTimeout(timer);
  if (!state.isPlaying) return;
  const { picture, doubt, chosen } = state;
  const loop = picturesFor(chosen).filter(({ frame }) => !doubt || Math.abs(frame - doubt.frame) <= clip.reach);
  const next = loop.find(({ frame }) => frame > picture.frame) ?? loop[0] ?? picture;
  const trueMs = clip.times ? 1000 * Math.abs(next.time - picture.time) : STEP_MS.untimed;
  if (next === picture) update({ isPlaying: false });
  else timer = setTimeout(() => update({ picture: next }), clamp(trueMs, STEP_MS.least, STEP_MS.most));
}

function showPlace() {
  const { frame, time } = state.picture;
  const inFile = clip.firstFrame ? ` (${frame + clip.firstFrame} in the file)` : "";
  element("seek").value = frame;
  element("clock").value = `frame ${frame}${inFile}` + (clip.times ? ` · ${time.toFixed(2)} s` : "");
}

function start() {
  Object.assign(element("seek"), { min: pictures[0].frame, max: pictures.at(-1).frame });
  element("seek").oninput = ({ target }) => update({ doubt: null, picture: nearest("frame", Number(target.value)) });
  element("play").onclick = () => update({ isPlaying: !state.isPlaying });
  element("back").onclick = () => step(-1);
  element("forward").onclick = () => step(1);
  element("review").onkeydown = (event) => {
    if (!(event.key in STEP_OF_KEY) || event.altKey || event.target.matches("select")) return;
    event.preventDefault();
    step(STEP_OF_KEY[event.key]);
  };
  element("show-ids").checked = pictures.every(({ targets }) => targets.length <= MOST_NUMBERED);
  for (const id of ["show-ids", "show-tracks", "zoom"]) element(id).onchange = draw;

  const idUnder = ({ offsetX, offsetY }) => targetAt(offsetX, offsetY)?.id ?? null;
  canvas.onpointermove = (event) => pointAt(idUnder(event), event);
  canvas.onpointerleave = () => pointAt(null);
  canvas.onclick = (event) => update({ chosen: idUnder(event), doubt: null, vessel: null, isPlaying: false });
  for (const button of document.querySelectorAll("button.go")) {
    const { frame, vessel } = button.dataset;
    button.onclick = () => show({ picture: nearest("frame", Number(frame)), vessel: Number(vessel) || null });
  }

  new ResizeObserver(draw).observe(canvas);
  watch(["picture", "chosen", "pointed", "vessel"], draw);
  watch(["picture"], showPlace);
  watch(["picture", "isPlaying"], playOn);
  watch(["isPlaying"], () => (element("play").textContent = state.isPlaying ? "Pause" : "Play"));
}

if (pictures.length) start();

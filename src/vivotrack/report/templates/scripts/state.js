// What the reader is looking at. Every part of the page changes it through `update`, and follows it through `watch`.

import { nearest, pictures } from "clip.js";
import { element } from "page.js";

export const state = {
  picture: pictures[0],
  chosen: null, // the id of a cell or point
  pointed: null, // the id under the pointer
  doubt: null, // the `track` and `frame` of the doubt that is open
  vessel: null,
  isPlaying: false,
};
const watchers = [];

export function watch(names, react) {
  watchers.push({ names, react });
  react();
}

export function update(changes) {
  const changed = Object.keys(changes).filter((name) => changes[name] !== state[name]);
  Object.assign(state, changes);
  for (const { names, react } of watchers) if (names.some((name) => changed.includes(name))) react();
}

// Stop, and bring the player into sight with these changes.
export function show(changes) {
  update({ isPlaying: false, doubt: null, vessel: null, ...changes });
  element("picture").scrollIntoView({ block: "nearest" });
}

// Show a target at a `frame` or a `time`, or else as near to the present picture as it comes.
export function showTarget(id, key = "frame", value = state.picture?.frame) {
  show({ chosen: id, picture: nearest(key, value, id) });
}

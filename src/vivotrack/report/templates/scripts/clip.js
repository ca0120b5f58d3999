// The pictures, and the targets in each. Places are in the video's pixels. The data's layout is set in player.py.

import { dataOf, least } from "page.js";

export const clip = dataOf("player-data");

async function unpacked(columns) {
  const entries = Object.entries(columns).map(async ([name, text]) => {
    const bytes = new Blob([Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0))]);
    const whole = await new Response(bytes.stream().pipeThrough(new DecompressionStream("deflate"))).arrayBuffer();
    return [name, new Int16Array(whole)];
  });
  return Object.fromEntries(await Promise.all(entries));
}

const [rows, margins] = await Promise.all([clip.rows, clip.margins].map(unpacked));
const place = (steps, index) => [0, 1].map((axis) => steps[2 * index + axis] / clip.stepsPerPixel + clip.origin[axis]);
const closeUps = Map.groupBy(clip.closeUps, ({ frame }) => frame);

export const pictures = clip.frames.map((frame, index) => {
  const [a, b, c, d, e, f] = clip.imageToTissue?.[index] ?? [1, 0, 0, 0, 1, 0];
  const [uri, toTissue] = [clip.pictures?.[frame], new DOMMatrix([a, d, b, e, c, f])];
  return {
    frame,
    time: clip.times?.[index] ?? frame,
    isWhole: !closeUps.has(frame),
    patches: closeUps.get(frame) ?? (uri ? [{ uri, box: [...clip.origin, ...clip.size] }] : []),
    toTissue,
    toImage: toTissue.inverse(),
    targets: [],
    margins: [],
  };
});

// One track in one picture. `id` is that of its cell, which may be made of several tracks.
class Target {
  constructor(fields) {
    Object.assign(this, fields);
  }
  get centre() {
    return place(rows.centre, this.row);
  }
  get radius() {
    return rows.radius[this.row] / clip.stepsPerPixel;
  }
  get colour() {
    return clip.palette[rows.tint[this.row]];
  }
  get status() {
    return clip.statuses[rows.status[this.row]];
  }
  get outline() {
    return Array.from({ length: rows.vertexCount[this.row] }, (_, i) => place(rows.vertices, this.firstVertex + i));
  }
  // Where it has been, in tissue coordinates.
  trail(length) {
    const first = Math.max(this.firstRow, this.row - length);
    return Array.from({ length: this.row + 1 - first }, (_, i) =>
      mapped(pictures[rows.picture[first + i]].toTissue, place(rows.centre, first + i)),
    );
  }
}

let [row, firstVertex] = [0, 0];
for (const [track, id, count] of clip.tracks) {
  for (const firstRow = row; row < firstRow + count; firstVertex += rows.vertexCount[row++]) {
    pictures[rows.picture[row]].targets.push(new Target({ track, id, row, firstRow, firstVertex }));
  }
}
margins.picture.forEach((index, vertex) => {
  const margin = (pictures[index].margins[margins.number[vertex]] ??= []);
  margin.push({ place: place(margins.vertices, vertex), isSeen: margins.isSeen[vertex] });
});

const idOfTrack = new Map(clip.tracks);
export const idOf = (track) => idOfTrack.get(track) ?? track;
export const targetIn = (picture, id) => picture.targets.find((target) => target.id === id);

export function mapped(pose, [x, y]) {
  return [pose.a * x + pose.c * y + pose.e, pose.b * x + pose.d * y + pose.f];
}

// The whole pictures, and the close-ups of one target.
export const picturesFor = (id) => pictures.filter(({ isWhole, patches }) => isWhole || patches.some((one) => one.id === id));

// The picture nearest to a `frame` or a `time`, among those that show the target if any does.
export function nearest(key, value, id = null) {
  const all = picturesFor(id);
  const showing = id === null ? [] : all.filter((picture) => targetIn(picture, id));
  return least(showing.length ? showing : all, (picture) => Math.abs(picture[key] - value));
}

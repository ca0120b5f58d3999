// Small helpers for the document. Text goes in through `make` and textContent only, so it is never taken for markup.

export const element = (id) => document.getElementById(id);
export const dataOf = (id) => JSON.parse(element(id).textContent);
export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

export function make(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

export function least(items, cost) {
  let [best, lowest] = [undefined, Infinity];
  for (const item of items) if (cost(item) < lowest) [best, lowest] = [item, cost(item)];
  return best;
}

// Scrolls the box alone, and leaves the page where it is.
export function revealIn(box, item) {
  const [outer, inner] = [box, item].map((one) => one.getBoundingClientRect());
  if (inner.top < outer.top + outer.height / 4 || inner.bottom > outer.bottom) {
    box.scrollTop += (inner.top + inner.bottom - outer.top - outer.bottom) / 2;
  }
}

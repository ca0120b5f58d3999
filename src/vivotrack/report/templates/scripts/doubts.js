// The list of doubts. Each opens at the frame that it names.

import { idOf, picturesFor } from "clip.js";
import { element, least, revealIn } from "page.js";
import { show, state, watch } from "state.js";

const list = element("doubts");
const buttons = [...list.querySelectorAll("button")];

function open(button) {
  const [track, frame] = [button.dataset.track, Number(button.dataset.frame)];
  const picture = least(picturesFor(idOf(track)), (one) => Math.abs(one.frame - frame));
  show({ chosen: idOf(track), picture, doubt: { button, track, frame, isPictured: picture.frame === frame } });
}

function highlight() {
  for (const button of buttons) {
    button.ariaPressed = button === state.doubt?.button;
    button.classList.toggle("chosen", idOf(button.dataset.track) === state.chosen);
  }
  const first = list.querySelector(".chosen:not([hidden])");
  if (first && !state.doubt) revealIn(list, first);
}

for (const button of buttons) button.onclick = () => open(button);
element("doubt-kind").onchange = ({ target }) => {
  for (const button of buttons) button.hidden = ![button.dataset.kind, ""].includes(target.value);
};
watch(["chosen", "doubt"], highlight);

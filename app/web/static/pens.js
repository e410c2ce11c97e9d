// The two ways to move the pad's pen: a pointer (mouse, stylus or finger), and the keyboard.

import { byId } from "./dom.js";
import { onPad } from "./pad.js";
import { HEIGHT, PEN_WIDTH, WIDTH } from "./sheet.js";

const STEP = 20; // pad units for each press of an arrow
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export function attachPointer(pad) {
  const surface = byId("pad");
  let writing = null; // the pointer that came first: a second finger or a palm is ignored

  function position({ clientX, clientY }) {
    const toPad = surface.querySelector("svg").getScreenCTM().inverse();
    return onPad(new DOMPoint(clientX, clientY).matrixTransform(toPad), PEN_WIDTH);
  }

  surface.addEventListener("pointerdown", (event) => {
    if (writing !== null || event.button !== 0) return;
    writing = event.pointerId;
    surface.setPointerCapture(writing);
    pad.lowerPen(position(event));
  });
  surface.addEventListener("pointermove", (event) => {
    if (event.pointerId !== writing) return;
    // Every sample since the last frame, where the browser offers them (HTTPS or localhost).
    const samples = event.getCoalescedEvents?.() ?? [];
    pad.movePen(...(samples.length ? samples : [event]).map(position));
  });
  surface.addEventListener("lostpointercapture", (event) => {
    if (event.pointerId !== writing) return;
    writing = null;
    pad.liftPen();
  });
  // Despite touch-action, Chromium flings after a quick stroke, and spends the next tap on stopping.
  surface.addEventListener("touchmove", (event) => event.preventDefault(), { passive: false });
}

export function attachKeyboard(pad) {
  const surface = byId("pad");
  const held = new Set(); // two arrows together make a diagonal
  let nib;

  function moveTo(point) {
    nib = onPad(point, STEP);
    byId("nib").setAttribute("transform", `translate(${nib.x} ${nib.y})`);
    pad.movePen(nib);
  }

  function step() {
    const along = (axis) => STEP * [...held].reduce((sum, key) => sum + ARROWS[key][axis], 0);
    moveTo({ x: nib.x + along(0), y: nib.y + along(1) });
  }

  surface.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key in ARROWS) {
      held.add(event.key);
      step();
    } else if (event.key === " " || event.key === "Enter") {
      if (!event.repeat) pad.penIsDown ? pad.liftPen() : pad.lowerPen(nib);
    } else return;
    event.preventDefault();
  });
  surface.addEventListener("keyup", (event) => held.delete(event.key));
  surface.addEventListener("blur", () => {
    held.clear();
    pad.liftPen();
  });
  document.addEventListener("keydown", (event) => {
    if (event.target.closest("dialog, select")) return;
    if (event.key === "Escape") pad.clear();
    if (event.key === "z" && (event.ctrlKey || event.metaKey)) pad.undo();
  });
  moveTo({ x: WIDTH / 2, y: HEIGHT / 4 });
}

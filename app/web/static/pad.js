// The pad: shows a sheet, keeps the earlier ones for undo, and outlines the digits that were read.

import { byId, notify, shape } from "./dom.js";
import { BLANK, HEIGHT, PEN_WIDTH, WIDTH, curve, isBlank } from "./sheet.js";

const UNDO_STEPS = 100;
const BOX_MARGIN = 5; // pad units
const BADGE_RADIUS = 11;

export class Pad {
  sheet = BLANK;
  penIsDown = false;
  #earlier = [];
  #hint = byId("pad-hint").textContent;
  #onChange;

  /** `onChange(continued)` is told whether the sheet only grew, or became another one. */
  constructor(onChange) {
    this.#onChange = onChange;
    byId("strokes").setAttribute("stroke-width", PEN_WIDTH);
    this.#render();
  }

  set hint(text) {
    this.#hint = text;
    this.#render();
  }

  lowerPen(point) {
    const { strokes, photo } = this.sheet;
    this.#remember();
    this.penIsDown = true;
    this.#show({ ...BLANK, strokes: [...strokes, [point]] }, !photo);
  }

  movePen(...points) {
    if (!this.penIsDown) return;
    const { strokes } = this.sheet;
    this.#show({ ...BLANK, strokes: strokes.with(-1, [...strokes.at(-1), ...points]) }, true);
  }

  liftPen() {
    if (!this.penIsDown) return;
    this.penIsDown = false;
    this.#show(this.sheet, true);
  }

  replace(sheet) {
    this.#remember();
    this.#show(sheet, false);
  }

  clear() {
    if (!isBlank(this.sheet)) this.replace(BLANK);
  }

  undo() {
    this.penIsDown = false;
    if (this.#earlier.length) this.#show(this.#earlier.pop(), false);
  }

  /** Outline digits, whose boxes are in the pixels of the file that was sent. */
  outline(digits) {
    const place = this.sheet.photo ? this.sheet.photo.place : { x: 0, y: 0, scale: 1 };
    byId("boxes").replaceChildren(...(place ? digits.map((digit) => box(digit, place)) : []));
  }

  #remember() {
    this.penIsDown = false;
    this.#earlier = [...this.#earlier, this.sheet].slice(-UNDO_STEPS);
  }

  #show(sheet, continued) {
    if (sheet.photo !== this.sheet.photo) showPhoto(sheet.photo);
    this.sheet = sheet;
    this.#render();
    this.#onChange(continued);
  }

  #render() {
    const { strokes, photo } = this.sheet;
    const paths = strokes.map((points) => shape("path", { d: curve(points) }));
    byId("strokes").replaceChildren(...paths);
    const unseen = photo && !photo.place ? `This browser cannot show ${photo.file.name}` : "";
    notify(byId("pad-hint"), isBlank(this.sheet) ? this.#hint : unseen);
    byId("nib").classList.toggle("down", this.penIsDown);
    // Not `disabled`, which would drop the focus of someone who has just pressed the button.
    byId("clear").setAttribute("aria-disabled", isBlank(this.sheet));
    byId("undo").setAttribute("aria-disabled", !this.#earlier.length);
  }
}

function showPhoto(photo) {
  const layer = byId("photo");
  URL.revokeObjectURL(layer.querySelector("image")?.getAttribute("href"));
  layer.replaceChildren();
  if (!photo?.place) return;
  const { scale, ...area } = photo.place;
  const href = URL.createObjectURL(photo.file);
  layer.append(shape("rect", area), shape("image", { ...area, href, class: scale > 4 && "tiny" }));
}

function box({ box: [left, top, width, height], label, uncertain }, place) {
  const area = {
    x: place.x + place.scale * left - BOX_MARGIN,
    y: place.y + place.scale * top - BOX_MARGIN,
    width: place.scale * width + 2 * BOX_MARGIN,
    height: place.scale * height + 2 * BOX_MARGIN,
  };
  const above = { x: area.x + area.width / 2, y: area.y - BADGE_RADIUS - BOX_MARGIN };
  const { x, y } = onPad(above, 2 * BADGE_RADIUS);
  const disc = shape("circle", { cx: x, cy: y, r: BADGE_RADIUS });
  return shape(
    "g",
    { class: uncertain && "uncertain" },
    shape("rect", { ...area, rx: 6 }),
    shape("g", { class: "badge" }, disc, shape("text", { x, y }, label)),
  );
}

/** The nearest point that is at least `margin` inside the pad. */
export function onPad({ x, y }, margin) {
  const within = (value, size) => Math.min(Math.max(value, margin), size - margin);
  return { x: within(x, WIDTH), y: within(y, HEIGHT) };
}

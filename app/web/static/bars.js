// Probability bars: columns in order for a few short classes, otherwise rows for the likeliest.

import { byId, element } from "./dom.js";
import { chance } from "./format.js";

const MOST_COLUMNS = 12;
const MOST_ROWS = 5;

function emptyBar() {
  const parts = ["name", "track", "share"].map((part) => element("span", { class: part }));
  return element("li", {}, parts);
}

/** Without a prediction, the bars are empty. */
export function showBars(classes, prediction) {
  const inColumns = classes.length <= MOST_COLUMNS && classes.every((name) => name.length <= 2);
  const all = classes.map((name, index) => ({ name, share: prediction?.probabilities[index] ?? 0 }));
  const shown = inColumns ? all : all.sort((a, b) => b.share - a.share).slice(0, MOST_ROWS);

  const list = byId("bars");
  list.classList.toggle("columns", inColumns);
  list.classList.toggle("uncertain", prediction?.uncertain ?? false);
  // Bars are kept from one answer to the next, so that they glide.
  if (list.children.length !== shown.length) list.replaceChildren(...shown.map(emptyBar));
  shown.forEach(({ name, share }, index) => {
    const bar = list.children[index];
    bar.classList.toggle("best", name === prediction?.label);
    bar.classList.toggle("negligible", share < 0.01);
    bar.style.setProperty("--share", share);
    bar.title = bar.firstChild.textContent = name;
    bar.lastChild.textContent = prediction ? chance(share) : "";
  });
}

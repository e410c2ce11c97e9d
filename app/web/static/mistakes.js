// Pictures of a report's mistakes: all of them, or those of one cell of the matrix.

import { byId, element, isolated } from "./dom.js";
import { chance, count } from "./format.js";

function tile({ image, name, index, label, predicted, confidence }) {
  const source = name ?? `Image ${index}`;
  const answer = element("bdi", { class: "answered" }, predicted);
  return element(
    "li",
    { title: source },
    element("img", { src: image, alt: source }),
    element("p", {}, isolated(label), " as ", answer),
    element("p", { class: "note" }, `${chance(confidence)} sure`),
    name !== null && element("p", { class: "note" }, isolated(name.split("/").at(-1))),
  );
}

function describe(shown, total) {
  if (total === 0) return "There were none.";
  if (shown === 0) return "The report has pictures of surer mistakes only.";
  if (shown < total) return `The surest ${count(shown)} of ${count(total)}.`;
  return total === 1 ? "Only this one." : `All ${count(total)}, surest first.`;
}

export function showMistakes({ mistakes, total, correct, refused }, confusions) {
  const ranked = confusions.toSorted((a, b) => b.total - a.total);
  const menu = byId("confusions");

  function show(choice) {
    const chosen = ranked[choice - 1]; // none for the menu's first entry
    const shown = mistakes.filter(
      ({ label, predicted }) => !chosen || (label === chosen.label && predicted === chosen.predicted),
    );
    menu.selectedIndex = choice;
    for (const { cell } of ranked) cell.classList.toggle("chosen", cell === chosen?.cell);
    const all = chosen?.total ?? total - correct - refused;
    byId("mistakes-note").textContent = describe(shown.length, all);
    byId("mistakes").replaceChildren(...shown.map(tile));
    byId("mistakes").scrollTop = 0;
  }

  const options = ranked.map(({ label, predicted, total, cell }, index) => {
    cell.title = `${label} read as ${predicted}`;
    cell.onclick = () => show(menu.selectedIndex === index + 1 ? 0 : index + 1);
    return new Option(`${cell.title} (${count(total)})`);
  });
  menu.replaceChildren(new Option("All mistakes"), ...options);
  menu.hidden = !ranked.length;
  menu.onchange = () => show(menu.selectedIndex);
  show(0);
}

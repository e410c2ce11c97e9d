// The confusion matrix, as a table whose mistakes are shaded by how common they are.

import { byId, element, isolated } from "./dom.js";
import { count, percent } from "./format.js";

const MOST_CLASSES = 100; // cells grow as the square, and nobody reads more than these

/** Returns the cells that hold mistakes, as `{label, predicted, total, cell}`. */
export function showMatrix({ classes, confusion_matrix: matrix, per_class: scores }) {
  if (classes.length > MOST_CLASSES) {
    const note = `${count(classes.length)} classes are too many to draw. The curl line gives them all.`;
    byId("matrix").replaceChildren(element("p", { class: "note" }, note));
    return [];
  }
  const worst = Math.max(...matrix.flatMap((row, truth) => row.with(truth, 1)));
  const confusions = [];

  function cellFor(total, truth, answer) {
    const kind = total === 0 ? "zero" : truth === answer ? "right" : "wrong";
    const cell = element("td", { class: `count ${kind}`, "--heat": total / worst }, total);
    if (kind === "wrong") {
      confusions.push({ label: classes[truth], predicted: classes[answer], total, cell });
    }
    return cell;
  }

  const heading = (name, scope) => element("th", { scope, title: name }, isolated(name));
  const head = element(
    "tr",
    {},
    element("td"),
    classes.map((name) => heading(name, "col")),
    element("th", { scope: "col", class: "recall" }, "Right"),
  );
  const rows = matrix.map((row, truth) => {
    const { recall } = scores[truth];
    return element(
      "tr",
      {},
      heading(classes[truth], "row"),
      row.map((total, answer) => cellFor(total, truth, answer)),
      element("td", { class: "recall" }, recall === null ? "–" : percent(recall, 1)),
    );
  });
  const kind = classes.some((name) => name.length > 2) && "named";
  byId("matrix").replaceChildren(
    element("table", { class: kind }, element("thead", {}, head), element("tbody", {}, rows)),
  );
  return confusions;
}

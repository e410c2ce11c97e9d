// Scores the active model on a labelled set, and shows the report.

import { ApiError, send } from "./api.js";
import { showCommand } from "./command.js";
import { byId, element, figure, isolated, notify } from "./dom.js";
import { count, counted, percent } from "./format.js";
import { showMatrix } from "./matrix.js";
import { showMistakes } from "./mistakes.js";
import { catchUpWith } from "./models.js";

let running = null;

/** Forget the last report, and any that is on its way. */
function begin(progress) {
  running?.abort();
  running = new AbortController();
  byId("report").hidden = true;
  byId("progress").textContent = progress;
  notify(byId("evaluate-error"));
  return running.signal;
}

export function refuseSet(message) {
  begin("");
  notify(byId("evaluate-error"), message);
  byId("evaluate-error").scrollIntoView({ block: "nearest" });
}

/** With no files, the set is MNIST's test set. */
export async function evaluate(files = []) {
  const call = { route: "evaluate", field: "files", files };
  const source = files.map(({ name }) => name).join(", ") || "the MNIST test set";
  const signal = begin(`Scoring ${source}…`);
  byId("progress").scrollIntoView({ block: "nearest" });
  try {
    const report = await send(call, signal);
    await catchUpWith(report.model);
    signal.throwIfAborted();
    showReport(report);
  } catch (error) {
    if (signal.aborted) return;
    if (!(error instanceof ApiError)) throw error;
    refuseSet(error.message);
    return;
  }
  byId("progress").textContent = `Scored ${source}.`;
  showCommand(byId("evaluate-command"), call);
  byId("evaluate").scrollIntoView();
}

function showReport(report) {
  byId("summary").replaceChildren(
    figure("Accuracy", percent(report.accuracy, 2)),
    figure("Right", `${count(report.correct)} of ${count(report.total)}`),
    figure("Loss", report.loss.toFixed(4)),
    figure("Time", `${count(Math.ceil(1000 * report.seconds))} ms`),
    figure("Model", report.model),
    figure("Engine", report.engine),
  );
  showMistakes(report, showMatrix(report));
  showRefusals(report);
  byId("report").hidden = false;
}

function showRefusals({ refused, refusals }) {
  const listed = refused > refusals.length ? ` (the first ${refusals.length} are listed)` : "";
  const items = refusals.map(({ name, index, detail }) =>
    element("li", {}, isolated(name ?? `Image ${index}`), element("p", { class: "note" }, detail)),
  );
  byId("refusals").hidden = !refused;
  byId("refusals").replaceChildren(
    element("summary", {}, `${counted(refused, "image")} refused, and counted as wrong${listed}`),
    element("ul", {}, items),
  );
}

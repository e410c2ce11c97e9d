// Joins the pad to the answer: whatever is on the one is read into the other.

import { showAnswer, showNoAnswer } from "./answer.js";
import { ApiError } from "./api.js";
import { showCommand } from "./command.js";
import { byId } from "./dom.js";
import { Latest } from "./latest.js";
import { activeModel, modelNamed, readsDigits } from "./models.js";
import { Pad } from "./pad.js";
import { attachKeyboard, attachPointer } from "./pens.js";
import { readDigits, readOne } from "./reader.js";
import { isBlank, photoSheet, sheetFile } from "./sheet.js";

const PAUSE_MILLISECONDS = 120; // between readings of a stroke in progress
const CLASSES_NAMED = 10;

const readings = new Latest(readSheet, PAUSE_MILLISECONDS);
const pad = new Pad(followPad);
const digitWording = ["invitation", "lede", "pad-hint"].map((id) => byId(id).textContent);
let changes = 0;

const setBusy = (busy) => byId("answer").setAttribute("aria-busy", busy);

function withdrawAnswer(message, mood) {
  showNoAnswer(activeModel()?.classes ?? [], message, mood);
  pad.outline([]);
  byId("read-command").replaceChildren("The same request will appear here as a curl line.");
}

function followPad(continued) {
  const blank = isBlank(pad.sheet);
  changes += 1;
  if (!continued) {
    readings.cancel();
    withdrawAnswer(blank ? "The answer will appear here." : "Reading…");
  }
  setBusy(!blank);
  if (!blank) readings.request();
}

async function readSheet(signal) {
  const read = activeModel() && !readsDigits(activeModel()) ? readOne : readDigits;
  const isFinal = () => !pad.penIsDown && !readings.isBehind;
  try {
    const reading = await read(sheetFile(pad.sheet), signal, { drawn: !pad.sheet.photo });
    const { classes } = await modelNamed(reading.model);
    signal.throwIfAborted();
    showAnswer(classes, reading);
    pad.outline(reading.digits.filter((digit) => digit.box));
    showCommand(byId("read-command"), reading.call);
  } catch (error) {
    if (signal.aborted) return;
    if (!(error instanceof ApiError)) throw error;
    // Half a stroke is often no digit at all, which is not worth a complaint.
    if (isFinal()) withdrawAnswer(error.message, error.code === "no_digit" ? "" : "failed");
  }
  setBusy(!isFinal());
}

export async function readPhoto(file) {
  const change = (changes += 1);
  setBusy(true);
  const sheet = await photoSheet(file);
  if (change !== changes) return; // something newer came while the photo was loading
  pad.replace(sheet);
  byId("pad").scrollIntoView({ block: "nearest" });
}

function wordingFor(model) {
  if (readsDigits(model)) return digitWording;
  const { classes, preprocessing } = model;
  const more = classes.length > CLASSES_NAMED ? ` and ${classes.length - CLASSES_NAMED} more` : "";
  const lede = `This model chooses among ${classes.slice(0, CLASSES_NAMED).join(", ")}${more}.`;
  if (preprocessing === "digit") return ["Write one symbol", lede, digitWording[2]];
  return ["Show it a picture", lede, "Drop or paste a picture here"];
}

/** Invite the kind of input that the model understands. */
export function suitDeskTo(model) {
  [byId("invitation").textContent, byId("lede").textContent, pad.hint] = wordingFor(model);
  if (isBlank(pad.sheet)) withdrawAnswer("The answer will appear here.");
}

export function openDesk() {
  attachPointer(pad);
  attachKeyboard(pad);
  byId("clear").addEventListener("click", () => pad.clear());
  byId("undo").addEventListener("click", () => pad.undo());
  followPad(false);
}

// The answer beside the pad: the text, how sure it is, and what the network saw.

import { showBars } from "./bars.js";
import { byId, element, isolated } from "./dom.js";
import { chance } from "./format.js";

const RIVAL = 0.05; // the least probability at which a second class is worth naming

function showVerdict(mood, ...words) {
  byId("verdict").className = mood;
  byId("verdict").replaceChildren(...words);
}

/** A message in place of an answer. `mood` is "" or "failed". */
export function showNoAnswer(classes, message, mood = "") {
  byId("text").replaceChildren();
  byId("text").style.removeProperty("--length");
  byId("frames").replaceChildren();
  byId("bars-title").textContent = "Probabilities";
  showVerdict(mood, message);
  showBars(classes, null);
}

export function showAnswer(classes, reading) {
  byId("text").style.setProperty("--length", reading.text.length);
  byId("text").replaceChildren(...spell(reading));
  const confidence = `${chance(reading.confidence, 1)} likely.`;
  if (reading.uncertain) {
    const reason = explainDoubt(classes, reading);
    showVerdict("uncertain", element("strong", {}, "Not sure"), ` ${confidence} `, ...reason);
  } else {
    showVerdict("", element("strong", {}, "Confident"), ` ${confidence}`);
  }
  showFrames(classes, reading.digits);
}

/** The text with its doubtful digits marked, or all of it if no one digit is to blame. */
function spell({ text, digits, uncertain }) {
  const marked = (part, doubted) => element("span", { class: doubted && "uncertain" }, part);
  if (!digits[0].box || !digits.some((digit) => digit.uncertain)) return [marked(text, uncertain)];
  const remaining = [...digits];
  return [...text].map((sign) => marked(sign, /\d/.test(sign) && remaining.shift()?.uncertain));
}

function explainDoubt(classes, { digits }) {
  const [{ probabilities, label, box }] = digits;
  const others = probabilities.map((share, index) => (classes[index] === label ? 0 : share));
  const rival = Math.max(...others);
  if (digits.length === 1 && rival >= RIVAL) {
    return ["It could be ", isolated(classes[others.indexOf(rival)]), ` (${chance(rival)}).`];
  }
  if (!box) return ["This is unlike what the model was trained on."];
  const doubted = digits.filter((digit) => digit.uncertain).length;
  if (!doubted) return ["Check for a missed or misread mark."];
  return [`Check the ${doubted > 1 ? "digits in dashed boxes" : "digit in the dashed box"}.`];
}

/** One picture for each digit. The bars are those of the chosen one, at first the weakest. */
function showFrames(classes, digits) {
  function choose(index) {
    const which = digits.length > 1 ? ` for digit ${index + 1} of ${digits.length}` : "";
    byId("bars-title").textContent = `Probabilities${which}`;
    showBars(classes, digits[index]);
  }

  const trust = digits.map(({ confidence, uncertain }) => confidence - Number(uncertain));
  const weakest = trust.indexOf(Math.min(...trust));
  const frames = digits.map(({ frame, label, uncertain }, index) => {
    const radio = element("input", { type: "radio", name: "frame", checked: index === weakest });
    radio.addEventListener("change", () => choose(index));
    const picture = element("img", { src: frame, alt: `Read as ${label}` });
    return element("label", { class: uncertain && "uncertain" }, radio, picture);
  });
  byId("frames").replaceChildren(...frames);
  choose(weakest);
}

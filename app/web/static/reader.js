// Asks the server what an image says, choosing the route so that the user need not.
// A reading is the body of /read, plus the `call` that gave it.

import { send } from "./api.js";

async function ask(route, file, signal) {
  const call = { route, field: "file", files: [file] };
  return { ...(await send({ ...call, route: `${route}?frame=true` }, signal)), call };
}

/** A prediction, in the shape of a reading that has one digit and no box. */
export async function readOne(file, signal) {
  const prediction = await ask("predict", file, signal);
  return { ...prediction, text: prediction.label, digits: [prediction] };
}

/** Read a digit or a number. /predict passes over small marks, so /read is asked first. */
export async function readDigits(file, signal, { drawn }) {
  const asked = ask("read", file, signal);
  const number = await asked.catch((error) => {
    if (error.status !== 422) throw error;
    return null; // no line of digits, but perhaps one digit
  });
  // On paper, a doubtful speck beside a digit is probably dirt. On the pad, every mark is meant.
  const several = number?.text.length > 1;
  if (drawn ? several || number?.uncertain : several && !number.uncertain) return number;
  try {
    const one = await readOne(file, signal);
    // Digits that touch look to /predict like one doubtful digit.
    return one.uncertain && number?.digits.length > 1 ? number : one;
  } catch (error) {
    if (error.code === "several_digits") return asked;
    throw error;
  }
}

// Asks the server what an image says, choosing the route so that the user need not.

import { send } from "./api.js";

async function ask(route, file, signal) {
  const call = { route, field: "file", files: [file] };
  return { call, body: await send({ ...call, route: `${route}?frame=true` }, signal) };
}

async function asNumber(file, signal) {
  const { call, body } = await ask("read", file, signal);
  return { ...body, call };
}

/** A prediction, in the shape of a reading that has one digit and no box. */
async function asOne(file, signal) {
  const { call, body } = await ask("predict", file, signal);
  return { ...body, text: body.label, digits: [body], call };
}

/** The body of /read, and the `call` that gave it. */
export async function read(file, signal) {
  let one;
  try {
    one = await asOne(file, signal);
  } catch (error) {
    if (error.code === "several_digits") return asNumber(file, signal);
    throw error;
  }
  if (!one.uncertain || one.digit === null) return one;
  // Digits that touch look to /predict like one doubtful digit.
  const number = await asNumber(file, signal).catch(() => one);
  return number.digits.length > 1 ? number : one;
}

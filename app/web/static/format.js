// How numbers are written.

export const count = (number) => number.toLocaleString("en");

export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export const percent = (share, places) => `${(100 * share).toFixed(places)}%`;

/** A probability, which is never rounded up to certainty. */
export function chance(probability, places = 0) {
  const most = 1 - 10 ** -(places + 2);
  return probability > most ? `>${percent(most, places)}` : percent(probability, places);
}

// How numbers are written.

export const count = (number) => number.toLocaleString("en");

export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export const percent = (share, places) => `${(100 * share).toFixed(places)}%`;

/** A probability, which is never rounded to certainty either way. */
export function chance(probability, places = 0) {
  const least = 10 ** -(places + 2);
  if (probability < least) return `<${percent(least, places)}`;
  if (probability > 1 - least) return `>${percent(1 - least, places)}`;
  return percent(probability, places);
}

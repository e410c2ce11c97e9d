// What lies on the pad: strokes, or a photo. Sheets are never changed, so undo can keep them.

export const WIDTH = 600; // pad units, as in the pad's viewBox; also the pixels of a sent drawing
export const HEIGHT = 400;
export const PEN_WIDTH = 12;

export const BLANK = { strokes: [], photo: null };

export const isBlank = (sheet) => !sheet.photo && !sheet.strokes.length;

/** SVG path data for a smooth curve along `{x, y}` points. One point makes a dot. */
export function curve(points) {
  const parts = points.map(({ x, y }, index) => {
    const next = points[index + 1] ?? { x, y };
    return `Q${x} ${y} ${(x + next.x) / 2} ${(y + next.y) / 2}`;
  });
  // The last nudge is for that dot: a canvas may skip a path that has no length.
  return `M${points[0].x} ${points[0].y}${parts.join("")}h0.01`;
}

/** A photo, centred and fitted. Its `place` is null if only the server can decode it (HEIC). */
export async function photoSheet(file) {
  const image = new Image();
  image.src = URL.createObjectURL(file);
  await new Promise((resolve) => (image.onload = image.onerror = resolve));
  URL.revokeObjectURL(image.src);
  const { naturalWidth, naturalHeight } = image;
  const scale = 0.9 * Math.min(WIDTH / naturalWidth, HEIGHT / naturalHeight);
  const [width, height] = [scale * naturalWidth, scale * naturalHeight];
  const place = { x: (WIDTH - width) / 2, y: (HEIGHT - height) / 2, width, height, scale };
  return { strokes: [], photo: { file, place: naturalWidth ? place : null } };
}

/** The file to send: the photo untouched, or the strokes in black on white whatever the theme. */
export function sheetFile({ strokes, photo }) {
  if (photo) return photo.file;
  const canvas = Object.assign(document.createElement("canvas"), { width: WIDTH, height: HEIGHT });
  const context = canvas.getContext("2d", { willReadFrequently: true });
  context.fillStyle = "white";
  context.fillRect(0, 0, WIDTH, HEIGHT);
  Object.assign(context, { lineWidth: PEN_WIDTH, lineCap: "round", lineJoin: "round" });
  for (const points of strokes) context.stroke(new Path2D(curve(points)));
  // Not toBlob: Chromium puts that off until the page is idle, which it is not while a pen moves.
  const bytes = Uint8Array.from(atob(canvas.toDataURL().split(",")[1]), (byte) => byte.charCodeAt(0));
  return new File([bytes], "drawing.png", { type: "image/png" });
}

// Files as they arrive: chosen, photographed, dropped or pasted.

import { byId } from "./dom.js";

const LABELLED_SET = /\.(zip|tar|tgz|gz|bz2|xz|npz|csv)$|ubyte$/i;

function onChosen(id, take) {
  const input = byId(id).querySelector("input");
  input.addEventListener("change", () => {
    if (input.files.length) take([...input.files]);
    input.value = ""; // so that choosing the same file again is a change
  });
}

/** `onImage(file)` gets one image to read, and `onSet(files)` the files of a labelled set. */
export function receiveFiles({ onImage, onSet, onFolder }) {
  const first = ([file]) => onImage(file);
  onChosen("choose-image", first);
  onChosen("camera", first);
  onChosen("choose-set", onSet);

  function receive(event, transfer) {
    const files = [...transfer.files];
    if (!files.length) return;
    event.preventDefault();
    if ([...transfer.items].some((item) => item.webkitGetAsEntry()?.isDirectory)) onFolder();
    else if (files.some(({ name }) => LABELLED_SET.test(name))) onSet(files);
    else first(files);
  }

  const veil = byId("drop-veil");
  let depth = 0; // dragenter and dragleave fire for every element that is crossed
  function setDepth(value, { dataTransfer }) {
    depth = Math.max(value, 0);
    veil.hidden = !depth || !dataTransfer.types.includes("Files");
  }

  document.addEventListener("paste", (event) => receive(event, event.clipboardData));
  document.addEventListener("dragenter", (event) => setDepth(depth + 1, event));
  document.addEventListener("dragleave", (event) => setDepth(depth - 1, event));
  document.addEventListener("dragover", (event) => veil.hidden || event.preventDefault());
  document.addEventListener("drop", (event) => {
    setDepth(0, event);
    receive(event, event.dataTransfer);
  });
}

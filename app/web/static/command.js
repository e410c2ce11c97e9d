// The curl line that repeats a call.

import { address } from "./api.js";
import { element } from "./dom.js";
import { hasKey } from "./key.js";

export const KEY_OPTION = '-H "Authorization: Bearer $DIGITS_API_KEY"';

/** One word of a POSIX shell. */
function quoted(word) {
  if (/^[\w@%+=:,./-]+$/.test(word)) return word;
  // A terminal would obey a pasted control character, even between quotes.
  const spelled = (control) => `'$'\\${control.charCodeAt(0).toString(8).padStart(3, "0")}''`;
  return `'${word.replaceAll("'", "'\\''").replace(/[\0-\x1f\x7f]/g, spelled)}'`;
}

/** curl has a syntax of its own inside -F, where `;` and `,` end a name that is not quoted. */
function formOption(field, { name }) {
  const path = /^[\w.-]+$/.test(name) ? name : `"${name.replace(/["\\]/g, "\\$&")}"`;
  return `-F ${quoted(`${field}=@${path}`)}`;
}

function curlLine({ route, field, files = [] }) {
  const options = files.map((file) => formOption(field, file));
  if (hasKey()) options.unshift(KEY_OPTION);
  return ["curl", ...options, quoted(address(route).href)].join(" ");
}

function copyButton(code) {
  const button = element("button", { type: "button", "aria-live": "polite" }, "Copy");
  button.addEventListener("click", () => {
    // navigator.clipboard does not exist over plain HTTP, which is how a LAN reaches the server.
    getSelection().selectAllChildren(code);
    if (!document.execCommand("copy")) return;
    getSelection().removeAllRanges();
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  });
  return button;
}

/** A drawing or a pasted image has no file for curl to send until it is saved. */
function saveButton(file) {
  const button = element("button", { type: "button", title: `Save ${file.name}` }, "Save image");
  button.addEventListener("click", () => {
    const href = URL.createObjectURL(file);
    element("a", { href, download: file.name }).click();
    URL.revokeObjectURL(href);
  });
  return button;
}

export function showCommand(place, call) {
  const code = element("code", {}, curlLine(call));
  const save = call.field === "file" ? [saveButton(call.files[0])] : [];
  place.replaceChildren(code, ...save, copyButton(code));
}

// The API key: asked for when the server wants one, and kept until the tab is closed.

import { element } from "./dom.js";

// Several servers may share one origin, each under a prefix of its own.
const SLOT = `key for ${new URL(".", location).pathname}`;

let asking = null;

export const hasKey = () => sessionStorage.getItem(SLOT) !== null;

export function keyHeaders() {
  if (!hasKey()) return {};
  const bytes = new TextEncoder().encode(sessionStorage.getItem(SLOT));
  return { Authorization: `Bearer ${String.fromCharCode(...bytes)}` };
}

/** Resolves to whether a key was given. Requests that were refused together share one dialog. */
export function askForKey() {
  asking ??= ask().finally(() => (asking = null));
  return asking;
}

async function ask() {
  const input = element("input", {
    type: "password",
    required: "",
    autocomplete: "off",
    "aria-label": "API key",
  });
  const form = element(
    "form",
    { method: "dialog" },
    element("h2", { id: "key-title" }, "This server needs a key"),
    hasKey()
      ? element("p", { role: "alert" }, "That key was not accepted. Try again.")
      : element("p", {}, "Enter its API key. It is kept until you close this tab."),
    input,
    element("button", { value: "given" }, "Continue"),
  );
  const dialog = element("dialog", { class: "key-dialog", "aria-labelledby": "key-title" }, form);
  sessionStorage.removeItem(SLOT);
  document.body.append(dialog);
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve));
  dialog.remove();
  if (dialog.returnValue === "given") sessionStorage.setItem(SLOT, input.value.trim());
  return hasKey();
}

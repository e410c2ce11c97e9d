// Elements are built here, never parsed from HTML, so a file or class name can only be text.

export const byId = (id) => document.getElementById(id);

/** Attributes named `--like-this` become CSS variables. Null and false ones are left out. */
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("--")) node.style.setProperty(name, value);
    else if (value !== null && value !== false) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child !== null && child !== false));
  return node;
}

export function element(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function shape(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Someone else's text, whose writing direction must not reorder the words around it. */
export const isolated = (text) => element("bdi", {}, text);

/** One entry of a `dl.figures`. */
export function figure(name, value) {
  return element("div", {}, element("dt", {}, name), element("dd", {}, value));
}

/** Show a message in a notice, or hide the notice if there is none. */
export function notify(notice, message = "") {
  notice.textContent = message;
  notice.hidden = !message;
}

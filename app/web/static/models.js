// The store's models: what the page knows of them, and their list.

import { ApiError, send } from "./api.js";
import { showCommand } from "./command.js";
import { byId, element, figure, notify } from "./dom.js";
import { count, percent } from "./format.js";

const CALL = { route: "models" };

let store = { active: null, models: [] };
let onActive;

const find = (version) => store.models.find((model) => model.version === version);

export const activeModel = () => find(store.active);

export const readsDigits = ({ classes }) => classes.every((name) => /^\d$/.test(name));

/** An answer names its model, which may have been activated since the page was opened. */
export async function catchUpWith(version) {
  if (version !== store.active) await refresh();
}

export async function modelNamed(version) {
  await catchUpWith(version);
  if (!find(version)) throw new ApiError(`Model ${version} is no longer in the store.`);
  return find(version);
}

/** List the models, and call `listener(model)` whenever the active one is learnt. */
export async function watchModels(listener) {
  onActive = listener;
  try {
    await refresh();
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    notify(byId("models-error"), error.message);
  }
}

async function refresh() {
  store = await send(CALL);
  const strong = (text) => element("strong", {}, text);
  const sentence = [strong(store.active), " is answering, on the ", strong(store.engine), " engine."];
  byId("serving").replaceChildren(...sentence);
  byId("versions").replaceChildren(...store.models.map(entry), ...store.damaged.map(damaged));
  showCommand(byId("models-command"), CALL);
  notify(byId("models-error"));
  byId("store").hidden = false;
  if (activeModel()) onActive(activeModel());
}

function score([name, value]) {
  const words = name.replaceAll("_", " ").replace(/^mnist/, "MNIST");
  const shown = name.includes("accuracy") ? percent(value, 2) : Number(value.toFixed(4));
  return figure(words[0].toUpperCase() + words.slice(1), shown);
}

function describe({ layer_sizes: sizes, classes, activation, created }) {
  const day = new Date(created).toLocaleDateString("en-GB", { dateStyle: "medium" });
  const kind = readsDigits({ classes }) ? "digits" : `${count(classes.length)} classes`;
  return [sizes.join(" → "), activation === "relu" ? "ReLU" : "leaky ReLU", kind, day].join(" · ");
}

function damaged({ version, detail }) {
  const title = element("h3", {}, version, element("span", { class: "tag" }, "Damaged"));
  return element("li", {}, element("div", {}, title, element("p", { class: "note" }, detail)));
}

function entry(model) {
  const title = element(
    "h3",
    {},
    model.version,
    model.active && element("span", { class: "tag active" }, "Active"),
    model.shipped && element("span", { class: "tag" }, "Shipped"),
  );
  const about = element("p", { class: "note" }, describe(model));
  const scores = Object.entries(model.scores ?? {}).map(score);
  return element(
    "li",
    {},
    element("div", {}, title, about),
    scores.length
      ? element("dl", { class: "figures" }, scores)
      : element("p", { class: "note" }, "No scores recorded"),
  );
}

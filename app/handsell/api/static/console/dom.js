// Building pages. Text only ever becomes text nodes, so no catalogue can inject markup.

/** An element. `properties` are set on it, but for names with a hyphen, which are attributes. */
export function h(name, properties = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  for (const [key, value] of Object.entries(properties)) {
    if (key.includes("-")) element.setAttribute(key, value);
    else element[key] = value;
  }
  element.append(...present(children));
  return element;
}

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

export const button = (label, onclick, style = "quiet") =>
  h(`button.${style}`, { type: "button", onclick }, label);

export const field = (label, control) => h("label.field", {}, h("span", {}, label), control);

export const panel = (title, ...children) =>
  h("section.panel", {}, h("h2", {}, title), ...children);

export const badge = (text, tone = "neutral") => h(`span.badge.${tone}`, {}, text);

/** A message, with what it has between backticks set as code. */
export const prose = (text) =>
  text.split(/`([^`]+)`/).map((piece, n) => (n % 2 ? h("code", {}, piece) : piece));

export const empty = (text) => h("p.empty", {}, prose(text));

export const problem = (text, ...more) =>
  h("div.problem", { role: "alert" }, h("p", {}, prose(text)), ...more);

export function form(name, submit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  return h(`form.${name}`, { onsubmit }, ...children);
}

export function table(headings, rows) {
  const row = (tag, cells) => h("tr", {}, cells.map((cell) => h(tag, {}, cell)));
  const body = h("tbody", {}, rows.map((cells) => row("td", cells)));
  const whole = h("table", {}, h("thead", {}, row("th", headings)), body);
  return h("div.scroller", { tabIndex: 0 }, whole);
}

const newestDrawing = new WeakMap();

/** Fill `box` with what `draw` gives, showing the wait and any failure. The last call wins. */
export async function fill(box, draw) {
  box.ariaBusy = "true";
  const drawing = draw().catch((error) =>
    problem(error.message, button("Try again", () => fill(box, draw))),
  );
  newestDrawing.set(box, drawing);
  const content = await drawing;
  if (newestDrawing.get(box) !== drawing) return;
  box.replaceChildren(...present([content]));
  box.ariaBusy = null;
}

let toastTimer;

export function toast(text) {
  const box = document.querySelector("#toast");
  box.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => box.replaceChildren(), 4000);
}

export const whole = (number) => number.toLocaleString("en");

/** Three significant digits, and never an exponent. */
export const figure = (number) =>
  number?.toLocaleString("en", { maximumSignificantDigits: 3 }) ?? "missing";

export const percent = (share) => `${(100 * share).toFixed(1)}%`;

/** "cheap-fantasy" as "Cheap fantasy". */
export const words = (name) => name[0].toUpperCase() + name.slice(1).replace(/[-_]/g, " ");

export { titleOf } from "../handsell-shelf.js";

// Three small charts, drawn with boxes so that they follow the page's width, type and colours.

import { h, percent, whole } from "./dom.js";

const share = (value, most) => `${(100 * value) / (most || 1)}%`;

function box(name, style, properties = {}) {
  const element = h(name, properties);
  Object.assign(element.style, style);
  return element;
}

/** Labelled bars from zero. `rows` are {label, value, text, strong}. */
export function bars(rows) {
  const most = Math.max(...rows.map((row) => row.value));
  const line = ({ label, value, text, strong }) => [
    h("span", {}, label),
    h("div.track", {}, box(strong ? "i.bar.strong" : "i.bar", { width: share(value, most) })),
    h("span.figure", {}, text),
  ];
  return h("div.bars", {}, rows.map(line));
}

/** Rates with their intervals, on one scale. `rows` are {label, value, low, high}. */
export function intervals(rows) {
  // A rate from a handful of visitors may run off the scale: it must not flatten the others.
  const reach = ({ value, high }) => Math.min(high, 2 * value);
  const most = Math.max(...rows.map(reach)) || 1;
  const line = ({ label, value, low, high }) => [
    h("span", {}, label),
    h(
      "div.track.strong",
      { title: `95% interval: ${percent(low)} to ${percent(high)}` },
      box("i.range", { left: share(low, most), width: share(Math.min(high, most) - low, most) }),
      box("i.dot", { left: share(value, most) }),
    ),
    h("span.figure", {}, percent(value)),
    h("small.figure", {}, `${percent(low)}–${percent(high)}`),
  ];
  return h("div.bars.intervals", {}, rows.map(line));
}

/** A column a day. `days` are {day, value}, oldest first. */
export function columns(label, days) {
  const most = Math.max(...days.map((day) => day.value));
  const total = days.reduce((sum, day) => sum + day.value, 0);
  const column = ({ day, value }) =>
    box("i", { height: share(value, most) }, { title: `${shortDate(day)}: ${whole(value)}` });
  const peak = most ? `at most ${whole(most)} a day` : "none yet";
  const axis = [shortDate(days[0].day), peak, shortDate(days.at(-1).day)];
  return h(
    "figure.columns",
    {},
    h("figcaption", {}, h("strong", {}, whole(total)), label),
    h("div.plot", { role: "img", ariaLabel: `${label} by day, ${peak}` }, days.map(column)),
    h("div.axis", {}, axis.map((text) => h("span", {}, text))),
  );
}

const shortDate = (day) =>
  new Date(day).toLocaleDateString("en", { day: "numeric", month: "short", timeZone: "UTC" });

// Lists served, and the clicks and purchases that carried their recommendation_id.

import { columns, intervals } from "./charts.js";
import { badge, empty, h, panel, percent, table, whole, words } from "./dom.js";
import { service } from "./service.js";

const DAYS = 30;
const DAY_MS = 86_400_000;
const COUNTS = { lists: "lists served", clicks: "clicks", purchases: "purchases" };
const VERDICTS = { too_early: "Too early to tell", no_clear_winner: "No clear winner" };

export async function traffic() {
  const { since, shelves } = await service.call("GET", `v1/stats?days=${DAYS}`);
  const served = shelves.filter((shelf) => shelf.lists);
  const experiments = shelves.filter((shelf) => shelf.experiment).map(experiment);
  const howTo = "No shelf has an experiment. Give one arms or a holdout in handsell.toml.";
  return [
    panel(
      `The last ${DAYS} days`,
      served.length ? [daily(since, served), rates(served)] : empty("No list has been served."),
    ),
    panel("Experiments", experiments.length ? experiments : empty(howTo)),
  ];
}

function daily(since, shelves) {
  const records = shelves.flatMap((shelf) => shelf.days);
  const dates = Array.from({ length: DAYS }, (_, n) => new Date(Date.parse(since) + n * DAY_MS));
  const series = (count) =>
    dates.map((date) => {
      const day = date.toISOString().slice(0, 10);
      const value = records.reduce((sum, row) => sum + (row.day === day ? row[count] : 0), 0);
      return { day, value };
    });
  const charts = Object.entries(COUNTS).map(([count, label]) => columns(label, series(count)));
  return h("div.spread", {}, charts);
}

function rates(shelves) {
  const chart = (goal) => {
    const rows = shelves.map((shelf) => ({ label: shelf.shelf, ...shelf[`${goal}_rate`] }));
    const some = rows.filter((row) => row.value).sort((a, b) => b.value - a.value);
    const none = rows.filter((row) => !row.value).map((row) => row.label);
    const note = none.length > 0 && h("p.note", {}, `None yet from ${none.join(", ")}.`);
    return rateChart(goal, some, note);
  };
  return h("div.spread", {}, chart("click"), chart("purchase"));
}

const rateChart = (goal, rows, note) =>
  h(
    "div.stack",
    {},
    h("h3", {}, `Lists that led to a ${goal} `, h("span.note", {}, "with 95% intervals")),
    intervals(rows),
    note,
  );

function experiment({ shelf, arms, experiment: { goal, status, winner, summary } }) {
  const verdict = winner ? badge(`Winner: ${winner}`, "good") : badge(VERDICTS[status]);
  const row = (arm) => [
    arm.arm,
    ...[arm.visitors, arm.lists, arm.clicks, arm.purchases].map(whole),
    arm.difference ? `${percent(arm.difference.low)} to ${percent(arm.difference.high)}` : "–",
  ];
  const headings = ["Arm", "Visitors", "Lists", "Clicks", "Purchases", "Against the first"];
  const rate = (arm) => ({ label: arm.arm, ...arm[`${goal}_rate`] });
  return h(
    "div.stack",
    {},
    h("div.row", {}, h("h3", {}, words(shelf)), verdict),
    h("p.note", {}, summary),
    h("div.spread", {}, table(headings, arms.map(row)), rateChart(goal, arms.map(rate))),
  );
}

// The state of the data, the model versions, and what visitors do with the lists.

import { bars } from "./charts.js";
import { badge, button, empty, fill, h, panel, prose, table, toast, whole, words } from "./dom.js";
import { service } from "./service.js";
import { traffic } from "./traffic.js";

const POLL_MS = 1000;

export async function health() {
  const models = h("div.sections");
  const visits = h("div.sections");
  await Promise.all([showModels(models), fill(visits, traffic)]);
  return [h("h1", {}, "Health"), models, visits];
}

function showModels(box) {
  const change = (path, done) => async (event) => {
    event.target.disabled = true;
    await service.call("POST", `v1/models${path}`).then(
      () => toast(done),
      (error) => toast(error.message),
    );
    await showModels(box);
    box.querySelector("[role=status]")?.focus();
  };
  return fill(box, async () => {
    const status = await service.call("GET", "v1/models");
    const progress = h("p.note", { role: "status", tabIndex: -1 }, describeTraining(status));
    if (status.training.running) setTimeout(follow, POLL_MS, box, progress);
    return [
      status.warnings.map((text) => h("p.warning", {}, prose(text))),
      h("dl.tiles", {}, Object.entries(status.data).map(tile)),
      modelsPanel(status, progress, change),
    ];
  });
}

/** Keep the line up to date until the training ends, or the line leaves the page. */
async function follow(box, progress) {
  const status = await service.call("GET", "v1/models").catch(() => null);
  if (!progress.isConnected) return;
  if (!status?.training.running) return showModels(box);
  progress.textContent = describeTraining(status);
  setTimeout(follow, POLL_MS, box, progress);
}

function describeTraining({ training, pinned }) {
  if (training.running) return `Training: ${training.step ?? "starting"}…`;
  return pinned ? "The active version is pinned, so new ones do not go live." : "";
}

const tile = ([name, count]) =>
  h("div.panel", {}, h("dt", {}, words(name)), h("dd", {}, whole(count)));

function modelsPanel(status, progress, change) {
  const train = button("Train now", change("", "Training has started."), "primary");
  train.disabled = status.training.running;
  const unpin = status.pinned && button("Unpin", change("/unpin", "New versions will go live."));
  const controls = h("div.row", {}, train, unpin, progress);
  if (!status.versions.length) return panel("Models", empty("No model is trained yet."), controls);

  const row = ({ version, active, fault, counts, scores }) => [
    h("code", {}, version),
    (active && badge(status.pinned ? "Active, pinned" : "Active", "good")) ||
      (fault && badge("Rejected", "warn")) ||
      button(
        version < status.active ? "Roll back" : "Activate",
        change(`/${version}/activate`, `${version} is active and pinned.`),
      ),
    scores.served?.ndcg.toFixed(3) ?? "–",
    scores.popular?.ndcg.toFixed(3) ?? "–",
    counts.events === undefined ? "–" : whole(counts.events),
  ];
  const versions = h(
    "div.stack",
    {},
    table(["Version", "State", "NDCG", "Popular’s", "Events"], status.versions.map(row)),
    status.versions.map(({ version, fault }) => fault && h("p.note", {}, `${version}: ${fault}`)),
    controls,
  );
  const active = status.versions.find((version) => version.active);
  return panel("Models", h("div.spread", {}, versions, active && scoresOf(active)));
}

function scoresOf({ scores, notes }) {
  const rows = Object.entries(scores).map(([system, { ndcg }]) => ({
    label: system,
    value: ndcg,
    text: ndcg.toFixed(3),
    strong: system === "served",
  }));
  return h(
    "div.stack",
    {},
    h("h3", {}, "The active version against baselines"),
    h("p.note", {}, rows.length ? "NDCG on held-out events; higher is better." : "No scores."),
    bars(rows.toSorted((a, b) => b.value - a.value)),
    notes.map((note) => h("p.note", {}, note)),
  );
}

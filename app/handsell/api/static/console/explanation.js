// "Why not this item?": one item traced through the stages of a request.

import { badge, figure, h, table, titleOf, words } from "./dom.js";
import { service } from "./service.js";

/** `name` is an item's id, or else words from its title. */
export async function explain(request, name) {
  const item = await findItem(name);
  if (!item) return h("p.note", {}, `No item has the id or the title “${name}”.`);
  const body = { ...request, target_item_id: item.item_id };
  const trace = await service.call("POST", "v1/explanations", body);

  let verdict = [badge("Dropped", "warn"), trace.dropped_by];
  if (trace.served) verdict = [badge("Served", "good"), `In place ${trace.position}.`];
  else if (trace.position) verdict = [badge("Outranked"), `It comes in place ${trace.position}.`];
  const features = Object.entries(trace.features);
  const moves = Object.entries(trace.moves);
  return h(
    "div.explanation",
    {},
    h("h3", {}, titleOf(item)),
    h("p.row", {}, verdict),
    trace.score !== null && h("p.note", {}, `Score ${figure(trace.score)}.`),
    trace.sources.length > 0 && h("p.note", {}, `Proposed by ${trace.sources.join(", ")}.`),
    moves.length > 0 && figures("Re-ranking", moves),
    features.length > 0 &&
      h("details", {}, h("summary", {}, "What it was scored on"), figures("Feature", features)),
  );
}

async function findItem(name) {
  try {
    const fields = await service.call("GET", `v1/items/${encodeURIComponent(name)}`);
    return { item_id: fields.item_id, fields };
  } catch (error) {
    if (error.status !== 404) throw error;
    return (await service.search({ q: name, count: 1, fields: ["*"] })).items[0];
  }
}

const figures = (heading, entries) =>
  table([heading, "Value"], entries.map(([name, value]) => [words(name), figure(value)]));

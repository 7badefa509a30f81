// Two shelves side by side for one visitor, each with its own filter and dials.

import { describeReason, drawCover } from "../handsell-shelf.js";
import {
  badge, button, empty, field, figure, fill, form, h, problem, titleOf, words,
} from "./dom.js";
import { explain } from "./explanation.js";
import { service, shopper } from "./service.js";
import { asCurl, asToml, snippet } from "./snippets.js";

const DIALS = ["diversity", "freshness", "novelty"];
const TYPING_PAUSE_MS = 200;

export async function workbench({ shelves }) {
  const { user_id: userId, session_id: sessionId } = shopper.visitor;
  const user = h("input", { value: userId ?? "", placeholder: "The storefront’s guest" });
  const item = h("input", { placeholder: "For similar and together" });
  const interests = h("input", { placeholder: "For a visitor with no history" });
  const context = (shelf) => ({
    user_id: user.value || undefined,
    session_id: user.value ? undefined : sessionId,
    item_ids: shelf.needs_item_ids && item.value ? [item.value] : undefined,
    interests: (shelf.base === "for-you" && interests.value.trim()) || undefined,
  });

  const compare = () => {
    panes[0].compareWith(panes[1]);
    panes[1].compareWith(panes[0]);
  };
  const panes = [
    new Pane("A", "for-you", shelves, context, compare),
    new Pane("B", "popular", shelves, context, compare),
  ];
  await Promise.all(panes.map((pane) => pane.run()));
  return [
    h("h1", {}, "Workbench"),
    h("p.lede", {}, "Try a shelf’s settings against another’s, for the same visitor."),
    h(
      "div.context.panel",
      { oninput: afterPause(() => panes.forEach((pane) => pane.run())) },
      field("User id", user),
      field("Item id", item),
      field("Interests", interests),
    ),
    h("div.panes", {}, panes.map((pane) => pane.element)),
  ];
}

class Pane {
  items = [];
  #runs = 0;

  constructor(name, shelfName, shelves, context, onResult) {
    Object.assign(this, { name, shelves, context, onResult });
    const options = shelves.map(({ name }) => h("option", { selected: name === shelfName }, name));
    this.choice = h("select", {}, options);
    this.repeats = h("input", { type: "checkbox" });
    this.filter = h("input.code", { placeholder: "price < 10", spellcheck: false });
    this.filterProblem = h("div");
    this.dials = DIALS.map((dial) => new Dial(dial, () => this.run()));
    this.results = h("div.results");
    this.target = h("input", { placeholder: "An item’s id or title" });
    this.explanation = h("div", { ariaLive: "polite" });
    this.snippets = h("div");

    const controls = h(
      "div.controls",
      { oninput: afterPause(() => this.run()) },
      h("div.pair", {}, field("Shelf", this.choice), h("label.row", {}, this.repeats, "Repeats")),
      h("div", {}, field("Filter", this.filter), this.filterProblem),
      h("div.dials", {}, this.dials.map((dial) => dial.element)),
    );
    const question = [field("Why not this item?", this.target), h("button.quiet", {}, "Explain")];
    this.element = h(
      "section.pane.panel",
      { ariaLabel: `Shelf ${name}` },
      h("h2", {}, `Shelf ${name}`),
      controls,
      this.results,
      h("div", {}, form("pair", () => this.explain(), question), this.explanation),
      h("details", {}, h("summary", {}, "Copy as curl or for handsell.toml"), this.snippets),
    );
  }

  get shelf() {
    return this.shelves[this.choice.selectedIndex];
  }

  get request() {
    return {
      shelf: this.shelf.name,
      ...this.context(this.shelf),
      filter: this.filter.value.trim() ? this.filter.value : undefined,
      repeats: this.repeats.checked || undefined,
      ...Object.fromEntries(this.dials.map((dial) => [dial.name, dial.value])),
    };
  }

  async run() {
    const { request, shelf } = this;
    const run = ++this.#runs;
    for (const dial of this.dials) dial.show(shelf.dials[dial.name]);
    this.snippets.replaceChildren(
      snippet("curl", asCurl(request)),
      snippet("handsell.toml", asToml(request, shelf)),
    );
    this.results.ariaBusy = "true";
    const reply = await service.recommend({ ...request, fields: ["*"] }).catch((error) => error);
    if (run !== this.#runs) return;
    this.results.ariaBusy = null;
    this.#show(reply, request);
    this.explain();
  }

  explain() {
    const name = this.target.value.trim();
    fill(this.explanation, async () => name && !this.failed && explain(this.request, name));
  }

  /** Mark each item with its place on the other shelf. */
  compareWith(other) {
    this.results.querySelectorAll(".elsewhere").forEach((mark, place) => {
      const there = other.items.findIndex((item) => item.item_id === this.items[place].item_id);
      const text = there < 0 ? `Only in ${this.name}` : `${there + 1} in ${other.name}`;
      mark.replaceChildren(badge(text, there < 0 ? "accent" : "neutral"));
    });
  }

  #show(reply, request) {
    this.failed = reply instanceof Error;
    const inFilter = this.failed && reply.field === "filter" && request.filter;
    this.filter.ariaInvalid = inFilter ? "true" : null;
    this.filterProblem.replaceChildren(inFilter ? filterProblem(request.filter, reply) : "");
    this.results.classList.toggle("stale", Boolean(inFilter));
    if (inFilter) return;

    this.items = reply.items ?? [];
    const rows = this.items.map((item) => this.#row(item));
    const unknown = reply.unknown_item_ids?.length && `There is no item ${reply.unknown_item_ids}.`;
    const arm = reply.arm && badge(`This visitor is in the arm “${reply.arm}”`);
    if (this.failed) this.results.replaceChildren(problem(reply.message));
    else if (rows.length) this.results.replaceChildren(h("ol", {}, rows), arm ?? "");
    else this.results.replaceChildren(empty(unknown || "No item passes these rules."));
    this.onResult();
  }

  #row(item) {
    const ask = () => {
      this.target.value = item.item_id;
      this.explain();
      this.target.focus();
    };
    const why = h("span.note", {}, describeReason(item.reason));
    return h(
      "li",
      {},
      drawCover(item),
      h("div", {}, button(titleOf(item), ask, "plain"), why),
      h("span.elsewhere"),
      h("span.score", { title: "Score" }, figure(item.score)),
    );
  }
}

/** A slider whose value is undefined, which leaves it to the shelf, until it is moved. */
class Dial {
  constructor(name, onReset) {
    this.name = name;
    this.slider = h("input", { type: "range", min: 0, max: 1, step: 0.05, ariaLabel: words(name) });
    this.slider.oninput = () => {
      this.value = this.slider.valueAsNumber;
      this.show();
    };
    this.readout = h("span.note");
    const reset = () => {
      this.value = undefined;
      this.slider.focus();
      onReset();
    };
    this.reset = Object.assign(button("Reset", reset, "plain"), { ariaLabel: `Reset ${name}` });
    const label = h("div.row", {}, h("span", {}, words(name)), this.readout, this.reset);
    this.element = h("div.dial", {}, label, this.slider);
  }

  show(shelfValue) {
    this.slider.value = this.readout.textContent = this.value ?? shelfValue;
    this.reset.hidden = this.value === undefined;
  }
}

function filterProblem(filter, { message, position }) {
  if (position == null) return problem(message);
  const letters = [...filter, " "]; // the position counts code points, and may be the end
  const mark = h("mark", {}, letters[position]);
  const [before, after] = [letters.slice(0, position), letters.slice(position + 1)];
  return problem(message, h("code", {}, before.join(""), mark, after.join("")));
}

function afterPause(action) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, TYPING_PAUSE_MS);
  };
}

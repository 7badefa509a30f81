// A shop made of <handsell-shelf> elements, where the operator can be any visitor.

import { HandsellShelf, drawCover, safeAddress } from "../handsell-shelf.js";
import { badge, button, empty, form, h, prose, titleOf, toast, words } from "./dom.js";
import { service, shopper } from "./service.js";

const HEADINGS = {
  "for-you": "For you",
  trending: "Trending now",
  new: "New arrivals",
  again: "Buy again",
  popular: "Most popular",
  recent: "Recently seen",
  similar: "More like this",
  together: "Bought together",
};

const FEW_FACTS = 8; // an item with more shows only the leading ones at first
const LEADING_FACTS = ["item_id", "authors", "author", "brand", "price"];

/** A shelf whose cards can be bought and disliked. */
class StoreShelf extends HandsellShelf {
  client = shopper;

  drawCard(item) {
    const card = super.drawCard(item);
    const buttons = actions(item, this.list.recommendation_id);
    for (const action of buttons) action.part = "action";
    card.append(h("div", { part: "actions" }, buttons));
    return card;
  }

  linkTo(item) {
    return `#${new URLSearchParams({ item: item.item_id })}`;
  }

  report(type, items) {
    // Only looking at a real user's shelves must not tire the items for them.
    if (type !== "impression") super.report(type, items);
  }
}
customElements.define("store-shelf", StoreShelf);

export async function storefront({ route, shelves, redraw }) {
  let page;
  if (route.get("item")) page = await itemPage(route.get("item"), shelves);
  else if (route.get("q")) page = searchPage(route.get("q"));
  else page = frontPage(shelves);
  return [h("div.toolbar", {}, searchBox(route.get("q")), visitorBox(redraw)), page];
}

function frontPage(shelves) {
  const [first, ...rest] = inOrder(shelves.filter((shelf) => !shelf.needs_item_ids));
  const nothing = "Nothing to recommend yet. Import a catalogue with `handsell import items FILE`.";
  return [shelf(first, {}, nothing), rest.map((name) => shelf(name))];
}

function searchPage(q) {
  const attributes = { q, heading: `Results for “${q}”`, count: 24, wrap: "" };
  return shelf(null, attributes, "Nothing matches. Try other words.");
}

async function itemPage(id, shelves) {
  const { item_id, ...fields } = await service.call("GET", `v1/items/${encodeURIComponent(id)}`);
  const item = { item_id, fields };
  const { title, description, url, ...facts } = fields;
  const link = safeAddress(url);
  const entries = Object.entries({ item_id, ...facts });
  const isLeading = ([name]) => entries.length <= FEW_FACTS || LEADING_FACTS.includes(name);
  const rest = entries.filter((entry) => !isLeading(entry));
  const details = h(
    "div",
    {},
    h("h1", {}, titleOf(item)),
    description && h("p.lede", {}, description),
    h("dl.facts", {}, entries.filter(isLeading).map(fact)),
    h("div.row", {}, actions(item), link && h("a", { href: link }, "See it in the shop")),
    rest.length > 0 &&
      h("details", {}, h("summary", {}, "Other fields"), h("dl.facts", {}, rest.map(fact))),
  );
  return [
    h("article.item", {}, drawCover(item), details),
    inOrder(shelves.filter((shelf) => shelf.needs_item_ids)).map((name) =>
      shelf(name, { "item-id": id }, "Nothing here for this item yet."),
    ),
  ];
}

function fact([name, value]) {
  const text = [value].flat().join(", ");
  const brief = name.endsWith("_at") ? text.replace(/^([\d-]{10})T.*/, "$1") : text;
  return h("div", {}, h("dt", {}, words(name)), h("dd", { title: text }, brief));
}

/** The names of these shelves: the built-in ones as HEADINGS has them, with named ones third. */
function inOrder(shelves) {
  const names = shelves.map((shelf) => shelf.name);
  const builtIn = Object.keys(HEADINGS).filter((name) => names.includes(name));
  return builtIn.toSpliced(2, 0, ...names.filter((name) => !builtIn.includes(name)));
}

function shelf(name, attributes = {}, whenEmpty = null) {
  const element = h("store-shelf", {}, h("div.problem", { slot: "error" }));
  if (whenEmpty) element.append(Object.assign(empty(whenEmpty), { slot: "empty" }));
  const heading = Object.hasOwn(HEADINGS, name) ? HEADINGS[name] : name && words(name);
  for (const [key, value] of Object.entries({ shelf: name, heading, count: 14, ...attributes })) {
    if (value !== null) element.setAttribute(key, value);
  }
  element.addEventListener("handsell-error", (event) => {
    event.preventDefault();
    const retry = button("Try again", () => element.refresh());
    element.firstChild.replaceChildren(h("p", {}, prose(event.detail.message)), retry);
  });
  element.addEventListener("handsell-load", ({ detail: list }) => {
    element.querySelector("[slot=note]")?.remove();
    const notes = [
      name === "for-you" && !list.personalized && badge("Not personal yet: open or buy something"),
      name === "for-you" && !list.model && badge("No model is trained", "warn"),
      list.arm && badge(`Experiment: ${list.arm}`),
    ];
    element.append(h("span.row", { slot: "note" }, notes));
  });
  return element;
}

function actions(item, recommendationId) {
  const action = (label, type, done, style) => {
    const act = async () => {
      try {
        await shopper.send({ type, item_id: item.item_id, recommendation_id: recommendationId });
      } catch (error) {
        return toast(error.message);
      }
      toast(`${done} “${titleOf(item)}”.`);
      for (const element of document.querySelectorAll("store-shelf")) element.refresh();
    };
    return Object.assign(button(label, act, style), { ariaLabel: `${label} ${titleOf(item)}` });
  };
  return [action("Buy", "purchase", "Bought", "primary"), action("Dislike", "dislike", "Disliked")];
}

function searchBox(q) {
  const input = h("input", {
    type: "search",
    value: q ?? "",
    placeholder: "A title, an author or a theme",
    ariaLabel: "Search",
  });
  const search = () => (location.hash = new URLSearchParams({ q: input.value.trim() }));
  return form("search", search, input, h("button.quiet", {}, "Search"));
}

function visitorBox(redraw) {
  const { user_id: userId } = shopper.visitor;
  const input = h("input", { value: userId ?? "", placeholder: "Guest, or a user id" });
  const become = (id) => {
    shopper.become(id);
    redraw();
  };
  return form(
    "visitor",
    () => become(input.value.trim()),
    h("label.row", {}, h("span.note", {}, "Shopping as"), input),
    h("button.quiet", {}, "Switch"),
    button("New guest", () => become(null)),
    h("p.note", {}, "Clicks, purchases and dislikes here are stored as this visitor’s events."),
  );
}

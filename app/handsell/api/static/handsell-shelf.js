// <handsell-shelf>: draws a list, and reports what the visitor sees and clicks.
// Catalogue text only ever becomes text nodes, and addresses pass through safeAddress.

export let shareClient;
const pageClient = new Promise((resolve) => (shareClient = resolve));

/** The address if it is a web page's or an image's, and null if it is a script or anything else. */
export function safeAddress(text) {
  if (typeof text !== "string" || !text || !URL.canParse(text, document.baseURI)) return null;
  const address = new URL(text, document.baseURI);
  return ["http:", "https:"].includes(address.protocol) ? address.href : null;
}

export function describeReason({ kind, title, count }) {
  const texts = {
    because_of: title ? `Because you liked ${title}` : "Like what you chose before",
    like_minded: "Liked by people like you",
    interests: "Matches your interests",
    similar: title ? `Like ${title}` : "Similar",
    bought_together: count > 1 ? `Bought together ${count} times` : "Bought together",
    match: "Matches your search",
    popular: "Popular",
    trending: "Trending",
    new: "New",
    recent: "You looked at this",
    again: "Bought before",
    pinned: "Featured",
  };
  return texts[kind] ?? "";
}

export const titleOf = ({ item_id, fields }) => fields?.title ?? item_id;

const makerOf = ({ fields }) =>
  [fields?.authors ?? fields?.author ?? fields?.brand].flat().join(", ");

function part(tag, name, ...children) {
  const element = document.createElement(tag);
  element.part = name;
  element.append(...children);
  return element;
}

const placeholder = () => part("li", "placeholder");

function sheet(css) {
  const styles = new CSSStyleSheet();
  styles.replaceSync(css);
  return styles;
}

const hash = (text) => [...text].reduce((sum, c) => (sum * 31 + c.codePointAt(0)) % 65_521, 7);

const CLOTH_HUES = [22, 245, 160, 330, 45, 205, 280, 5, 140, 228, 62];

const COVER_STYLES = sheet(`
  :host { aspect-ratio: var(--handsell-aspect, 2 / 3); container-type: inline-size; display: block;
    position: relative; }
  div, img { border-radius: 2cqw 5cqw 5cqw 2cqw; box-sizing: border-box; height: 100%; inset: 0;
    position: absolute; width: 100%; }
  img { object-fit: contain; }
  div { box-shadow: 0 1px 2px #0003, 0 3cqw 7cqw -3cqw #0006; color: oklch(0.94 0.04 88);
    display: grid; font-family: "Iowan Old Style", Palatino, Georgia, "Times New Roman", serif;
    gap: 6cqw; overflow: hidden; padding: 12cqw 11cqw 12cqw 15cqw; place-content: center;
    text-align: center;
    background: linear-gradient(90deg, #0004, #fff2 3%, #0002 5.5%, #0000 9%),
      linear-gradient(160deg, #fff1, #0003), oklch(var(--shade) 0.1 var(--hue)); }
  div::before { border: 1px solid; content: ""; inset: 6cqw 6cqw 6cqw 10cqw; opacity: 0.4;
    position: absolute; }
  b, small { -webkit-box-orient: vertical; display: -webkit-box; overflow: hidden;
    overflow-wrap: anywhere; }
  b { font-size: 11.5cqw; font-weight: 500; -webkit-line-clamp: 5; line-height: 1.15; }
  small { font-size: 6cqw; letter-spacing: 0.08em; -webkit-line-clamp: 2; line-height: 1.3;
    opacity: 0.85; text-transform: uppercase; }
  hr { border: 0; border-top: 1px solid; margin: auto; opacity: 0.55; width: 16cqw; }
  @container (width < 60px) { b, small, hr { display: none; } }
`);

/** The item's image. Until that loads, or with none, a cloth cover with its title. */
export function drawCover(item) {
  const lettering = titleOf(item).replace(/(?<=\S) \(.*\)$/, ""); // without "(A Series, #2)"
  const lines = [part("b", "", lettering), part("hr", ""), part("small", "", makerOf(item))];
  const standIn = part("div", "", ...lines);
  const lot = hash(titleOf(item));
  standIn.style.setProperty("--hue", CLOTH_HUES[lot % CLOTH_HUES.length]);
  standIn.style.setProperty("--shade", 0.38 + 0.04 * (lot % 4));

  const cover = Object.assign(part("div", "cover"), { ariaHidden: "true" });
  const root = cover.attachShadow({ mode: "open" });
  root.adoptedStyleSheets = [COVER_STYLES];
  root.append(standIn);
  const src = safeAddress(item.fields?.image_url);
  if (src) {
    const image = Object.assign(new Image(), { alt: "", loading: "lazy", src });
    image.onload = () => standIn.remove();
    image.onerror = () => image.remove();
    root.append(image);
  }
  return cover;
}

const SHELF_STYLES = sheet(`
  :host { --width: var(--handsell-card-width, 9rem); display: block; min-width: 0; }
  :host([hidden]), :host([blank]), [hidden], span:empty, h2:empty { display: none; }
  header { align-items: center; display: flex; flex-wrap: wrap; gap: 0 0.75rem; }
  h2 { font-size: 1.25em; margin: 0.25rem 0; }
  slot[name=empty], slot[name=error] { margin-top: 0.5rem; }
  :host([state=empty]) slot[name=empty], :host([state=error]) slot[name=error] { display: block; }
  slot:not([name=note]), ul:empty { display: none; }
  ul { display: grid; gap: 1.25rem; grid-auto-columns: var(--width); grid-auto-flow: column;
    list-style: none; margin: 0 -0.375rem; overflow-x: auto; padding: 0.625rem 0.375rem 0.75rem;
    position: relative; scrollbar-width: thin; }
  :host([wrap]) ul { grid-auto-flow: row;
    grid-template-columns: repeat(auto-fill, minmax(var(--width), 1fr)); }
  li { display: flex; flex-direction: column; font-size: 0.8125rem; line-height: 1.35;
    min-width: 0; }
  li:empty { aspect-ratio: var(--handsell-aspect, 2 / 3); background: currentColor;
    border-radius: 6px; margin-bottom: 5rem; opacity: 0.07; }
  [part=link] { all: unset; border-radius: 4px; cursor: pointer; display: block; }
  :focus-visible { outline: 2px solid var(--handsell-accent, currentColor) !important;
    outline-offset: 2px !important; }
  [part=cover] { margin-bottom: 0.6rem; }
  span { -webkit-box-orient: vertical; display: -webkit-box; -webkit-line-clamp: 2;
    overflow: hidden; overflow-wrap: anywhere; }
  [part=title] { font-size: 0.875rem; font-weight: 600; }
  [part=details] { display: flex; font-size: 0.75rem; gap: 0.4rem; margin-top: 0.1rem; }
  [part=maker] { display: block; flex: 1; opacity: 0.72; text-overflow: ellipsis;
    white-space: nowrap; }
  [part=reason] { color: var(--handsell-accent, inherit); font-size: 0.75rem; margin-top: 0.2rem; }
  @media (prefers-reduced-motion: no-preference) {
    [part=cover] { transition: translate 0.15s; }
    [part=link]:hover [part=cover] { translate: 0 -4px; }
    .arrived { animation: arrive 0.6s; }
    @keyframes arrive { from { opacity: 0; scale: 0.92; } }
  }
`);

export class HandsellShelf extends HTMLElement {
  static observedAttributes = ["shelf", "item-id", "q", "filter", "interests", "count", "heading"];

  client = null;
  list = null;
  #heading = part("h2", "heading");
  #cards = part("ul", "list");
  #unseen = new Map(); // card → item
  #watcher = new IntersectionObserver((entries) => this.#noteSeen(entries), { threshold: 0.5 });
  #loads = 0;

  constructor() {
    super();
    const slot = (name) => Object.assign(document.createElement("slot"), { name });
    const header = part("header", "header", this.#heading, slot("note"));
    const root = this.attachShadow({ mode: "open" });
    root.adoptedStyleSheets = [SHELF_STYLES];
    root.append(header, this.#cards, slot("empty"), slot("error"));
  }

  connectedCallback() {
    this.#restart();
  }

  disconnectedCallback() {
    this.client?.removeEventListener("visitor", this.#restart);
  }

  attributeChangedCallback(name, before, value) {
    if (name === "heading") this.#heading.textContent = value;
    else if (this.isConnected && value !== before) this.#restart();
  }

  async refresh() {
    const load = ++this.#loads;
    this.client = await (this.client ?? pageClient);
    if (load !== this.#loads || !this.isConnected) return;
    this.client.addEventListener("visitor", this.#restart);
    const request = this.#request();
    const placeholders = Array.from({ length: Math.min(request.count || 10, 24) }, placeholder);
    if (!this.list) this.#show("loading", placeholders);
    const asking = request.q ? this.client.search(request) : this.client.recommend(request);
    const reply = await asking.catch((error) => error);
    if (load !== this.#loads) return;

    if (reply instanceof Error) {
      this.list = null;
      this.#show("error", []);
      if (this.#emit("error", reply)) console.error(reply);
    } else {
      this.#draw(reply);
      this.#emit("load", reply);
    }
  }

  drawCard(item) {
    const href = this.linkTo(item);
    const title = part("span", "title", titleOf(item));
    const link = part(href ? "a" : "button", "link", drawCover(item), title);
    if (href) link.href = href;
    link.onclick = (event) => {
      this.report("click", [item]);
      if (!this.#emit("click", item)) event.preventDefault();
    };
    link.onauxclick = (event) => event.button === 1 && this.report("click", [item]);
    const maker = part("span", "maker", makerOf(item));
    const price = part("span", "price", this.#price(item.fields?.price ?? ""));
    const reason = part("span", "reason", describeReason(item.reason));
    return part("li", "card", link, part("div", "details", maker, price), reason);
  }

  linkTo({ item_id, fields }) {
    const link = this.getAttribute("link")?.replaceAll("{item_id}", encodeURIComponent(item_id));
    return safeAddress(link ?? fields?.url);
  }

  report(type, items) {
    const { recommendation_id } = this.list;
    const events = items.map(({ item_id }) => ({ type, item_id, recommendation_id }));
    this.client.send(...events).catch(console.error);
  }

  /** Clears the cards first: they may be another visitor's. */
  #restart = () => {
    this.list = null;
    this.#show("loading", []);
    this.refresh();
  };

  #request() {
    const given = (name) => this.getAttribute(name) || undefined;
    return {
      ...Object.fromEntries(["shelf", "q", "filter", "interests"].map((n) => [n, given(n)])),
      item_ids: given("item-id") && [given("item-id")],
      count: given("count") && Number(given("count")),
      fields: ["*"],
    };
  }

  #draw(list) {
    const earlier = this.list && new Set(this.list.items.map((item) => item.item_id));
    const focused = [...this.#cards.children].findIndex((card) => card.matches(":focus-within"));
    this.list = list;
    const cards = list.items.map((item) => this.drawCard(item));
    this.#show(cards.length ? "ready" : "empty", cards);
    list.items.forEach((item, place) => {
      if (earlier && !earlier.has(item.item_id)) cards[place].className = "arrived";
      this.#unseen.set(cards[place], item);
      this.#watcher.observe(cards[place]);
    });
    cards[Math.min(focused, cards.length - 1)]?.firstChild.focus({ preventScroll: true });
  }

  #show(state, cards) {
    this.#watcher.disconnect();
    this.#unseen.clear();
    this.#cards.replaceChildren(...cards);
    this.#cards.ariaBusy = state === "loading" ? "true" : null;
    this.setAttribute("state", state);
    this.toggleAttribute("blank", !cards.length && !this.querySelector(`[slot=${state}]`));
  }

  #noteSeen(entries) {
    const cards = entries.filter((entry) => entry.intersectionRatio >= 0.5).map((e) => e.target);
    const items = cards.flatMap((card) => this.#unseen.get(card) ?? []);
    for (const card of cards) this.#unseen.delete(card);
    if (items.length) this.report("impression", items);
  }

  #price(amount) {
    const currency = this.getAttribute("currency");
    const style = currency ? { style: "currency", currency } : { minimumFractionDigits: 2 };
    return typeof amount === "number" ? amount.toLocaleString(undefined, style) : amount;
  }

  /** False if a listener called preventDefault(). */
  #emit(name, detail) {
    const options = { detail, bubbles: true, cancelable: true, composed: true };
    return this.dispatchEvent(new CustomEvent(`handsell-${name}`, options));
  }
}

if (!customElements.get("handsell-shelf")) customElements.define("handsell-shelf", HandsellShelf);

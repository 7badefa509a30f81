// Handsell in the browser: a client that keeps track of the visitor. Types: handsell.d.ts.

import { shareClient } from "./handsell-shelf.js";

export { HandsellShelf } from "./handsell-shelf.js";

const TIMEOUT_MS = 10_000;
const MAX_KEEPALIVE_LENGTH = 16_000; // browsers let 64 KiB in all outlive a page

/** Make the client that the page's <handsell-shelf> elements use. */
export function connect(options) {
  const client = new Handsell(options);
  shareClient(client);
  return client;
}

export class HandsellError extends Error {
  constructor(status, { detail, errors } = {}) {
    super(detail ?? `The server answered ${status}.`);
    const { field, position } = errors?.[0] ?? {};
    Object.assign(this, { name: "HandsellError", status, field, position });
  }
}

export class Handsell extends EventTarget {
  #url;
  #key;
  #guest;
  #minting;
  #tabs;
  #sent; // settles once the events sent so far have arrived

  constructor({ key, url = new URL(".", import.meta.url) } = {}) {
    super();
    this.#key = key;
    this.#url = new URL(String(url).replace(/\/?$/, "/"), location);
    this.#guest = remembered(`handsell ${this.#url}`);
    this.#tabs = new BroadcastChannel(`handsell ${this.#url}`);
    this.#tabs.onmessage = () => this.#become(this.#guestToken);
  }

  #guestToken = async (refused) => {
    const guest = this.#guest.get();
    if (guest && guest.token !== refused) return guest.token;
    this.#minting ??= this.#fetch("POST", "v1/tokens", undefined, this.#key)
      .then(this.#guest.set)
      .finally(() => (this.#minting = null));
    return (await this.#minting).token;
  };

  /** Gives the visitor's credential: a new one, if the server has just refused `refused`. */
  token = this.#guestToken;

  /** Ids to add to every request. A token names its own visitor, so it needs none. */
  get visitor() {
    return {};
  }

  recommend(request = {}) {
    return this.#read("POST", "v1/recommendations", { ...this.visitor, ...request });
  }

  page(request) {
    return this.#read("POST", "v1/pages", { ...this.visitor, ...request });
  }

  search(request) {
    const pairs = Object.entries({ ...this.visitor, ...request }).flatMap(([name, values]) =>
      [values ?? []].flat().map((value) => [name, value]),
    );
    return this.#read("GET", `v1/search?${new URLSearchParams(pairs)}`);
  }

  send(...events) {
    const complete = (event) => ({ event_id: randomId(), ...this.visitor, ...event });
    const sending = this.call("POST", "v1/events", { events: events.map(complete) });
    this.#sent = Promise.allSettled([this.#sent, sending]).then(() => {});
    return sending;
  }

  /** The user's token stays in memory, so it cannot outlast the page on a shared computer. */
  async login(fetchToken) {
    const sentAsGuest = this.#sent;
    let held;
    this.#become(async (refused) => {
      const before = held;
      const token = await before?.catch(() => null);
      if (token && token !== refused) return token;
      if (held === before) held = this.#signIn(fetchToken, sentAsGuest);
      return held;
    });
    await this.token();
  }

  logout() {
    this.#guest.set(null);
    this.#become(this.#guestToken);
    this.#tabs.postMessage("logout");
  }

  async call(method, path, body) {
    const { token } = this; // a retry must not pass to whoever has logged in meanwhile
    const first = await token();
    try {
      return await this.#fetch(method, path, body, first);
    } catch (error) {
      const second = error.status === 401 ? await token(first) : first;
      if (second === first) throw error;
      return this.#fetch(method, path, body, second);
    }
  }

  /** After the events on their way, so that a list reflects the click just made. */
  async #read(...request) {
    await this.#sent;
    return this.call(...request);
  }

  #become(token) {
    this.token = token;
    this.dispatchEvent(new Event("visitor"));
  }

  async #signIn(fetchToken, sentAsGuest) {
    const [{ token, user_id }] = await Promise.all([fetchToken(), sentAsGuest]);
    const guest = this.#guest.get();
    if (!guest) return token;
    const proof = { session_id: guest.session_id, guest_token: guest.token };
    try {
      await this.#fetch("POST", `v1/users/${encodeURIComponent(user_id)}/merge`, proof, token);
    } catch (error) {
      const mayPass = error.status === 0 || error.status === 429 || error.status >= 500;
      if (mayPass) return token; // the guest is kept, and merged at the next login
    }
    this.#guest.set(null);
    return token;
  }

  async #fetch(method, path, body, credential) {
    const json = JSON.stringify(body);
    const reply = await fetch(new URL(path, this.#url), {
      method,
      body: json,
      headers: { Authorization: `Bearer ${credential}`, "Content-Type": "application/json" },
      keepalive: path === "v1/events" && json.length < MAX_KEEPALIVE_LENGTH,
      signal: AbortSignal.timeout(TIMEOUT_MS),
    }).catch(() => {
      const isElsewhere = this.#url.origin !== location.origin;
      const hint = isElsewhere ? ` Is ${location.origin} among its browser.origins?` : "";
      throw new HandsellError(0, { detail: `Cannot reach Handsell at ${this.#url}.${hint}` });
    });
    if (reply.ok) return reply.status === 204 ? null : reply.json();
    throw new HandsellError(reply.status, await reply.json().catch(() => ({})));
  }
}

/** A value in localStorage, or in memory where the browser forbids that. */
function remembered(name) {
  let inMemory = null;
  return {
    get() {
      try {
        return inMemory ?? JSON.parse(localStorage.getItem(name));
      } catch {
        return null;
      }
    },
    set(value) {
      try {
        inMemory = null;
        if (value) localStorage.setItem(name, JSON.stringify(value));
        else localStorage.removeItem(name);
      } catch {
        inMemory = value;
      }
      return value;
    },
  };
}

export const randomId = () => crypto.getRandomValues(new BigUint64Array(2)).join("-");

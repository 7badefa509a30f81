// Types for handsell.js. The server's /docs describes each field.

type Id = string | number;

export type FieldValue = string | number | boolean | string[];

export interface ListOptions {
  count?: number;
  filter?: string;
  exclude?: Id[];
  candidates?: Id[];
  repeats?: boolean;
  diversity?: number;
  freshness?: number;
  novelty?: number;
  /** Public item fields to return; `"*"` is all of them. */
  fields?: string[];
  cursor?: string;
}

export interface ShelfOptions extends ListOptions {
  /** A built-in shelf, or one named in handsell.toml. `"for-you"` by default. */
  shelf?: string;
  measure?: "count";
}

export interface Context {
  history?: Id[];
  item_ids?: Id[];
  interests?: string | string[];
}

export interface Reason {
  kind:
    | "because_of"
    | "like_minded"
    | "interests"
    | "similar"
    | "bought_together"
    | "match"
    | "popular"
    | "trending"
    | "new"
    | "recent"
    | "again"
    | "pinned"
    | "filler";
  item_id?: string;
  title?: string;
  count?: number;
}

export interface Recommended {
  item_id: string;
  score: number;
  reason: Reason;
  fields?: Record<string, FieldValue>;
}

export interface ItemList {
  recommendation_id: string;
  shelf: string;
  arm?: string;
  model: string | null;
  personalized: boolean;
  degraded?: boolean;
  items: Recommended[];
  unknown_item_ids: string[];
  next_cursor: string | null;
}

export interface VisitorEvent {
  item_id: Id;
  /** Any type but `purchase` and `return`, which only your back end may send. */
  type?: string;
  value?: number;
  quantity?: number;
  recommendation_id?: string;
  /** Made for you if you leave it out. */
  event_id?: string;
}

export interface Options {
  /** The publishable key. Never put the secret key in a page. */
  key: string;
  /** The server's address; by default, where handsell.js came from. */
  url?: string | URL;
}

/** Make the client that the page's <handsell-shelf> elements use. */
export function connect(options: Options): Handsell;

/** Fires a `visitor` event at login and logout. */
export class Handsell extends EventTarget {
  constructor(options: Options);
  recommend(request?: Context & ShelfOptions): Promise<ItemList>;
  /** Several shelves, with no item twice. */
  page(request: Context & { shelves: ShelfOptions[] }): Promise<{ shelves: ItemList[] }>;
  search(request: ListOptions & { q: string; history?: Id[] }): Promise<ItemList>;
  /** Up to 100 events. They still arrive if the page unloads. */
  send(...events: VisitorEvent[]): Promise<{ accepted: number; duplicates: number }>;
  /**
   * Act as a user, who takes over what the guest did. Call it on each page while they are signed
   * in. `fetchToken` gives the reply of POST /v1/tokens, and is called again when that expires.
   */
  login(fetchToken: () => Promise<{ token: string; user_id: string }>): Promise<void>;
  /** Forget the user's token and the guest's session, in every tab. */
  logout(): void;
}

export class HandsellError extends Error {
  /** The HTTP status; 0 if the server was not reached. */
  status: number;
  field?: string;
  /** Where a filter goes wrong, in code points from 0. */
  position?: number;
}

export class HandsellShelf extends HTMLElement {
  /** By default, the one that `connect` made. */
  client: Handsell | null;
  /** The list on show. */
  readonly list: ItemList | null;
  refresh(): Promise<void>;
  protected drawCard(item: Recommended): HTMLLIElement;
  protected linkTo(item: Recommended): string | null;
  protected report(type: "impression" | "click", items: Recommended[]): void;
}

interface ShelfEvents {
  "handsell-load": CustomEvent<ItemList>;
  "handsell-click": CustomEvent<Recommended>;
  "handsell-error": CustomEvent<HandsellError>;
}

declare global {
  interface HTMLElementTagNameMap {
    "handsell-shelf": HandsellShelf;
  }
  interface GlobalEventHandlersEventMap extends ShelfEvents {}
}

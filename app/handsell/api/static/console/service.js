// The console's way to the API: the browser client, holding the secret key instead of a token.

import { Handsell, randomId } from "../handsell.js";

/** What this tab remembers. It is gone when the tab closes. */
export const memory = {
  get: (name) => JSON.parse(sessionStorage.getItem(`handsell.${name}`)),
  set: (name, value) => sessionStorage.setItem(`handsell.${name}`, JSON.stringify(value)),
};

class Operator extends Handsell {
  token = async () => memory.get("key");
}

class Shopper extends Operator {
  get visitor() {
    return memory.get("visitor");
  }

  /** Shop as this user, or with no id as a new guest. */
  become(userId) {
    memory.set("visitor", userId ? { user_id: userId } : { session_id: `console-${randomId()}` });
  }
}

export const service = new Operator();
export const shopper = new Shopper();

export const shelves = async () => (await service.call("GET", "v1/shelves")).shelves;

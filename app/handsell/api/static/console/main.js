// Asks for the key, and shows the view that the address's fragment names.

import { field, fill, form, h, problem, prose, words } from "./dom.js";
import { health } from "./health.js";
import { memory, shelves, shopper } from "./service.js";
import { storefront } from "./storefront.js";
import { workbench } from "./workbench.js";

const VIEWS = { storefront, workbench, health };
const main = document.querySelector("main");
const nav = document.querySelector("nav");
const signOut = document.querySelector("#sign-out");

/** The fragment's parameters. A key or a user in it is remembered, and taken out of the address. */
function readAddress() {
  const route = new URLSearchParams(location.hash.slice(1));
  if (route.has("key")) memory.set("key", route.get("key"));
  if (route.has("user") || !memory.get("visitor")) shopper.become(route.get("user"));
  route.delete("key");
  route.delete("user");
  history.replaceState(null, "", `#${route}`);
  return route;
}

async function show() {
  const route = readAddress();
  const view = Object.hasOwn(VIEWS, route.get("view")) ? route.get("view") : "storefront";
  document.title = `${words(view)} · Handsell`;
  for (const link of nav.children) link.ariaCurrent = link.dataset.view === view ? "page" : null;

  await fill(main, async () => {
    if (!memory.get("key")) return askForKey();
    try {
      return await VIEWS[view]({ route, shelves: await shelves(), redraw: show });
    } catch (error) {
      if (error.status !== 401 && error.status !== 403) throw error;
      memory.set("key", null);
      return askForKey("That is not this server's API key.");
    } finally {
      nav.hidden = signOut.hidden = !memory.get("key");
    }
  });
  (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
  scrollTo(0, 0);
}

function askForKey(complaint) {
  nav.hidden = signOut.hidden = true;
  const input = h("input", {
    type: "password",
    required: true,
    autocomplete: "off",
    autofocus: true,
    pattern: "[ -~]+", // what a header can carry
  });
  const submit = () => {
    memory.set("key", input.value.trim());
    show();
  };
  return form(
    "gate.panel",
    submit,
    h("h1", {}, "Open the console"),
    h("p.note", {}, prose("On the server, `handsell keys show` prints the key.")),
    field("API key", input),
    complaint && problem(complaint),
    h("button.primary", {}, "Open"),
    h("p.note", {}, "The key stays in this tab, and is forgotten when you close it."),
  );
}

signOut.onclick = () => {
  memory.set("key", null);
  show();
};
addEventListener("hashchange", show);
show();

// A workbench request, written out to paste elsewhere.

import { button, h, toast } from "./dom.js";

const RULES = ["repeats", "diversity", "freshness", "novelty"];

export function asCurl(request) {
  return [
    `curl ${shellQuoted(new URL("v1/recommendations", location).href)}`,
    `-H "X-API-Key: $HANDSELL_API_KEY"`,
    `-H 'Content-Type: application/json'`,
    `-d ${shellQuoted(JSON.stringify(request))}`,
  ].join(" \\\n  ");
}

/** `shelf` is the one that the request names. A named one's own rules are carried over. */
export function asToml(request, shelf) {
  const filters = [shelf.rules.filter, request.filter].filter(Boolean);
  const rules = { ...shelf.rules };
  rules.filter = filters.length > 1 ? filters.map((text) => `(${text})`).join(" and ") : filters[0];
  for (const name of RULES) rules[name] = request[name] ?? rules[name];
  const lines = Object.entries(rules).filter(([, value]) => isSet(value));
  return ["[shelves.my-shelf]", ...lines.map(tomlPair)].join("\n");
}

export function snippet(title, text) {
  const code = h("pre", {}, text);
  const copy = async () => {
    getSelection().selectAllChildren(code);
    try {
      await navigator.clipboard.writeText(text);
      toast("Copied.");
    } catch {
      toast("Selected: copy it with the keyboard."); // the clipboard needs HTTPS or loopback
    }
  };
  return h("div.snippet", {}, h("div.row", {}, h("h3", {}, title), button("Copy", copy)), code);
}

const isSet = (value) => value != null && !["[]", "{}"].includes(JSON.stringify(value));

const shellQuoted = (text) => `'${text.replaceAll("'", `'\\''`)}'`;

const tomlPair = ([key, value]) => `${/^[\w-]+$/.test(key) ? key : toml(key)} = ${toml(value)}`;

function toml(value) {
  if (Array.isArray(value)) return `[${value.map(toml).join(", ")}]`;
  if (typeof value === "object") return `{ ${Object.entries(value).map(tomlPair).join(", ")} }`;
  const readsBetterLiteral = typeof value === "string" && /^[^'\p{Cc}]*"[^'\p{Cc}]*$/u.test(value);
  return readsBetterLiteral ? `'${value}'` : JSON.stringify(value);
}

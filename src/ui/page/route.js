// Where the user is, kept in the address so that links, reloads and the back button work.

const NAMES = /** @type {const} */ (["page", "run", "view", "task", "tab"]);

/**
 * With no `page` a run is shown, and with no `run` that is the latest.
 * @typedef {Partial<Record<(typeof NAMES)[number], string>>} Route
 */

/** @returns {Route} */
export function currentRoute() {
  const fields = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries(NAMES.map((name) => [name, fields.get(name) ?? undefined]));
}

/** @param {Route} route */
export function href(route) {
  const fields = new URLSearchParams();
  for (const name of NAMES) if (route[name]) fields.set(name, route[name]);
  return `#${fields.toString()}`;
}

/** @param {Route} change */
export function go(change) {
  location.hash = href({ ...currentRoute(), ...change });
}

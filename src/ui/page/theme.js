// The system's theme, until the user picks the other. A cookie keeps the choice, since storage is tied to the port.

const COOKIE = "laneway-theme";
const YEAR_SECONDS = 365 * 24 * 3600;
const { dataset } = document.documentElement;

export function restoreTheme() {
  dataset.theme = new RegExp(`\\b${COOKIE}=(light|dark)`).exec(document.cookie)?.[1] ?? "system";
}

export function toggleTheme() {
  const opposite = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  dataset.theme = dataset.theme === opposite ? "system" : opposite;
  document.cookie = `${COOKIE}=${dataset.theme}; max-age=${YEAR_SECONDS}; samesite=strict`;
}

// Puts the page together, and starts it.

import { decisions } from "./attention.js";
import { focus, h, render } from "./dom.js";
import { icon } from "./icons.js";
import { helpDialog, onKey } from "./keys.js";
import { iconButton, prose, whenRead } from "./parts.js";
import { planPage } from "./plan-page.js";
import { actionDialog, toast } from "./prompt.js";
import { href } from "./route.js";
import { runPage } from "./run-page.js";
import { runsPage } from "./runs-page.js";
import { RUN_LOOKS } from "./states.js";
import { currentPage, currentRun, onUpdate, store, update, valueOf } from "./store.js";
import { startSync } from "./sync.js";
import { restoreTheme, toggleTheme } from "./theme.js";

const LOST =
  "Reconnecting… Runs go on without it. If you have restarted `laneway ui`, open the new link that it printed.";

const projectName = () => (valueOf(store.status) ?? valueOf(store.plan))?.root.split("/").at(-1);

function topBar() {
  const [page, runs] = [currentPage(), valueOf(store.runs)];
  /** @type {(label: string, route: import("./route.js").Route, isCurrent: boolean) => import("./dom.js").View} */
  const link = (label, route, isCurrent) => h("a", { href: href(route), "aria-current": isCurrent && "page" }, label);
  const isLatest = currentRun() === runs?.[0]?.run;
  return h(
    "header.top",
    {},
    h("span.brand", {}, h("img", { src: "/assets/logo.svg", alt: "" }), h("span", {}, "Laneway")),
    h("span.project", {}, projectName()),
    h(
      "nav",
      {},
      runs?.length !== 0 && link("Latest run", {}, page === "run" && isLatest),
      link("Runs", { page: "runs" }, page === "runs" || (page === "run" && !isLatest)),
      link("Plan", { page: "plan" }, page === "plan"),
    ),
    h("span.spacer"),
    iconButton("keyboard", "Keyboard shortcuts", () => update({ help: true })),
    iconButton("theme", "Switch the theme", toggleTheme),
  );
}

function content() {
  const page = currentPage();
  if (page === "plan") return planPage();
  return whenRead(store.runs, (runs) => (page === "runs" ? runsPage(runs) : whenRead(store.status, runPage)));
}

function title() {
  const status = valueOf(store.status);
  const waiting = status && decisions(status);
  const standing = status && `${waiting ? `(${waiting}) ` : ""}${RUN_LOOKS[status.state].label}`;
  return [store.link === "lost" ? "Disconnected" : standing, projectName(), "Laneway"].filter(Boolean).join(" · ");
}

function draw() {
  const { link, asking, help } = store;
  const lost = h("p.lost", {}, icon("warning"), h("span", {}, h("b", {}, "The server is out of reach. "), prose(LOST)));
  document.title = title();
  document.body.dataset.link = link;
  render(/** @type {Element} */ (document.querySelector("#app")), [
    topBar(),
    h("div", { role: "alert" }, link === "lost" && lost),
    content(),
    toast(),
    asking ? actionDialog(asking) : help && helpDialog(),
  ]);
}

let revealed = store.route.task;

function revealChosenTask() {
  if (revealed === store.route.task) return;
  revealed = store.route.task;
  // The link that led here may be gone.
  if (document.activeElement === document.body) focus(".detail");
  for (const element of document.querySelectorAll(".board [aria-current], .detail")) {
    element.scrollIntoView({ block: "nearest", inline: "nearest" });
  }
}

restoreTheme();
onUpdate(draw);
startSync();
addEventListener("keydown", onKey);
addEventListener("hashchange", () => update({}, revealChosenTask));
// Moves the clock and the open spans on. It asks the server nothing.
setInterval(() => valueOf(store.status)?.pid && update(), 1000);
update();

/** A plan that needs its supervisor twice, and keeps its runner meanwhile. */

import type { Project } from "./project.ts";

export const TASKS = [
  { id: "asks", prompt: "Open a port" },
  { id: "fails", prompt: "Serve on it", needs: ["asks"] },
  { id: "lasts", prompt: "Outlast the others" },
];

const AGENT = `case $T in
  asks) grep -q 'The answer: 8080' || { echo 'LANEWAY_QUESTION: Which port?'; exit; };;
  fails) grep -q 'Use tabs' || { echo 'the linter wants tabs' >&2; exit 1; }; echo > "$HOME/gates/mended";;
  lasts) hold mended;;
esac
echo "by $T" > $T.txt`;

export function troubled(project: Project): Project {
  project.script("agent", AGENT).sh('mkfifo "$HOME/gates/mended"');
  return project;
}

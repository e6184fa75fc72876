import { LanewayError, ServerError, type SuggestedTask, type Suggestion, type Usage } from "laneway-client";

const ZERO_WIDTH_SPACE = "\u200b";
/** Controls, and the marks that would make text read in another order than it is stored. */
const DECEPTIVE = /[^\P{Cc}\t\n]|[\u202a-\u202e\u2066-\u2069]/gu;
const COMPACT = new Intl.NumberFormat("en", { notation: "compact" });

/** Notifications, prompts and pickers have no plain mode: `[text](target)` makes a link, and `$(name)` an icon. */
export function inert(text: string): string {
  return text.replaceAll(/(?<=[\]$])\(/g, `${ZERO_WIDTH_SPACE}(`);
}

export function explain(error: unknown): string {
  if (error instanceof LanewayError && error.hint) return `${error.message}; ${error.hint}`;
  if (error instanceof ServerError) return `${error.message}; check the laneway.path setting, then reconnect`;
  return error instanceof Error ? error.message : String(error);
}

/** Money where it is known, and otherwise tokens. */
export function cost(usage: Usage | null | undefined): string | undefined {
  if (!usage) return undefined;
  if (typeof usage.costUsd === "number") return `$${usage.costUsd.toFixed(2)}`;
  return `${COMPACT.format(usage.inputTokens + usage.outputTokens)} tokens`;
}

/** What a planner would change. */
export function changes({ add, supersede }: Suggestion): string {
  const added = add.flatMap(({ id, title, commands }) => [
    `Add ${phrases(id, title !== id && title)}`,
    ...commands.map(commandLine),
  ]);
  return revealed(lines(...added, ...supersede.map((id) => `Replace ${id}`)));
}

/** What a task would do. Its commands come first, where a long prompt cannot push them out of sight. */
export function work({ commands, prompt }: SuggestedTask): string {
  return revealed(lines(...commands.map(commandLine), prompt && `Prompt: ${prompt}`));
}

/** Shown whole, since approving runs it. */
function commandLine(command: string): string {
  return `$ ${command.replaceAll("\n", "\n> ")}`;
}

function revealed(text: string): string {
  const codeOf = (mark: string) => mark.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0");
  return text.replace(DECEPTIVE, (mark) => `<U+${codeOf(mark)}>`);
}

type Part = string | false | null | undefined;

export function phrases(...parts: Part[]): string {
  return parts.filter(Boolean).join(" · ");
}

export function lines(...parts: Part[]): string {
  return parts.filter(Boolean).join("\n");
}

import { LanewayError, ServerError, type Suggestion, type Usage } from "laneway-client";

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

/** What a planner would change. Commands are shown whole, since approving runs them. */
export function changes({ add, supersede }: Suggestion): string {
  const added = add.flatMap(({ id, title, commands }) => [
    `Add ${phrases(id, title !== id && title)}`,
    ...commands.map((command) => `$ ${command.replaceAll("\n", "\n> ")}`),
  ]);
  const codeOf = (mark: string) => mark.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0");
  return lines(...added, ...supersede.map((id) => `Replace ${id}`)).replace(DECEPTIVE, (mark) => `<U+${codeOf(mark)}>`);
}

type Part = string | false | null | undefined;

export function phrases(...parts: Part[]): string {
  return parts.filter(Boolean).join(" · ");
}

export function lines(...parts: Part[]): string {
  return parts.filter(Boolean).join("\n");
}

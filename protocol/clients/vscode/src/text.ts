import { LanewayError, ServerError, type Usage } from "laneway-client";

const ZERO_WIDTH_SPACE = "\u200b";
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

type Part = string | false | null | undefined;

export function phrases(...parts: Part[]): string {
  return parts.filter(Boolean).join(" · ");
}

export function lines(...parts: Part[]): string {
  return parts.filter(Boolean).join("\n");
}

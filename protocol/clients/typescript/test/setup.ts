import type { TestContext } from "node:test";
import { Client, type Event, type ServerOptions } from "laneway-client";
import { Project } from "./project.ts";

export const QUICK = { id: "quick", run: "touch quick" };
export const GATED = { id: "gated", prompt: "$ gate go; echo through the gate; touch gated" };

export async function setUp(t: TestContext, options: ServerOptions = {}): Promise<[Client, Project]> {
  const project = await Project.create();
  const client = new Client({ root: project.root, env: project.env, ...options });
  t.after(async () => {
    await client.close();
    await project.remove();
  });
  return [client, project];
}

/** Reads up to an event of this type, and leaves the iterator open. */
export async function readUntil(events: AsyncIterator<Event>, type: string): Promise<Event[]> {
  const read: Event[] = [];
  while (read.at(-1)?.type !== type) {
    const next = await events.next();
    if (next.done) throw new Error(`the events ended before ${type}`);
    read.push(next.value);
  }
  return read;
}

// Approvals and suggestions, which protocol/openrpc.json does not yet describe. Delete this file once it does.

import "laneway-client";

declare module "laneway-client" {
  interface Suggestion {
    id: number;
    reason: string;
    add: { id: string; title: string }[];
    supersede: string[];
  }

  interface Status {
    suggestions?: Suggestion[];
  }

  interface Methods {
    "task/approve": { params: { run?: string; task: string }; result: Status };
    "suggestion/approve": { params: { run?: string; suggestion: number }; result: Status };
    "suggestion/decline": { params: { run?: string; suggestion: number }; result: Status };
  }
}

import { writeFileSync } from "node:fs";

import { inSourceTree, openrpc } from "../support/documents.ts";
import { reference } from "../support/reference.ts";

writeFileSync(inSourceTree("docs/reference.md"), reference(openrpc));

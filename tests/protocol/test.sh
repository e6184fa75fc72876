#!/usr/bin/env bash
# Holds the binary to its published schemas and pages, and tests `laneway mcp` with real clients. Needs micromamba.
set -euo pipefail
LANEWAY=$(realpath -e "${LANEWAY:-$(dirname "$0")/../../target/debug/laneway}")
export LANEWAY
cd "$(dirname "$0")"

# shellcheck source=/dev/null
source ../tools.sh
PATH=$LANEWAY_TEST_TOOLS:$PATH

npm ci --silent
npm run --silent lint
npm test --silent

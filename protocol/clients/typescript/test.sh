#!/usr/bin/env bash
# Lints the TypeScript client, and tests it against $LANEWAY. Needs Node.js 26.
set -euo pipefail
cd "$(dirname "$0")"

# shellcheck source=/dev/null
source ../node.sh

npm ci --silent
npm run --silent build
npm run --silent lint
npm test --silent

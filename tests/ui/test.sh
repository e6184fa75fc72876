#!/usr/bin/env bash
# Lints and type-checks the dashboard's page, and tests it in headless Chromium. Arguments go to Playwright.
# Needs Node.js 26, micromamba and chromium.
set -euo pipefail
cd "$(dirname "$0")/../.."
LANEWAY=$(realpath -e "${LANEWAY:-target/debug/laneway}")
export LANEWAY

# shellcheck source=/dev/null
source protocol/clients/node.sh
# shellcheck source=/dev/null
source tests/cluster/tools.sh

cd tests/ui
npm ci --no-audit --no-fund --loglevel error
npm run --silent lint
npm test --silent -- "$@"

#!/usr/bin/env bash
# Lints the TypeScript client, and tests it against $LANEWAY. Needs micromamba.
set -euo pipefail
cd "$(dirname "$0")"

node=${XDG_CACHE_HOME:-$HOME/.cache}/laneway-dev/node-22.22
[ -x "$node/bin/npm" ] || micromamba create -q -y -p "$node" -c conda-forge nodejs=22.22
export PATH=$node/bin:$PATH

npm ci --silent
npm run --silent build
npm run --silent lint
npm test --silent

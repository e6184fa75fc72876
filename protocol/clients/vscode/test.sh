#!/usr/bin/env bash
# Lints and packages the extension, and tests it against $LANEWAY in code-server.
# Needs Node.js 26, micromamba and chromium.
set -euo pipefail
cd "$(dirname "$0")"

# shellcheck source=/dev/null
source ../node.sh

editor=${XDG_CACHE_HOME:-$HOME/.cache}/laneway-dev/code-server-4.114.0
[ -x "$editor/bin/code-server" ] || micromamba create -q -y -p "$editor" -c conda-forge code-server=4.114.0
export CODE_SERVER_BIN=$editor/bin
CHROMIUM=${CHROMIUM:-$(command -v chromium)}
export CHROMIUM

(cd ../typescript && npm ci --silent && npm run --silent build)
npm ci --silent
npm run --silent lint
npm run --silent package
npm test --silent

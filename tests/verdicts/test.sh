#!/usr/bin/env bash
# Lints and type-checks the suite, then compares Laneway's verdicts with a clean clone's. Arguments go to main.py.
# Needs micromamba and a C compiler.
set -euo pipefail
cd "$(dirname "$0")/../.."

# shellcheck source=tests/tools.sh
. tests/tools.sh

# The shared tools include pytest, which would hide a project's lack of it, so the projects get their own.
conda=(python=3.11 nodejs=26 rust=1.96.0 go-nocgo=1.26.3 uv=0.12.21 make=4.4.1 git mypy=2.3.0 ruff=0.16.9 shellcheck=0.11.0)
# The pnpm on conda-forge needs an older Node.js, so it comes from npm.
pnpm=pnpm@12.31.0
tools=${XDG_CACHE_HOME:-$HOME/.cache}/laneway-dev/verdicts-$(echo "${conda[@]}" "$pnpm" | cksum | cut -d' ' -f1)
if [ ! -e "$tools/complete" ]; then
    rm -rf "$tools"
    micromamba create -q -y -p "$tools" -c conda-forge "${conda[@]}"
    PATH=$tools/bin:$PATH npm install --silent --global --prefix "$tools" "$pnpm"
    touch "$tools/complete"
fi

"$tools/bin/shellcheck" -x tests/verdicts/*.sh
"$tools/bin/ruff" check --no-cache tests/verdicts
"$tools/bin/ruff" format --no-cache --check tests/verdicts
"$tools/bin/mypy" --strict --cache-dir="$tools/mypy-cache" tests/verdicts
export LANEWAY=${LANEWAY:-target/debug/laneway} LANEWAY_VERDICT_TOOLS=$tools
exec "$tools/bin/python" -B tests/verdicts/main.py "$@"

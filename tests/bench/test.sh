#!/usr/bin/env bash
# Lints and type-checks the benchmark, then runs every case at a tiny size. Needs micromamba.
set -euo pipefail
cd "$(dirname "$0")/../.."

conda=(mypy=2.3.0 ruff=0.16.9 shellcheck=0.11.0)
tools=${XDG_CACHE_HOME:-$HOME/.cache}/laneway-dev/bench-$(echo "${conda[@]}" | cksum | cut -d' ' -f1)
if [ ! -e "$tools/complete" ]; then
    rm -rf "$tools"
    micromamba create -q -y -p "$tools" -c conda-forge "${conda[@]}"
    touch "$tools/complete"
fi

"$tools/bin/shellcheck" tests/bench/run tests/bench/*.sh
"$tools/bin/ruff" check --no-cache tests/bench
"$tools/bin/ruff" format --no-cache --check tests/bench
"$tools/bin/mypy" --strict --python-version=3.11 --cache-dir="$tools/mypy-cache" tests/bench
LANEWAY=${LANEWAY:-target/debug/laneway} tests/bench/run --smoke

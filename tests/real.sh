#!/usr/bin/env bash
# Runs the tests that need outside programs.
set -euo pipefail
cd "$(dirname "$0")/.."

# shellcheck source=tests/tools.sh
. tests/tools.sh
cargo test --locked --test it -- --ignored "${@:-real::}"

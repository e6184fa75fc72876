#!/usr/bin/env bash
# Lints and type-checks the plugin, and tests it in headless Neovim. Needs micromamba. An argument picks tests by name.
set -euo pipefail
LANEWAY=$(realpath -e "${LANEWAY:-$(dirname "$0")/../../../target/debug/laneway}")
cd "$(dirname "$0")"

conda=(nvim=0.12.2 lua-language-server=3.17.1 selene=0.29.0 stylua=2.5.2)
tools=${XDG_CACHE_HOME:-$HOME/.cache}/laneway-dev/neovim-$(echo "${conda[@]}" | cksum | cut -d' ' -f1)
if [ ! -e "$tools/complete" ]; then
    rm -rf "$tools"
    micromamba create -q -y -p "$tools" -c conda-forge "${conda[@]}"
    touch "$tools/complete"
fi
PATH=$tools/bin:$PATH

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

stylua --check .
selene .
VIMRUNTIME=$tools/share/nvim/runtime \
    lua-language-server --check . --checklevel=Information --logpath="$scratch/log" --metapath="$scratch/meta"
env -i PATH="$PATH" HOME="$scratch" LANEWAY="$LANEWAY" nvim --clean -l tests/run.lua "$@"

# shellcheck shell=bash
# Sourced: puts a pinned Node.js on the PATH. Needs micromamba.

node=${XDG_CACHE_HOME:-$HOME/.cache}/laneway-dev/node-22.22
[ -x "$node/bin/npm" ] || micromamba create -q -y -p "$node" -c conda-forge nodejs=22.22
export PATH=$node/bin:$PATH

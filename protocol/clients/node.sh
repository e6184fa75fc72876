# shellcheck shell=bash
# Sourced: stops the script unless the Node.js on the PATH is new enough.

node_version=$(node --version 2>/dev/null) || node_version=none
if ! [[ $node_version =~ ^v([0-9]+) ]] || ((BASH_REMATCH[1] < 26)); then
    echo "This needs Node.js 26 or later on the PATH, and found $node_version." >&2
    exit 1
fi

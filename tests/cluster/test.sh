#!/usr/bin/env bash
# Lints and type-checks the cluster's suite, then runs it against real Temporal servers. Arguments go to pytest.
# Needs micromamba, unshare and ip.
set -euo pipefail
cd "$(dirname "$0")/../.."

conda=(python=3.11 pytest=9.1.1 pytest-rerunfailures=16.6.1 pytest-xdist=3.8.0 trustme=1.2.1 h2=4.4.1 mypy=2.3.0 ruff=0.16.9 shellcheck=0.11.0)
tools=${XDG_CACHE_HOME:-$HOME/.cache}/laneway-dev/cluster-$(echo "${conda[@]}" | cksum | cut -d' ' -f1)
if [ ! -e "$tools/complete" ]; then
    rm -rf "$tools"
    micromamba create -q -y -p "$tools" -c conda-forge "${conda[@]}"
    touch "$tools/complete"
fi
# shellcheck source=tests/cluster/tools.sh
. tests/cluster/tools.sh

"$tools/bin/shellcheck" tests/cluster/*.sh
"$tools/bin/ruff" check --no-cache tests/cluster
"$tools/bin/ruff" format --no-cache --check tests/cluster
"$tools/bin/mypy" --strict --cache-dir="$tools/mypy-cache" tests/cluster
# Plugins are slow to compile, so the tests share them.
export LANEWAY=${LANEWAY:-target/debug/laneway} LANEWAY_TEST_CACHE=$tools/cache
# The tests mostly wait, so more of them run at once than there may be cores.
"$tools/bin/python" -B -m pytest -p no:cacheprovider -n 4 --reruns 2 --only-rerun ServerPanicError tests/cluster "$@"

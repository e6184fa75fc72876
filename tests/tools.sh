# shellcheck shell=bash
# Sourced: installs outside programs at pinned versions, and exports their PATH as LANEWAY_TEST_TOOLS. Needs micromamba.

conda=(nodejs=26 python=3.12 pytest=8 git git-lfs gh=2.102.0 glab=1.91.0 cargo-nextest rust=1.96.0 rust-std-wasm32-unknown-unknown=1.96.0)
npm=(
    @anthropic-ai/claude-code@2.1.361
    @openai/codex@0.182.0
    @earendil-works/pi-coding-agent@1.12.0
    @google/gemini-cli@0.72.0
    opencode-ai@1.19.6
)

tools=${XDG_CACHE_HOME:-$HOME/.cache}/laneway-dev/tools-$(echo "${conda[@]}" "${npm[@]}" | cksum | cut -d' ' -f1)
if [ ! -e "$tools/complete" ]; then
    rm -rf "$tools"
    micromamba create -q -y -p "$tools" -c conda-forge "${conda[@]}"
    PATH=$tools/bin:$PATH npm install --silent --prefix "$tools/agents" "${npm[@]}"
    touch "$tools/complete"
fi

# This is the `oldest_version` in the harness's manifest.
oldest_claude=${tools%/*}/claude-2.1.200
if [ ! -e "$oldest_claude/complete" ]; then
    PATH=$tools/bin:$PATH npm install --silent --prefix "$oldest_claude" "@anthropic-ai/claude-code@${oldest_claude##*-}"
    touch "$oldest_claude/complete"
fi

# Some tests run as another user, to whom root's home is closed.
if [ "$(id -u)" = 0 ]; then
    reachable=/var/cache/laneway-dev/${tools##*/}
    if [ ! -e "$reachable" ]; then
        rm -rf "$reachable.partial"
        mkdir -p "$reachable.partial"
        cp -al "$tools/." "$reachable.partial" 2>/dev/null || cp -a "$tools/." "$reachable.partial"
        mv "$reachable.partial" "$reachable"
    fi
    tools=$reachable
fi

export LANEWAY_TEST_OLDEST_CLAUDE=$oldest_claude/node_modules/.bin/claude
export LANEWAY_TEST_TOOLS=$tools/bin:$tools/agents/node_modules/.bin

#!/usr/bin/env bash
# Rebuilds the built-in plugins into plugins/dist, or into the folder given.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
out=${1:-$root/plugins/dist}
cd "$root"

# Everybody uses one compiler version, so that the same sources give the same bytes. This is the newest for which
# conda-forge has the wasm standard library, so the plugins must not need a newer one.
version=1.96.0
target=wasm32-unknown-unknown
if rustup toolchain list 2>/dev/null | grep -q "^$version" &&
    rustup target list --toolchain $version --installed | grep -qx $target; then
    toolchain=$(rustup run $version rustc --print sysroot)
else
    toolchain=${XDG_CACHE_HOME:-$HOME/.cache}/laneway-dev/wasm-rust
    [ -x "$toolchain/bin/cargo" ] ||
        micromamba create -q -y -p "$toolchain" -c conda-forge rust=$version rust-std-$target=$version
fi

packages=()
for folder in plugins/sources/*; do packages+=("source-${folder##*/}"); done
for folder in plugins/harnesses/*; do packages+=("harness-${folder##*/}"); done

# Panic messages hold source paths, which differ from one machine to the next.
cargo fetch --locked --quiet
flags=
for registry in "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*; do flags+=" --remap-path-prefix=$registry=crates"; done
RUSTC=$toolchain/bin/rustc RUSTFLAGS=$flags "$toolchain/bin/cargo" build --locked --quiet --profile plugin \
    --target $target --target-dir target/plugins "${packages[@]/#/--package=}"

mkdir -p "$out"
for package in "${packages[@]}"; do
    cargo run --locked --quiet --package laneway-pack -- \
        "target/plugins/$target/plugin/${package//-/_}.wasm" "$out/${package#*-}.wasm"
done

#!/usr/bin/env bash
# Installs Laneway from a package archive and from a git URL, and runs each one's demo away from the checkout.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$root"

cargo package --locked --quiet --no-verify --allow-dirty --target-dir "$scratch/package"
tar -xzf "$scratch"/package/package/laneway-*.crate -C "$scratch"

# A debug build shares its dependencies with the tests, and needs the same files as a release build.
install=(cargo install --locked --quiet --debug --target-dir "$root/target")
"${install[@]}" --root "$scratch/archive" --path "$scratch"/laneway-*/
"${install[@]}" --root "$scratch/git" --git "file://$root" laneway

cd "$scratch"
for origin in archive git; do
    env -i PATH="$PATH" HOME="$scratch" TMPDIR="$scratch" "$origin/bin/laneway" demo | grep "6 of 6 tasks landed"
done

# A build without the cluster says so when it is asked for one.
"${install[@]}" --root "$scratch/lean" --path "$root" --no-default-features
if said=$(env -i HOME="$scratch" lean/bin/laneway worker --temporal 127.0.0.1:1 2>&1); then exit 1; fi
grep 'without the .cluster. feature' <<<"$said"

# shellcheck shell=bash
# Sourced: installs Temporal's command line at a pinned version, and exports its path as LANEWAY_TEST_TEMPORAL.
# Needs micromamba.

temporal_version=1.7.0
temporal_prefix=${XDG_CACHE_HOME:-$HOME/.cache}/laneway-dev/temporal-$temporal_version
if [ ! -e "$temporal_prefix/complete" ]; then
    rm -rf "$temporal_prefix"
    micromamba create -q -y -p "$temporal_prefix" -c conda-forge "temporalio-cli=$temporal_version" >&2
    touch "$temporal_prefix/complete"
fi

export LANEWAY_TEST_TEMPORAL=$temporal_prefix/bin/temporal

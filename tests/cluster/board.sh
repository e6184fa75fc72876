# shellcheck shell=sh
set -e

note() { echo "$*" >> "$BOARD/notes"; }

# Waits until the test opens the gate of this name.
gate() { until [ -e "$BOARD/$1" ]; do sleep 0.1; done; }

# Succeeds only the first time for each name.
once() { mkdir "$BOARD/once-$1" 2> /dev/null; }

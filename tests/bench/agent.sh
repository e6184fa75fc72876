#!/bin/sh
# The agent of both tools. ralph-tui takes it for Claude Code, and names the task only in the prompt.
if [ "$1" = --version ]; then
    echo '2.1.361 (Claude Code)'
    exit
fi
named=$(sed -n 's/.*Your Task: \([^ ]*\).*/\1/p')
task=${LANEWAY_TASK:-$named}

# shellcheck source=/dev/null
if [ -e "$BENCH_WORK/$task" ]; then . "$BENCH_WORK/$task"; fi
echo "$task" > "$task.txt"

echo '{"type":"assistant","message":{"content":[{"type":"text","text":"<promise>COMPLETE</promise>"}]}}'
echo '{"type":"result","subtype":"success","is_error":false,"result":"<promise>COMPLETE</promise>"}'

trim() { printf '%s\n' "$1" | sed 's/^ *//; s/ *$//'; }

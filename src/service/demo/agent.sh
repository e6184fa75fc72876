# Stands in for an AI agent: it makes fixed edits, and some are wrong on purpose.
set -e
echo "Working on $LANEWAY_TASK"
edit() { sed "$1" "$2" > edited && mv edited "$2"; }

case $LANEWAY_ROLE/$LANEWAY_TASK in
resolve/*)
    edit '/^[<=>]\{7\}/d' README.md
    echo "Kept both sides." ;;
implement/upper)
    sleep 0.4
    echo 'upper() { echo "$1" | tr a-z A-Z; }' > lib/upper.sh
    echo "expect HI upper hi" > tests/upper.sh
    echo "- upper: makes text loud" >> README.md
    echo "Added upper." ;;
implement/words)
    sleep 0.7
    echo 'words() { set -- $1; echo $#; }' > lib/words.sh
    echo "expect 2 words 'a b'" > tests/words.sh
    echo "- words: counts words" >> README.md
    echo "Added words." ;;
implement/slug)
    sleep 1
    echo 'slug() { echo "$1" | tr "A-Z " a-z-; }' > lib/slug.sh
    echo "expect hello-world slug 'Hello, World!'" > tests/slug.sh
    echo "Added slug. All tests pass." ;;
repair/slug)
    sleep 0.4
    echo 'slug() { echo "$1" | tr "A-Z " a-z- | sed "s/[^a-z0-9-]//g"; }' > lib/slug.sh
    echo "slug now drops punctuation." ;;
implement/greet)
    sleep 1.5
    echo 'greet() { echo "Hello, $(trim "$1")!"; }' > lib/greet.sh
    echo "expect 'Hello, world!' greet ' world '" > tests/greet.sh
    echo "Added greet." ;;
*/rename | repair/greet)
    sleep 0.5
    for file in lib/*.sh tests/*.sh; do edit 's/trim/strip_spaces/' "$file"; done
    echo "Every caller now uses strip_spaces."
    echo "LANEWAY_TESTS_CHANGED: the tests call the function by its new name" ;;
implement/cli)
    sleep 0.4
    printf '%s\n' 'for file in "$(dirname "$0")"/lib/*.sh; do . "$file"; done' '"$@"' > textkit
    printf '%s\n' 'expect HI sh textkit upper hi' "expect a-b sh textkit slug 'A b'" > tests/cli.sh
    echo "Added the textkit command." ;;
esac

# A test is a line `expect OUTPUT COMMAND...` in a file under tests/.
status=0
expect() {
    wanted=$1
    shift
    got=$("$@" 2>&1)
    [ "$got" = "$wanted" ] || { echo "FAIL: $*: expected '$wanted', got '$got'"; status=1; }
}
for file in lib/*.sh tests/*.sh; do . "./$file"; done
exit $status

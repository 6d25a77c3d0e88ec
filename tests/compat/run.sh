#!/bin/sh
# usage: run.sh SBX TREE LIST [CRITERION-OPTION...]
# Runs the tests that are built in TREE, the source of an earlier release, against the executable
# SBX. Succeeds if, of the tests that ran, exactly those named in LIST failed. One whose
# reason starts with "race:" may also pass.
set -eu
export LC_ALL=C

sbx=$1
tree=$(cd "$2" && pwd -P)
list=$3
shift 3

work=$(mktemp -d "$tree/run.XXXXXX")
trap 'rm -rf "$work"' EXIT
cp "$sbx" "$work/sbx"
ln -s "$tree/build/tests" "$work/tests"

verdict=0
# Prints the lines of a file under a heading and fails the run, unless the file is empty.
complain() {
    [ -s "$2" ] || return 0
    echo "check-compat: $1:" >&2
    sed 's/^/  /' "$2" >&2
    verdict=1
}

awk '!/^#/ && NF { print $1 }' "$list" | sort >"$work/listed"
awk '!/^#/ && NF == 1' "$list" >"$work/names"
complain "$list gives no reason for these tests" "$work/names"
"$work/tests/run" --list |
    awk '/^[a-z]/ { suite = $1; sub(/:$/, "", suite); next } { print suite "/" $2 }' |
    sort >"$work/known"
sort -u "$work/listed" | comm -23 - "$work/known" >"$work/names"
complain "$list names tests that the release does not have" "$work/names"
[ "$verdict" = 0 ] || exit 1

status=0
sh "$tree/tests/run.sh" "$work" --output="tap:$work/tap" "$@" || status=$?

sed -n '/# SKIP/d; s|^\(not \)\{0,1\}ok - \([^:]*\)::\([^ ]*\).*|\2/\3|p' "$work/tap" |
    sort -u >"$work/ran"
sed -n 's|^not ok - \([^:]*\)::\([^ ]*\).*|\1/\2|p' "$work/tap" | sort >"$work/failed"
if [ ! -s "$work/ran" ] || { [ "$status" != 0 ] && [ ! -s "$work/failed" ]; }; then
    echo "check-compat: no test ran, or the test runner failed (status $status)" >&2
    exit 1
fi

comm -23 "$work/failed" "$work/listed" >"$work/names"
complain "these tests fail, and $list does not list them" "$work/names"
awk '!/^#/ && NF && $2 != "race:" { print $1 }' "$list" | sort | comm -13 "$work/failed" - |
    join - "$work/ran" >"$work/names"
complain "these tests pass; remove them from $list" "$work/names"
[ "$verdict" != 0 ] || echo "check-compat: compatible; $(wc -l <"$work/failed") listed failures"
exit "$verdict"

#!/bin/sh
# usage: run.sh BUILD [CRITERION-OPTION...]
# Runs the tests against BUILD/sbx, then lists what was skipped and counts the results.
set -eu

build=$(cd "$1" && pwd -P)
TEST_SOURCE=$(cd "$(dirname "$0")/.." && pwd -P)
shift

# The tests need host files that a sandbox shows, so they cannot work under /tmp or, as root,
# under a directory that only root may enter.
if [ "$(id -u)" = 0 ]; then base=/var/cache; else base=$HOME; fi
TEST_SCRATCH=$(mktemp -d "${TEST_BASE:-$base}/sbx-tests.XXXXXX")
chmod 755 "$TEST_SCRATCH"
trap 'chmod -R u+rwX "$TEST_SCRATCH"; rm -rf "$TEST_SCRATCH"' EXIT

# For the same reason they use a copy of the build, wherever that lies.
TEST_BUILD=$TEST_SCRATCH/build
mkdir -p "$TEST_BUILD/tests"
cp "$build/sbx" "$TEST_BUILD"
cp -R "$build/tests/programs" "$build/tests/submissions" "$TEST_BUILD/tests"
chmod -R a+rX "$TEST_BUILD"
export TEST_BUILD TEST_SOURCE TEST_SCRATCH

# Criterion names each test only with --verbose, which is too much to read, so count them instead.
show_progress() {
    count=0
    while IFS= read -r line; do
        case $line in
        '[PASS] '*)
            count=$((count + 1))
            [ $((count % 50)) != 0 ] || echo "  $count tests have passed"
            ;;
        '[RUN ] '* | '[SKIP] '* | '[====] Running '* | '[----] Criterion v'* | '[----] Writing tap'*) ;;
        *) printf '%s\n' "$line" ;;
        esac
    done
}

{
    status=0
    "$build/tests/run" --verbose --color=never --tap="$TEST_SCRATCH/tap" "$@" </dev/null 2>&1 || status=$?
    echo "$status" >"$TEST_SCRATCH/status"
} | show_progress
status=$(cat "$TEST_SCRATCH/status")

touch "$TEST_SCRATCH/skipped"
sort "$TEST_SCRATCH/skipped"
passed=$(grep '^ok' "$TEST_SCRATCH/tap" | grep -cv '# SKIP') || true
failed=$(grep -c '^not ok' "$TEST_SCRATCH/tap") || true
echo "$passed passed, $failed failed, $(grep -c '^skipped' "$TEST_SCRATCH/skipped") skipped"
exit "$status"

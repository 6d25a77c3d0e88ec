#!/bin/sh
# usage: run.sh BUILD USER [CRITERION-OPTION...]
# Runs the tests of an instrumented build, again as USER unless that is empty, and reports.
set -eu

build=$1 user=$2
shift 2

# Each executable makes its file of counters now, so that every user can add to it later.
rm -rf "$build/counts"
mkdir -m 755 "$build/counts"
"$build/sbx" --version >/dev/null
"$build/tests/run" --list >/dev/null
chmod 666 "$build"/counts/*

status=0
sh tests/run.sh "$build" "$@" || status=$?
[ -z "$user" ] || runuser -u "$user" -- sh tests/run.sh "$build" "$@" || status=$?

llvm-profdata merge -o "$build/profile" "$build"/counts/*
set -- -instr-profile="$build/profile" "$build/sbx" src
llvm-cov show "$@" >"$build/lines.txt"
llvm-cov report -show-region-summary=false "$@"
echo "each line's count is in $build/lines.txt"
exit "$status"

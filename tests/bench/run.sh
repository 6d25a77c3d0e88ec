#!/bin/sh
# usage: run.sh BUILD BENCHMARK...
# Runs each benchmark as an ordinary user, in a project under a home directory of its own.
set -eu

build=$1
shift
if [ "$(id -u)" = 0 ]; then base=/var/cache; else base=$HOME; fi
top=$(mktemp -d "$base/sbx-bench.XXXXXX")
trap 'rm -rf "$top"' EXIT
mkdir -p "$top/bin" "$top/home/.ssh" "$top/home/project/.git"
cp "$build/sbx" "$build"/bench/* "$top/bin"
mkdir "$top/source"
cp -R configure Makefile man policies src tests "$top/source"
export BENCH_SOURCE="$top/source"

as_user=
if [ "$(id -u)" = 0 ]; then
    chown -R 65534:65534 "$top"
    as_user='setpriv --reuid 65534 --regid 65534 --clear-groups'
fi
cd "$top/home/project"
echo "$(uname -sr), $(nproc) processors, $(bwrap --version 2>/dev/null || echo 'no bwrap')"
for benchmark; do
    echo
    # shellcheck disable=SC2086
    HOME=$top/home PATH=/usr/local/bin:/usr/bin:/bin $as_user "$top/bin/$benchmark" "$top/bin/sbx"
done

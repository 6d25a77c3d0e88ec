#!/bin/sh
# usage: use.sh SBX DIRECTORY
# In a new directory, an installed sbx runs a build under a checked-in policy and then judges what
# was built. It also runs a command in an image. Fails at the first wrong outcome.
set -eu

sbx=$1
mkdir -p "$2/home" "$2/project"
export HOME="$2/home"
unset MAKEFLAGS MAKELEVEL MFLAGS SBX_POLICY XDG_CACHE_HOME XDG_CONFIG_HOME XDG_STATE_HOME
# shellcheck source=tests/examples/project.sh
project=$(cd "$(dirname "$0")/../examples" && pwd -P)/project.sh && cd "$2/project" && . "$project"

expect() {
    grep -qF -e "$1" "$2" && return
    echo "expected \"$1\" in $2, which has: $(cat "$2")" >&2
    exit 1
}

"$sbx" -- cat .env >../out
expect TOKEN ../out
printf '[sandbox]\nextends = c\n[filesystem]\nhide = .env\n[limits]\ntimeout = 5m\n' >sbx.ini
"$sbx" -- make -s solution
"$sbx" -c 'cat .env; touch ../outside; true' 2>../out
expect '.env: Permission denied' ../out
expect 'Read-only file system' ../out

cd ..
mkdir image
# shellcheck disable=SC2046 # the list is meant to split
cp -L --parents /bin/echo $(ldd /bin/echo | grep -o '/[^ ]* ') image
tar -C image -czf image.tar.gz .
(cd project && "$sbx" -q --root ../image.tar.gz -- /bin/echo unpacked) >out
expect unpacked out

"$sbx" -p judge --stdin project/case.in --stdout case.txt --report report -- project/solution
expect '"verdict": "ok"' report
expect 7 case.txt
"$sbx" -q -p judge --cpu-time 50ms --report report -c 'while :; do :; done' || true
expect '"verdict": "cpu_time"' report

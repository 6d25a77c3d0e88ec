#!/bin/sh
# usage: demo.sh SBX
# Builds a small C project in a sandbox, then shows a write and a secret being refused. Everything
# happens in a throw-away directory with a home of its own. Exits 1 if an outcome is not as shown.
set -eu

if [ $# != 1 ] || [ ! -x "$1" ]; then
    echo "usage: demo.sh PATH-OF-SBX" >&2
    exit 2
fi
bin=$(cd "$(dirname "$1")" && pwd -P)
program=$bin/$(basename "$1")

# A sandbox has its own /tmp and /var/tmp, where a secret would be out of sight with no rule at all.
if [ "$(id -u)" = 0 ]; then base=/var/cache; else base=$HOME; fi
case $base in /tmp | /tmp/* | /var/tmp | /var/tmp/*) base=$bin ;; esac
[ -w "$base" ] || base=$bin
top=$(mktemp -d "$base/sbx-demo.XXXXXX")
trap 'rm -rf "$top"' EXIT
trap 'exit 1' HUP INT TERM

umask 022
chmod 755 "$top"
mkdir -p "$top/home/.ssh" "$top/project" "$top/other"
export HOME="$top/home"
unset MAKEFLAGS MAKELEVEL MFLAGS SBX_POLICY XDG_CACHE_HOME XDG_CONFIG_HOME XDG_STATE_HOME
cd "$top/project"

echo 'not a real key' >"$HOME/.ssh/id_ed25519"
echo 'untouched' >../other/notes
printf '#include <stdio.h>\nint main(void) { puts("built in a sandbox"); }\n' >hello.c
printf 'hello: hello.c\n\tcc -o hello hello.c\n' >Makefile

preset=
if ! "$program" -- true 2>"$top/refusal"; then
    cat "$top/refusal"
    echo "This machine cannot enforce all of the default policy, so the demo uses -p ci."
    preset=ci
fi

wrong() {
    echo "demo: $1" >&2
    exit 1
}

# Shows a command line and runs it.
show() {
    printf '$ sbx'
    for word in ${preset:+-p "$preset"} "$@"; do
        case $word in *' '*) printf " '%s'" "$word" ;; *) printf ' %s' "$word" ;; esac
    done
    echo
    status=0
    "$program" ${preset:+-p "$preset"} "$@" </dev/null >"$top/output" 2>&1 || status=$?
    cat "$top/output"
    [ "$status" != 125 ] || wrong "sbx could not start the command"
    return "$status"
}

printf '\n# A build works as usual, and its output stays.\n'
show -c 'make && ./hello' || wrong "the build failed"
[ -x hello ] || wrong "the build left no program"

printf '\n# A write outside the project is refused.\n'
! show -c 'echo changed >../other/notes' || wrong "the write succeeded"
[ "$(cat ../other/notes)" = untouched ] || wrong "the file outside changed"

printf '\n# So is reading a secret.\n'
! show -c 'cat ~/.ssh/id_ed25519' || wrong "the secret was read"
! grep -q 'not a real key' "$top/output" || wrong "the secret was shown"

printf '\n# One flag, or one line of a policy, grants what a command needs.\n'
show --write ../other -c 'echo changed >../other/notes && cat ../other/notes' ||
    wrong "the granted write failed"
[ "$(cat ../other/notes)" = changed ] || wrong "the granted write did not arrive"

printf '\nThe build ran; the write and the secret were refused.\n'

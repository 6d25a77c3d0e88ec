#!/bin/bash
# usage: stored.sh OLD NEW
# The executable OLD writes each kind of stored data in a new home directory, and NEW must use all
# of it. As in an upgrade, NEW replaces OLD at the same path while a session is running.
# shellcheck disable=SC2016 # the sandbox's shell expands these
set -eEu -o pipefail

if [ -z "${STORED_TEST_STARTED:-}" ]; then
    # A sandbox has a /tmp of its own.
    if [ "$(id -u)" = 0 ]; then base=/var/cache; else base=$HOME; fi
    T=$(mktemp -d "${TEST_BASE:-$base}/sbx-stored.XXXXXX")
    trap 'chmod -R u+rwX "$T"; rm -rf "$T"' EXIT
    chmod 755 "$T"
    mkdir "$T/bin" "$T/home"
    cp "$1" "$T/bin/sbx"
    cp "$2" "$T/bin/new"
    ln -s sbx "$T/bin/isolate"
    env -i T="$T" HOME="$T/home" PATH="$T/bin:/usr/local/bin:/usr/bin:/bin" STORED_TEST_STARTED=1 \
        python3 "$(dirname "$0")/../support/packages.py" bash "$0"
    exit
fi

trap 'echo "check-stored: line $LINENO failed: $BASH_COMMAND" >&2' ERR
trap '{ sbx session close stopped --discard; sbx session close running --discard; } &>/dev/null || true' EXIT

# prints TEXT COMMAND...: the command succeeds, and its output and errors are exactly TEXT.
prints() {
    local output
    output=$("${@:2}" 2>&1) && [ "$output" = "$1" ] && return
    printf 'check-stored: %s\n  expected: %s\n  got: %s\n' "${*:2}" "$1" "$output" >&2
    exit 1
}

# says TEXT COMMAND...: the command fails, and its output has TEXT.
says() {
    local output
    ! output=$("${@:2}" 2>&1) && [[ $output = *"$1"* ]] && return
    printf 'check-stored: %s\n  expected a failure with: %s\n  got: %s\n' "${*:2}" "$1" "$output" >&2
    exit 1
}

# The names, types, modes, link targets and contents of the files in a directory.
describe_tree() {
    (cd "$1" && find . -printf '%p %y %m %l\n' -type f -exec sha256sum {} + | sort)
}

write_trust() {
    mkdir -p ../out ../shown
    echo '{"defaultAction": "SCMP_ACT_ALLOW"}' >profile.json
    printf '[filesystem]\nread = ../shown\n' >base.ini
    cat >sbx.ini <<'END'
[sandbox]
extends = c, ./base.ini
[filesystem]
write = ../out, .git
cache = ~/.cache/tool
[network]
allow_host = example.org:443
[environment]
env_keep = DEPLOY_TOKEN
[security]
seccomp = ./profile.json
END
    git init -q .
    says 'is not trusted' sbx -- true
    sbx trust >/dev/null 2>&1
}

read_trust() {
    prints '' sbx -- touch ../out/made
    test -e ../out/made
    echo 'write = ../shown' >>base.ini
    says 'has changed since it was trusted' sbx -- true
}

write_cache() {
    sbx --cache ~/.cache/tool -c 'cd ~/.cache/tool; mkdir dir; echo kept >dir/file; ln -s dir link'
}

read_cache() {
    prints kept sbx --cache ~/.cache/tool -c 'cat ~/.cache/tool/link/file'
    sbx cache clear
    prints '' sbx --cache ~/.cache/tool -c 'ls ~/.cache/tool'
}

write_image() {
    mkdir root
    # shellcheck disable=SC2046 # the list is meant to split
    cp -L --parents /bin/sh $(ldd /bin/sh | grep -o '/[^ ]* ') root
    echo unpacked >root/note
    tar -C root -czf plain.tar.gz .
    tar -C root -cf layer.tar .
    echo '{"config": {"Env": ["FROM_IMAGE=yes"]}}' >config.json
    echo '[{"Config": "config.json", "Layers": ["layer.tar"]}]' >manifest.json
    tar -cf saved.tar manifest.json config.json layer.tar
    for image in plain.tar.gz saved.tar; do sbx -q --root $image -- /bin/sh -c :; done
}

# Without -q, sbx says so when it unpacks or installs anything.
read_image() {
    local script='read -r note </note; echo $note ${FROM_IMAGE:-no}'
    prints 'unpacked no' sbx --root plain.tar.gz -- /bin/sh -c "$script"
    cp saved.tar copy.tar
    for image in saved.tar copy.tar; do
        prints 'unpacked yes' sbx --root $image -- /bin/sh -c "$script"
    done
}

write_pip() {
    echo 'greet==2.0.0' >requirements.txt
    for item in greet==1.0.0 requirements.txt; do sbx -q --pip $item -- true; done
}

read_pip() {
    prints 'hello 1.0.0' sbx --pip greet==1.0.0 -- greet
    prints 'hello 2.0.0' sbx --pip requirements.txt -- greet
}

write_npm() {
    echo '{"dependencies": {"greet": "2.0.0"}}' >package.json
    for item in greet@1.0.0 ./package.json; do sbx -q --npm $item -- true; done
}

read_npm() {
    local version='require("greet/package.json").version'
    prints 1.0.0 sbx --npm greet@1.0.0 -- node -p "$version"
    prints 2.0.0 sbx --npm ./package.json -- node -p "$version"
}

EDIT='echo new >changed; rm removed; chmod 755 mode; rm -r replaced; mkdir replaced
    echo inner >replaced/other; ln -s changed link; printf "\0\377" >binary'

# Each session is named after its directory. ../NAME.expected gets the same edit outside.
open_session() {
    mkdir replaced
    for file in changed removed mode replaced/file; do echo old >$file; done
    cp -a . "../$1.expected"
    (cd "../$1.expected" && sh -c "$EDIT")
    sbx session open "$1" --overlay . -e A=b
    sbx session exec "$1" -c "$EDIT"
}

apply_session() {
    sbx session exec "$1" -- true 2>/dev/null # a notice says that it starts again
    prints 'new b' sbx session exec "$1" -c 'echo $(cat link) $A'
    prints old cat changed
    says 'unapplied changes' sbx session close "$1"
    sbx session apply "$1" 2>/dev/null
    diff <(describe_tree "../$1.expected") <(describe_tree .)
    sbx session close "$1"
}

write_stopped() {
    open_session stopped
    sbx session stop stopped
}

read_stopped() {
    apply_session stopped
}

write_running() {
    open_session running
}

# The old server speaks another protocol, so the session has to be stopped once.
read_running() {
    says 'run `sbx session stop`' sbx session exec running -- true
    sbx session stop running
    apply_session running
}

write_box() {
    isolate -b 7 --init >path
    echo given >"$(cat path)/box/in"
    isolate -b 7 -s --run -- /bin/cp in out
}

read_box() {
    prints $'given\ngiven' isolate -b 7 -s --run -- /bin/cat in out
    prints given cat "$(cat path)/box/out"
    isolate -b 7 --cleanup
    test ! -e "$(cat path)"
}

job() {
    printf '{"id": %s, "command": ["sh", "-c", "echo %s >>ran; exit %s"]}\n' "$@"
}

write_resume() {
    { job '"text"' a 0 && job 2 b 1; } >jobs.jsonl
    sbx batch -q --resume ../reports jobs.jsonl >/dev/null || true
    prints $'a\nb' cat ran
    cp ../reports before
    printf '{"id": 3, "vers' >>../reports
}

read_resume() {
    job 3 c 0 >>jobs.jsonl
    sbx batch -q --resume ../reports jobs.jsonl >added || true
    prints $'a\nb\nc' cat ran
    cat before added | cmp - ../reports
}

kinds=(trust cache image stopped running box resume)
if python3 -m pip --version &>/dev/null; then kinds+=(pip); else echo "skipped pip: not installed"; fi
if command -v npm >/dev/null; then kinds+=(npm); else echo "skipped npm: not installed"; fi

for kind in "${kinds[@]}"; do
    mkdir "$T/$kind"
    cd "$T/$kind"
    "write_$kind"
done
listed=$(sbx cache list)

mv "$T/bin/new" "$T/bin/sbx"
prints "$listed" sbx cache list
for kind in "${kinds[@]}"; do
    cd "$T/$kind"
    "read_$kind"
done
echo "check-stored: the release's data opens whole: ${kinds[*]}"

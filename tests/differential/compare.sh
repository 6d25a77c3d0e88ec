#!/bin/bash
# usage: compare.sh FILE FUNCTION LAYOUT BACKEND
# Runs one function of cases/FILE.sh twice, at the same path and on the same files: first with its
# commands outside a sandbox, then with them inside. Prints any difference in the output or in the
# resulting files, and fails. Exits 77 if a program is missing. $T and $HOME come from the harness.
#
# A case runs in the project, under set -e, and calls the functions of the first section.
# shellcheck disable=SC2317 # only the cases call those functions
set -u -o pipefail
here=$(dirname "$0")
file=$1 function=$2 layout=$3 backend=$4

## What the cases call

# skip REASON
skip() {
    echo "$1"
    exit 77
}

# need PROGRAM...: skips the case unless the programs are installed.
need() {
    for program; do
        command -v "$program" >/dev/null || skip "$program is not installed"
    done
}

# options OPTION...: gives sbx these options for the rest of the case.
options() {
    sbx_options=("$@")
}

# run COMMAND...: the command under comparison.
run() {
    if [ "$side" = inside ]; then
        sbx "${backend_options[@]}" "${sbx_options[@]}" -- "$@"
    else
        "$@"
    fi
}

# fails COMMAND...: a command that fails outside too. Its status is compared.
fails() {
    local status=0
    run "$@" || status=$?
    echo "status $status"
    [ "$status" != 0 ]
}

# refused ERROR COMMAND...: an intended difference. Inside, the command must fail with a message
# that matches the regular expression ERROR, and change no file. It must then succeed outside.
refused() {
    if [ "$side" = inside ]; then
        without_effect "${@:2}"
        [ "$status" != 0 ] || give_up "was not refused: ${*:2}"
        grep -qE -e "$1" "$T/messages" || give_up "the error does not match '$1': ${*:2}"
    fi
    "${@:2}"
}

# saved TEXT COMMAND...: an intended difference, for a write to the scratch home. Inside, the
# command must change no file of the host's, and sbx must name a directory that holds a copy with
# TEXT in it.
saved() {
    local copy
    if [ "$side" = inside ]; then
        without_effect "${@:2}"
        [ "$status" = 0 ] || give_up "failed: ${*:2}"
        copy=$(grep -oE "(/|~)[^ ]*/state/sbx/[^ ;,]*" "$T/messages") || give_up "no copy is named"
        grep -rqF -e "$1" "${copy/#\~/$HOME}" || give_up "the copy lacks '$1'"
    fi
    "${@:2}"
}

## The comparison

give_up() {
    echo "$1" | cat - "$T/messages" >&2
    exit 1
}

# Runs a command inside, sets $status, and checks that the host's files are as they were.
without_effect() {
    list_files >"$T/before"
    status=0
    run "$@" >"$T/messages" 2>&1 || status=$?
    list_files | diff "$T/before" - >&2 || give_up "files changed, with status $status: $*"
}

# Prints the type, mode, owner, link count, link target and content of every file, and its time if
# that is not the present. Left out are caches and sbx's state. git's index holds inode numbers, so
# its entries are listed instead.
list_files() {
    find "${roots[@]}" \( -path '*/home/.cache' -o -path '*/home/.npm' -o -path '*/home/.local' \
        -o -path '*/.git/*index' \) -prune -o \
        \( -type d -printf '%p %M %U:%G' -o -printf '%p %M %U:%G %n %l' \) \
        \( -newermt 2021-01-01 -printf '\n' -o -printf ' %T@\n' \) \
        -type f -readable -exec cksum {} + | LC_ALL=C sort
    git -C "$project" ls-files --stage
}

make_files() {
    mkdir -p "$1/src" "$1/docs/old"
    printf 'pear\napple\nfig\napple\n' >"$1/notes.txt"
    printf 'first\n' >"$1/docs/old/draft.txt"
    printf '#include <stdio.h>\nint main(void)\n{\n    puts("hello");\n}\n' >"$1/src/main.c"
    printf '#!/bin/sh\necho tool "$@"\n' >"$1/tool.sh"
    chmod +x "$1/tool.sh"
    ln -s notes.txt "$1/latest"
}

# make_repository TOP DIRECTORY: a repository whose one commit has the files in DIRECTORY.
make_repository() {
    make_files "$2"
    git init -q -b main --template= "$1"
    git -C "$1" add .
    git -C "$1" commit -qm first
}

# Makes the home directory and the project, which is in a git repository, and sets $project.
make_layout() {
    mkdir -p "$T/home/Documents" "$T/home/.config" "$T/outside" "$temporary"
    printf '[user]\nname = Test\nemail = test@example.org\n' >"$HOME/.gitconfig"
    echo chapter >"$HOME/Documents/thesis.txt"
    project=$HOME/work/project
    case $layout in
    home) ;;
    tmp) project=$temporary/project ;;
    odd_name) project="$HOME/My Work, été/project" ;;
    linked_home)
        ln -s ../home "$T/outside/user"
        HOME=$T/outside/user
        project=$HOME/work/project
        ;;
    symlink)
        mkdir "$T/outside/disk"
        ln -s "$T/outside/disk" "$HOME/work"
        ;;
    worktree)
        make_repository "$HOME/work/main" "$HOME/work/main"
        git -C "$HOME/work/main" worktree add -q "$project"
        return
        ;;
    subdirectory)
        project=$HOME/work/top/packages/project
        make_repository "$HOME/work/top" "$project"
        return
        ;;
    *) false ;;
    esac
    make_repository "$project" "$project"
}

remove_layout() {
    chmod -R u+rwX "${roots[@]}"
    rm -rf "${roots[@]}"
}

# Runs the case on one side, and leaves what it did in $T/SIDE.stdout, .stderr and .files.
run_side() {
    side=$1
    (
        set -eE
        trap 'echo "line $LINENO: status $?" >&2' ERR
        make_layout
        cd "$project"
        "$function"
        list_files >"$T/$side.files"
    ) >"$T/$side.stdout" 2>"$T/$side.stderr"
    local status=$?
    remove_layout
    [ "$status" != 0 ] || return 0
    [ "$status" = 77 ] || echo "the case failed $side the sandbox:"
    tail -qn 12 "$T/$side.stdout" "$T/$side.stderr"
    exit "$status"
}

need git "${backend/native/sbx}"
sbx_options=()
backend_options=(--backend "$backend")
# bwrap cannot id-map a mount for root. The notice of that waiver is removed below.
[ "$backend" = native ] || backend_options+=(--waive drop_root)
export GIT_AUTHOR_DATE='1600000000 +0000' GIT_COMMITTER_DATE='1600000000 +0000'
parent=$(mktemp -d /tmp/sbx-differential.XXXXXX) || exit
trap 'rm -rf "$parent"' EXIT
temporary=$parent/work
roots=("$T/home" "$T/outside" "$temporary")
# shellcheck source=/dev/null
. "$here/cases/$file.sh"

run_side outside
run_side inside
cd "$T" || exit
sed -i '/^sbx: waived.*drop_root/d' inside.stderr
for part in stdout stderr files; do
    diff -a -U0 {outside,inside}.$part || different=yes
done
[ -z "${different-}" ]

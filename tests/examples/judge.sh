#!/bin/bash
# usage: judge.sh SOURCE PROBLEM
# A small judge, which sbx-judge(7) explains. It compiles a C or C++ solution, runs it on each
# PROBLEM/NAME.in, and prints a line per case. The output must equal NAME.out; or, if there is a
# PROBLEM/interactor, that talks to the solution and accepts it by exiting with 0.
set -eu

problem=$(realpath "$2")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/box"
name=solution.${1##*.}
cp "$1" "$work/box/$name"
cd "$work/box"

# The verdict comes from the report: an exit status cannot tell a limit from `exit(124)`.
verdict_in() {
    jq -er 'if .verdict == "error" then error(.message) else .verdict end' "$1"
}

compile() {
    local compiler=g++
    [ "$name" != solution.c ] || compiler=gcc
    sbx -p compile --report ../report --stdout ../log --stderr ../log \
        -- "$compiler" -O2 -o solution "$name" || true
}

solve() {
    sbx -q -p judge --cpu-time "${CPU_TIME:-1s}" --memory 64M --report ../report \
        --stderr /dev/null "$@" -- ./solution 2>/dev/null || true
}

# Each of these two runs one case, and succeeds if the answer is right.
compare() {
    solve --stdin "$1" --stdout ../output
    cmp -s ../output "${1%.in}.out"
}

interact() {
    rm -f ../replies
    mkfifo ../replies
    # shellcheck disable=SC2094 # the FIFO closes the circle
    solve <../replies | sbx -p judge --timeout 20s --read "$problem" --report ../interactor \
        -- "$problem/interactor" "$1" >../replies
}

compile
verdict=$(verdict_in ../report)
if [ "$verdict" != ok ]; then
    echo "compile: $verdict"
    cat -v ../log >&2
    exit
fi

check=compare
[ ! -e "$problem/interactor" ] || check=interact
for input in "$problem"/*.in; do
    answer=accepted
    "$check" "$input" || answer=wrong_answer
    [ $check = compare ] || verdict_in ../interactor >/dev/null
    verdict=$(verdict_in ../report)
    [ "$verdict" != ok ] || verdict=$answer
    echo "$(basename "$input" .in): $verdict"
done

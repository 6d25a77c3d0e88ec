#!/bin/bash
# usage: judge.sh SOURCE PROBLEM
# A small judge, which sbx-judge(7) explains. With one batch it compiles a C or C++ solution, runs
# it on each PROBLEM/NAME.in, and prints a line per case. The output must equal NAME.out; or, if
# there is a PROBLEM/interactor, that talks to the solution and accepts it by exiting with 0.
set -euo pipefail

problem=$(realpath "$2")
source=$(realpath "$1")
name=solution.${1##*.}
interactive=false
[ ! -e "$problem/interactor" ] || interactive=true
outputs=$(mktemp -d)
trap 'rm -rf "$outputs"' EXIT
cd "$outputs"

# `from` makes each case wait for the compiler, and `after` makes each check wait for its case.
write_jobs() {
    base64 <"$source" | jq -Rsc --arg name "$name" --arg problem "$problem" \
        --arg cpu_time "${CPU_TIME:-1s}" --argjson interactive "$interactive" '
        {id: "compile", policy: "compile", files: {($name): {base64: .}}, keep: ["solution"],
         command: [if $name == "solution.c" then "gcc" else "g++" end, "-O2", "-o", "solution", $name]},
        ($ARGS.positional[] | . as $input | (sub(".*/"; "") | rtrimstr(".in")) as $case
         | {id: "run \($case)", command: ["./solution"], cpu_time: $cpu_time, memory: "64M",
            files: {solution: {from: "compile", path: "solution"}}, capture: false}
         | if $interactive then
               .interactor = {command: ["\($problem)/interactor", $input], read: $problem}
           else
               "\($problem)/\($case).out" as $answer
               | . + {stdin: $input, stdout: "\($case).txt"},
                 {id: "check \($case)", after: .id, command: ["cmp", "-", $answer],
                  stdin: "\($case).txt", read: $answer}
           end)' --args "$problem"/*.in
}

# The status is 125 if a job could not run, which the reports explain.
write_jobs | sbx batch -q -p judge -j "${JOBS:-1}" --keep-order >reports || [ -s reports ]

jq -r 'select(.id == "compile" and .verdict != "ok") | .stderr // empty' reports | cat -v >&2

# In an interactive case, the side that failed first is to blame.
jq -rs '
    def answer: if .verdict == "ok" then "accepted" else "wrong_answer" end;
    map(if .verdict == "error" or .verdict == "cancelled" then error(.message) else . end)
    | map(if .interactor.verdict | IN("not_found", "not_executable")
          then error("interactor: \(.interactor.message)") else . end)
    | INDEX(.id) as $reports
    | if .[0].verdict != "ok" then "compile: \(.[0].verdict)" else
          .[] | select(.id | startswith("run ")) | .id[4:] as $case
          | "\($case): " +
            if .first_to_exit == "interactor" and .interactor.verdict != "ok" then "wrong_answer"
            elif .verdict != "ok" then .verdict
            else .interactor // $reports["check \($case)"] | answer end
      end' reports

# shellcheck shell=bash disable=SC2016
# Processes, identity and standard streams. See ../compare.sh.

test_exit_status() {
    fails sh -c 'exit 42'
    fails timeout 0.05 sleep 10
    fails sh -c 'kill -PIPE $$'
}

test_background_jobs() {
    run bash -c 'sleep 10 & kill $!; wait $!; echo $?; (echo late >late) & wait'
    run bash -c 'trap "echo caught" USR1; kill -USR1 $$'
}

test_process_substitution() {
    run bash -c 'comm <(sort notes.txt) <(sort -u notes.txt); cat <<<here'
}

test_logging_through_tee() {
    # Outside, cat waits for tee, which has the pipe open.
    run bash -c 'exec > >(tee log); seq 2000' | cat >copy
}

test_descriptors() {
    refused 'pass --keep-fd 3' cat /dev/fd/3 3<notes.txt
    options --keep-fd 3
    run cat /dev/fd/3 3<notes.txt
}

test_pipes() {
    seq 100000 | run tail -n 1 | cat
    { run yes || echo "status $?" >&2; } | head -n 1
}

test_redirected_input() {
    { run head -n 1; cat; } <notes.txt
    run tac <notes.txt
    run wc -c /dev/stdin <notes.txt
}

test_while_read_loop() {
    while read -r line; do run echo "$line"; done <notes.txt
    sort notes.txt | while read -r line; do run echo "$line"; done
}

test_redirected_output() {
    run echo one >log
    run echo two >>log
    { echo before; run echo during; echo after; } >grouped
    run sh -c 'echo out; echo error >&2; echo out' >both 2>&1
}

test_device_files() {
    run sh -c 'echo text | tee /dev/stderr >/dev/null' 2>&1 | cat
    run sh -c 'head -c 8 /dev/urandom | wc -c'
    fails cp notes.txt /dev/full
}

test_output_is_a_regular_file() {
    run stat -L -c %F /dev/stdin <notes.txt
    run sh -c 'test -f /dev/stdout'
    run dd if=notes.txt bs=1 seek=4 status=none >shifted
}

test_identity() {
    run id -u
    run id -g
    run whoami
    run sh -c 'echo "$HOME"; cd; pwd -P'
}

test_system_information() {
    run uname -srm
    run nproc
    run getconf PAGESIZE
    run date -d @0
    TZ=Asia/Tokyo run date -d @0
    run locale charmap
    run getent hosts localhost
}

test_resource_limits() {
    run bash -c 'ulimit -n; ulimit -s; ulimit -f; ulimit -v; ulimit -Sn 64; ulimit -n'
}

test_scheduling() {
    need ionice taskset chrt
    run nice -n 3 nice
    run ionice -c 3 ionice
    run chrt -b 0 true
    run sh -c 'taskset -p $$ | cut -d: -f2'
}

test_flock() {
    need flock
    run flock lock echo locked
    exec 9<lock
    flock 9
    fails flock -n lock true
}

test_nohup_and_setsid() {
    need setsid
    run nohup echo text
    run setsid -w echo text
    run stdbuf -oL echo text
}

test_ps() {
    need ps
    run sh -c 'ps -o comm= -p $$; pgrep -c -P $$ sleep; true'
}

test_script_with_a_terminal() {
    need script
    run script -qec 'test -t 0 && stty size' /dev/null
}

test_setarch() {
    need setarch
    run setarch -R true
}

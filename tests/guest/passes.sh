#!/bin/bash
# PID 1 of the guest: runs each pass of $GUEST_PASSES, tells the host how they went, and powers
# off. To add a pass, write a pass_NAME function and put NAME in GUEST_PASSES in rules.mk. Each
# runs in a subshell, and undoes what it changes in the kernel.
set -u
export PATH=/usr/bin:/usr/sbin HOME=/root
mapfile -d '' settings </opt/settings
export "${settings[@]}"

top=/sys/fs/cgroup
controllers='+cpu +cpuset +memory +pids'

# run_tests PATTERN [WRAPPER...]
run_tests() {
    "${@:2}" sh /opt/source/tests/run.sh /opt/build --jobs "$GUEST_JOBS" \
        --filter "${GUEST_FILTER:-$1}"
}

as_tester() {
    HOME=/home/tester setpriv --reuid=tester --regid=tester --clear-groups "$@"
}

# $TEST_CGROUP tells the tests of a group in which they may make and remove others.
pass_root() {
    TEST_CGROUP=$top run_tests '@(cgroup/*|verdicts/c_*cgroup|batch_isolation/@(alone|with_no)*)'
}

# The layout that a service manager gives a user: a group that the user owns, with the processes
# in a leaf of it.
pass_user() {
    local group=$top/tester
    mkdir -p $group/shell
    echo "$controllers" >$group/cgroup.subtree_control
    chown -R tester: $group/shell
    chown tester: $group $group/cgroup.{procs,threads,subtree_control}
    echo $BASHPID >$group/shell/cgroup.procs
    TEST_CGROUP=$group run_tests '@(cgroup/*|verdicts/c_*|batch_isolation/@(alone|with_no)*)' as_tester
}

# Each of the two switches, of which Debian's binds only an ordinary user. This kernel also has an
# early Landlock.
pass_no_namespaces() {
    local limit=/proc/sys/user/max_user_namespaces
    local debian=/proc/sys/kernel/unprivileged_userns_clone
    # shellcheck disable=SC2064 # the values to restore are those of now
    trap "echo $(<$limit) >$limit; echo $(<$debian) >$debian" EXIT
    echo 0 >$debian
    run_tests machines/user_namespaces_turned_off as_tester
    echo 1 >$debian
    echo 0 >$limit
    run_tests machines/user_namespaces_turned_off
}

# An ordinary user under a real systemd, started from a system service, whose group is root's as
# that of a login is. This pass must be the last.
pass_systemd() {
    systemd-run --quiet --wait --pipe --uid=tester --setenv=TEST_SYSTEMD=/run/user/1000 \
        --setenv=TEST_SLOWDOWN="$TEST_SLOWDOWN" \
        sh /opt/source/tests/run.sh /opt/build --jobs "$GUEST_JOBS" \
        --filter "${GUEST_FILTER:-systemd/*}" </dev/null 2>&1 | cat
    return "${PIPESTATUS[0]}"
}

# systemd runs this script again, with the remaining pass and the outcome so far as arguments.
[ $$ != 1 ] || echo "$controllers" >$top/cgroup.subtree_control
outcome=${2:-passed}
for pass in ${1:-$GUEST_PASSES}; do
    if [ "$pass" = systemd ] && [ $$ = 1 ]; then
        exec sh /opt/source/tests/guest/systemd.sh "/bin/bash $0 systemd $outcome"
    fi
    echo "guest: pass $pass on Linux $(uname -r), $SECONDS s after boot"
    (
        set -e
        "pass_$pass"
    )
    # shellcheck disable=SC2181 # as a condition, the subshell would ignore its set -e
    [ $? = 0 ] || outcome=failed
done
echo "guest: $outcome in $SECONDS s"
echo "$outcome" >/dev/ttyS1
exec busybox poweroff -f

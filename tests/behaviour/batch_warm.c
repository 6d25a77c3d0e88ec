/* The sandbox that a waiting batch builds in advance. */
#include "behaviour/batch.h"

SANDBOX_SUITE(batch_warm);

/* Runs a script beside a waiting batch. `warm` returns when a sandbox waits for its job. `job`
 * takes a line with ' for ", and prints what became of the sandbox and then the job's output. */
static const char *beside_batch(const char *options, const char *script)
{
    need_program("jq");
    return fmt(
        "coproc sbx batch -v %s 2>$T/log; batch=$!\n"
        "children() { for p; do cat /proc/$p/task/$p/children; done 2>/dev/null || true; }\n"
        "warm() { until init=$(for p in $(children $(children $batch)); do\n"
        "    ! grep -qs ' /proc/root/tmp ' /proc/$p/mountinfo || echo $p; done)\n"
        "    [ -n \"$init\" ]; do sleep 0.01; done; }\n"
        "job() { : >$T/log; echo \"${1//\\'/\\\"}\" >&${COPROC[1]}; read -r r <&${COPROC[0]}\n"
        "    printf '%%s ' $(grep -aoE 'taken|discarded' $T/log)\n"
        "    jq -r '.verdict + \":\" + .stdout + .stderr | rtrimstr(\"\\n\")' <<<$r; }\n"
        "sleep 0.02\n%s\nexec {COPROC[1]}>&-; wait $batch",
        options, script);
}

Test(batch_warm, a_job_brings_its_own_program_input_and_limits)
{
    succeeds("cp /bin/cat one; echo first >in; mkdir data; echo second >data/x");
    prints(beside_batch("-p judge",
                        "warm; job \"{'command': ['./one'], 'stdin': 'in'}\"\n"
                        "warm; job \"{'command': 'cat data/x; ls', 'read': 'data'}\"\n"
                        "warm; job \"{'command': 'cat f -', 'files': {'f': 'a'}, 'input': 'b'}\"\n"
                        "warm; job \"{'command': 'ulimit -n', 'open_files': 99}\"\n"
                        "warm; job \"{'command': ['sleep', '60'], 'timeout': '10ms'}\""),
           "taken ok:first\ntaken ok:second\ndata\ntaken ok:ab\ntaken ok:99\ntaken timeout:\n");
}

Test(batch_warm, a_job_sees_the_same_as_in_a_sandbox_that_was_built_for_it)
{
    need_program("jq");
    write_file("in", "");
    write_file("survey", "#!/bin/sh\n"
                         "cut -d' ' -f5,6 /proc/self/mountinfo | sort; df -k /tmp | sed 's/ .*//'\n"
                         "stat -fc '%b %c' /tmp; id; umask; ls /proc/self/fd /dev /etc\n"
                         "grep -E '^(Cap|Sec|NoNew|Sig[BI])' /proc/self/status\n"
                         "touch /new /dev/new /etc/hosts survey /dev/stdin; exit 0\n");
    succeeds("chmod 755 survey; echo '{\"command\": [\"./survey\"], \"stdin\": \"in\", "
             "\"tmp_size\": \"3M\"}' >../line");
    const char *cold = succeeds("sbx batch -p judge <../line | jq -j '.stdout + .stderr'");
    assert_contains(cold, "Read-only file system");
    prints(beside_batch("-p judge", "warm; job \"$(<../line)\""), fmt("taken ok:%s", cold));
}

Test(batch_warm, each_serves_one_job)
{
    prints(beside_batch("-p judge", "warm; first=$init\n"
                                    "job \"{'command': 'touch /tmp/x y; ls /tmp/x y'}\"\n"
                                    "warm; [ $init != $first ]\n"
                                    "job \"{'command': 'ls -A /tmp; ls -A'}\""),
           "taken ok:/tmp/x\ny\ntaken ok:\n");
}

#define READ_SECRET "job \"{'command': 'cat ~/.netrc secret 2>/dev/null; true'}\"\n"

Test(batch_warm, a_secret_that_is_made_or_replaced_after_warming_is_hidden)
{
    prints(beside_batch("--hide secret",
                        "warm;" READ_SECRET "warm; echo key >~/.netrc; sleep 0.02;" READ_SECRET
                        "warm; echo key >secret; sleep 0.02;" READ_SECRET "warm;" READ_SECRET
                        "warm; echo key >../new; mv ../new secret; sleep 0.02;" READ_SECRET
                        "warm; echo plain >other; job \"{'command': 'cat other'}\""),
           "taken ok:\ndiscarded ok:\ndiscarded ok:\ntaken ok:\ndiscarded ok:\n"
           "taken ok:plain\n");
}

#define READ_ENV "job \"{'command': 'cat .env */.env 2>/dev/null; true'}\"\n"

Test(batch_warm, patterns_are_matched_for_each_job_that_comes_through_a_pipe)
{
    const char *script = "rm -rf a b .env; warm;" READ_ENV "warm; mkdir a; echo key >a/.env;"
                         "sleep 0.02;" READ_ENV "warm;" READ_ENV "warm; mv a b;" READ_ENV;
    prints(beside_batch("-p agent", script),
           "taken ok:\ndiscarded ok:\ntaken ok:\ndiscarded ok:\n");
    prints(beside_batch("", script), "taken ok:\ntaken ok:key\ntaken ok:key\ntaken ok:key\n");
}

Test(batch_warm, a_replaced_file_shows_its_new_content)
{
    succeeds("echo old >data");
    prints(beside_batch("-p judge --read data",
                        "warm; echo new >next; mv next data; job \"{'command': 'cat data'}\""),
           "discarded ok:new\n");
}

Test(batch_warm, a_replaced_directory_above_the_project_shows_its_new_content)
{
    succeeds("mkdir -p ~/.cache/b/p; echo old >~/.cache/b/f");
    const char *script =
        beside_batch("", "warm; job \"{'command': 'cat ../f'}\"; warm\n"
                         "mv ~/.cache/b ~/.cache/c; mkdir ~/.cache/b; mv ~/.cache/c/p ~/.cache/b\n"
                         "echo new >~/.cache/b/f; job \"{'command': 'cat ../f'}\"");
    prints(fmt("cd ~/.cache/b/p\n%s", script), "taken ok:old\ndiscarded ok:new\n");
}

Test(batch_warm, a_job_with_another_policy_gets_a_sandbox_of_its_own)
{
    succeeds("echo text >data");
    prints(beside_batch("-p judge --read data",
                        "warm; job \"{'command': 'uname -n', 'hostname': 'other'}\"\n"
                        "warm; job \"{'command': 'ls', 'read': []}\"\n"
                        "warm; job \"{'command': 'ls'}\""),
           "discarded ok:other\ndiscarded ok:\ntaken ok:data\n");
}

Test(batch_warm, what_a_job_leaves_in_the_scratch_home_is_saved)
{
    succeeds("echo text >in");
    prints(beside_batch("", "warm; job \"{'command': 'cat >~/notes', 'stdin': 'in'}\"\n"
                            "cat $(find ~ -name notes)"),
           "taken ok:\ntext\n");
}

Test(batch_warm, a_killed_one_fails_no_job_and_none_outlives_the_batch)
{
    prints(beside_batch("-p judge", "warm; kill -KILL $init\n"
                                    "until grep -q '^State:.Z' /proc/$init/status; do :; done\n"
                                    "job \"{'command': 'echo ran'}\"; warm; kill -KILL $batch\n"
                                    "while grep -qs '^State:.[^Z]' /proc/$init/status; do\n"
                                    "    sleep 0.01; done; exit"),
           "discarded ok:ran\n");
}

Test(batch_warm, a_signal_that_ends_a_waiting_worker_fails_no_job)
{
    prints(
        beside_batch("-p judge",
                     "for signal in KILL TERM; do warm; worker=$(children $batch | tr -d ' ')\n"
                     "    kill -$signal $worker\n"
                     "    for p in $worker $init; do\n"
                     "        while grep -qs '^State:.[^Z]' /proc/$p/status; do sleep 0.01; done\n"
                     "    done; job \"{'command': 'echo ran'}\"; done"),
        " ok:ran\n ok:ran\n");
}

/* The job is larger than the channel's buffer, so init dies before it has all of it. */
Test(batch_warm, one_that_dies_while_it_is_sent_its_job_fails_no_job)
{
    prints(beside_batch("-p judge",
                        "warm; kill -STOP $init; word=$(printf %0100000d 0)\n"
                        "words=$(for i in 1 2 3 4 5 6 7 8; do printf \", '%s'\" $word; done)\n"
                        "(until grep -qa taken $T/log; do sleep 0.01; done; kill -KILL $init) &\n"
                        "job \"{'command': ['sh', '-c', 'echo ran'$words]}\""),
           "taken ok:ran\n");
}

/* Connections that nobody accepts have no descriptor, so only the namespace's count shows them. */
Test(batch_warm, sockets_without_a_descriptor_count_as_memory)
{
    need_program("perl");
    write_file("queue", "use Socket; my $name = pack_sockaddr_un('/tmp/socket');\n"
                        "socket(L, AF_UNIX, SOCK_STREAM, 0); bind(L, $name); listen(L, 120);\n"
                        "for (1 .. $ARGV[0]) { socket(my $s, AF_UNIX, SOCK_STREAM, 0);\n"
                        "    connect($s, $name) or die $!; send($s, 'x' x 200000, 0) }\n"
                        "sleep 20 if $ARGV[0] > 1; # until a sample sees them\n");
    prints(beside_batch("-p judge --read queue --memory 16M --accounting watchdog",
                        "warm; job \"{'command': ['perl', 'queue', '1']}\"\n"
                        "warm; job \"{'command': ['perl', 'queue', '120']}\""),
           "taken ok:\ntaken memory:\n");
}

/* The first job leaves a socket in the worker's network namespace, and no second one is allowed. */
Test(batch_warm, a_waiting_worker_that_gets_no_new_network_namespace_fails_no_job)
{
    bring_program("traces");
    write_file("../cramped", "echo 1 >/proc/sys/user/max_net_namespaces && exec sbx \"$@\"\n");
    if (sh("unshare -Ur sh ../cramped -p judge -- true").status != 0)
        skip("a sandbox cannot be built in a user namespace here");
    prints(fmt("sbx() { exec unshare -Ur sh ../cramped \"$@\"; }\n%s",
               beside_batch("-p judge --seccomp default",
                            "warm; job \"{'command': ['./traces', 'strand']}\"; sleep 0.2\n"
                            "job \"{'command': 'echo ran', 'network': 'host'}\"")),
           "taken ok:\n ok:ran\n");
}

/* The limit is that of the test's own user namespace. */
Test(batch_warm, a_shortage_of_namespaces_during_warming_fails_no_later_job)
{
    write_file("../limit", "echo $1 >/proc/sys/user/max_net_namespaces\n");
    if (sh("unshare -Ur sh -c 'sh ../limit 9 && unshare -U --map-user=1 --map-group=1"
           " sbx --backend native -- true'")
            .status != 0)
        skip("a sandbox cannot be built in a user namespace here");
    write_file("../script",
               fmt("sbx() { exec unshare -U --map-user=1 --map-group=1 sbx \"$@\"; }\n"
                   "sh ../limit 0\n%s",
                   beside_batch("-q --backend native",
                                "warm; sh ../limit 99; job \"{'command': 'echo ran'}\"")));
    prints("unshare -Ur bash -e ../script", "taken ok:ran\n");
}

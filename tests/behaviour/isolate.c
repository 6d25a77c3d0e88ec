/* sbx isolate: its command line, streams, variables, limits and meta file. */
#include "behaviour/isolate.h"

#include "support/console.h"

#include <stdlib.h>
#include <string.h>

void isolate_enter(void)
{
    sandbox_enter();
    const char *box = succeeds("mkdir ../bin; ln -s \"$(command -v sbx)\" ../bin/isolate\n"
                               "printf %s/box \"$(../bin/isolate --init)\"");
    cr_assert_eq(setenv("BOX", box, 1), 0);
    cr_assert_eq(setenv("PATH", fmt("%s/bin:%s", getenv("T"), getenv("PATH")), 1), 0);
    succeeds("cp \"$PROGRAMS/load\" \"$BOX\"");
}

const char *in_box(const char *options, const char *shell)
{
    return fmt("isolate -s -p %s --run -- /bin/bash -c '%s'", options, shell);
}

const char *fate_in(const char *path)
{
    return succeeds(
        fmt("grep -vE '^(time|time-wall|max-rss|csw-.*|cg-mem):' %s | tr '\\n' ' '", path));
}

double measure_in(const char *path, const char *key)
{
    const char *text = fmt("\n%s", read_file(path));
    const char *line = strstr(text, fmt("\n%s:", key));
    cr_assert(line, "no %s in:%s", key, text);
    return strtod(strchr(line, ':') + 1, NULL);
}

void ends(const char *arguments, int status, const char *fate)
{
    exits(fmt("isolate -M meta %s", arguments), status, "");
    const char *found = fate_in("meta");
    cr_assert_str_eq(found, fate, "%s: %s", arguments, found);
}

ISOLATE_SUITE(isolate);

#define TIMED_OUT "status:TO message:Time limit exceeded "

Test(isolate, a_success_has_a_status_line_and_every_measurement)
{
    prints("sbx isolate --cg -M - --run /bin/true 2>&1 | sed -E 's/[0-9]+\\.[0-9]{3}/T/g; "
           "s/:[1-9][0-9]*$/:N/; /^csw/s/:.*//'",
           "OK (T sec real, T sec wall)\ntime:T\ntime-wall:T\nmax-rss:N\ncsw-voluntary\n"
           "csw-forced\ncg-mem:N\nexitcode:0\n");
    ends("--run -- ./load private 20 nap 30", 0, "exitcode:0 ");
    cr_assert_geq(measure_in("meta", "max-rss"), 20 * 1024);
    cr_assert_geq(measure_in("meta", "time-wall"), 0.03);
    cr_assert_geq(measure_in("meta", "csw-voluntary"), 1);
    assert_lacks(read_file("meta"), "cg-mem");
}

Test(isolate, silent_drops_the_status_line_and_verbose_adds_steps)
{
    exits("isolate --run /bin/false", 1, "Exited with error status 1\n");
    prints("isolate --silent --run /bin/false 2>&1 || echo $?", "1\n");
    exits("isolate --verbose --run /bin/true", 0, "planned");
    exits("isolate -s -b 9 --run /bin/true", 2, "box 9 does not exist");
}

Test(isolate, each_way_to_fail_has_its_status)
{
    ends("--run -- /bin/sh -c 'exit 3'", 1,
         "exitcode:3 status:RE message:Exited with error status 3 ");
    ends("--run -- /bin/sh -c 'kill -11 $$'", 1,
         "exitsig:11 status:SG message:Caught fatal signal 11 ");
    ends("-i absent --run /bin/true", 2,
         "status:XX message:cannot open /box/absent in the sandbox: No such file or directory ");
    ends("-b 9 --run /bin/true", 2, "status:XX message:box 9 does not exist; make it with --init ");
}

Test(isolate, the_program_is_executed_exactly_as_named)
{
    const char *missing = "exitcode:127 status:RE message:Exited with error status 127 ";
    succeeds("echo true >\"$BOX/plain\"; chmod +x \"$BOX/plain\"");
    ends("-E PATH=/bin -r errors --run true", 1, missing);
    holds("\"$BOX/errors\"", "execve(\"true\"): No such file or directory\n");
    ends("--run ./plain", 1, missing);
    ends("--run load", 0, "exitcode:0 ");
}

Test(isolate, options_are_read_as_getopt_long_reads_them)
{
    prints("isolate --run /bin/echo --sil -sp3 --wall=5 -t5.0 -x 1e-05 one -- -t", "one -t\n");
    succeeds("isolate --cg --cg-timing --no-cg-timing --quota 0,0 --run /bin/true");
}

Test(isolate, a_usage_error_or_a_refused_option_runs_nothing_and_empties_the_meta_file)
{
    static const char *const cases[][2] = {
        {"--bogus", "option --bogus"},
        {"-sZ", "option -sZ"},
        {"--st x", "ambiguous option --st"},
        {"--init", "only one action"},
        {"-t -1", "--time: \"-1\""},
        {"-w 1s", "--wall-time: \"1s\""},
        {"-x nan", "--extra-time: \"nan\""},
        {"-m 1G", "--mem: \"1G\""},
        {"--cg-mem 99999999999999999999", "--cg-mem:"},
        {"-b 2147483648", "--box-id:"},
        {"-o ''", "--stdout: the value is empty"},
        {"-E =1", "names no variable"},
        {"-r e --stderr-to-stdout", "keep one"},
        {"-d /a/../b=/usr", "without .."},
        {"-d /a=usr", "start the directory outside with /"},
        {"-d /etc:ro", "\"ro\" is not one of"},
        {"-d /a=/usr:tmp", "tmp takes no directory"},
        {"-d /dri=/dev/dri:dev", "dev is not supported"},
        {"-d /dev/null", "/dev or /proc is not supported"},
        {"-d /sys=sysfs:fs", "fs is not supported"},
        {"-d /proc=", "/proc is not supported"},
        {"-q 100,10", "--quota is not supported"},
        {"--as-uid 1000", "--as-uid is not supported"},
        {"--as-gid 1000", "--as-gid is not supported"},
        {"--syscalls locks", "--syscalls: \"locks\""},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        write_file("meta", "stale");
        exits(fmt("isolate %s -M meta --run /bin/mkdir ran", cases[i][0]), 2, cases[i][1]);
        cr_assert_str_eq(read_file("meta"), "", "%s", cases[i][0]);
    }
    succeeds("[ ! -e \"$BOX/ran\" ]");
    exits("isolate", 2, "no action");
    exits("isolate --run", 2, "needs a program");
    exits("isolate --init -t", 2, "-t needs a value");
    exits("isolate --cleanup 3", 2, "only --run");
}

Test(isolate, it_describes_itself_and_the_machine)
{
    assert_contains(succeeds("isolate --version"), "isolate 2");
    prints("isolate --check-config 2>&1", "");
    struct result root = sh("root=$(isolate --print-cg-root) && [ -e \"$root/cgroup.procs\" ]");
    if (root.status != 0) {
        cr_assert_eq(root.status, 2);
        assert_contains(root.err, "the watchdog serves");
    }
}

Test(isolate, no_policy_file_or_variable_of_sbx_has_a_say)
{
    write_file("sbx.ini", "not a policy");
    prints(fmt("SBX_TIMEOUT=1ms SBX_POLICY=none %s", in_box("", "sleep 0.02; echo done")),
           "done\n");
}

Test(isolate, the_program_has_the_boxs_ids_and_umask)
{
    prints(fmt("umask 077; isolate -b 2147483647 --init >/dev/null; %s; %s",
               in_box("", "id -u; id -g; umask; pwd"), in_box("--box-id=2147483647", "id -u")),
           "60000\n60000\n0022\n/box\n2147543647\n");
}

Test(isolate, streams_are_files_inside_and_start_at_the_box)
{
    succeeds("echo in >\"$BOX/in\"; echo longer than that >\"$BOX/out\"; mkdir \"$BOX/sub\"");
    prints(in_box("--chdir sub --stdin in --stdout out --stderr /tmp/err", "cat; pwd >&2"), "");
    holds("\"$BOX/out\"", "in\n");
    holds("\"$BOX/../tmp/err\"", "/box/sub\n");
    succeeds(in_box("-c /usr -o out --stderr-to-stdout", "echo 1; pwd >&2; echo 3"));
    holds("\"$BOX/out\"", "1\n/usr\n3\n");
    prints(fmt("echo piped | %s 2>/dev/null", in_box("--stderr-to-stdout", "cat >&2")), "piped\n");
    exits(in_box("-c absent", "true"), 2, "/box/absent");
    exits(fmt("mkdir -m 700 shut; %s", in_box("-d /d=\"$PWD/shut\" -c /d", "true")), 2,
          "closed to others");
    succeeds(fmt("chmod 755 shut; %s", in_box("-d /d=\"$PWD/shut\" -c /d", "true")));
}

Test(isolate, two_boxes_talk_through_fifos_and_a_lone_one_times_out)
{
    succeeds("mkdir pipes; mkfifo -m 666 pipes/up pipes/down; isolate -b 1 --init");
    const char *rule = "-w 60 -d /fifo=\"$PWD/pipes\":rw";
    prints(
        fmt("%s & %s; wait $!",
            in_box(fmt("%s -b 1 -t 60 -i /fifo/down -o /fifo/up", rule), "read n; echo $((n + 1))"),
            in_box(rule, "echo 41 >/fifo/down; cat /fifo/up")),
        "42\n");
    ends(fmt("%s -t 60 -w 0.1 -i /fifo/down --run /bin/true", rule), 1,
         "killed:1 status:TO message:Time limit exceeded (wall clock) ");
}

Test(isolate, variables_follow_the_rules_in_order)
{
    const char *caller = "env -i HOME=\"$HOME\" A=1 B=2 NODE_OPTIONS=3 \"$T/bin/isolate\" -s";
    prints(fmt("%s --run /usr/bin/env", caller), "LIBC_FATAL_STDERR_=1\n");
    prints(fmt("%s -E A --env B=x=y -E C=1 -E C -E LIBC_FATAL_STDERR_= --run /usr/bin/env", caller),
           "A=1\nB=x=y\n");
    /* A build for coverage adds the last of these to its own environment. */
    prints(fmt("%s -E A= -E HOME= -E __LLVM_PROFILE_RT_INIT_ONCE= --full-env --run /usr/bin/env",
               caller),
           "B=2\nNODE_OPTIONS=3\nLIBC_FATAL_STDERR_=1\n");
}

Test(isolate, resource_limits_have_isolates_units_and_defaults)
{
    prints(in_box("", "ulimit -c; ulimit -n"), "0\n1024\n");
    prints(in_box("--core 0", "ulimit -Hc"), "0\n");
    prints(in_box("--mem 900000 --stack 4000 --fsize 7 --open-files 33",
                  "ulimit -v; ulimit -s; ulimit -f; ulimit -n"),
           "900000\n4000\n7\n33\n");
    prints(fmt("ulimit -Ss 1000; %s", in_box("-m 0 -k 0 -f 0 -n 0 -t 0 -w 0",
                                             "ulimit -v; ulimit -s; ulimit -f; ulimit -n")),
           succeeds("ulimit -Hv; ulimit -Hs; ulimit -Hf; ulimit -Hn"));
    if (sh("ulimit -c 5").status == 0)
        prints(in_box("--core 5", "ulimit -c"), "5\n");
    else
        exits(in_box("--core 5", "true"), 2, "--core");
}

Test(isolate, one_process_is_allowed_unless_more_are_asked_for)
{
    prints("isolate --run ./load forks 9", "0\n");
    prints("isolate --run ./load threads 9", "0\n");
    prints("isolate -p4 --run ./load forks 9", "3\n");
    prints("isolate --processes=2 --run ./load forks 9", "1\n");
    prints("isolate --processes --run ./load forks 9", "9\n");
}

Test(isolate, a_timeout_is_killed_only_if_it_outlasts_the_extra_time)
{
    ends("--time 0.05 --run ./load burn 9000", 1, "killed:1 " TIMED_OUT);
    ends("-t 0.02 --extra-time 9 --run ./load burn 50", 1, TIMED_OUT);
    ends("-t 0.02 -x 0.1 --run ./load burn 9000", 1, "killed:1 " TIMED_OUT);
    cr_assert_geq(measure_in("meta", "time"), 0.1);
    ends("-t 9 -x 0.01 --run ./load burn 50", 0, "exitcode:0 ");
    ends("-p -t 0.05 --run ./load unwaited 2 burn 9000", 1, "killed:1 " TIMED_OUT);
    ends("--wall-time 0.05 --run ./load nap 60000", 1,
         "killed:1 status:TO message:Time limit exceeded (wall clock) ");
}

Test(isolate, memory_is_limited_for_the_whole_tree)
{
    ends("--cg --cg-mem 200000 -p --run ./load children 3 private 16 nap 50", 0, "exitcode:0 ");
    ends("--cg --cg-mem 32000 -p --run -- /bin/sh -c "
         "'./load private 12 nap 60000 & exec ./load private 24 nap 60000'",
         1, "cg-oom-killed:1 exitsig:9 status:SG message:Caught fatal signal 9 ");
    cr_assert_geq(measure_in("meta", "cg-mem"), 31000);
}

Test(isolate, too_much_output_is_signal_25_wherever_it_was_opened)
{
    const char *fate = "exitsig:25 status:SG message:Caught fatal signal 25 ";
    ends("-f 1 -o out --run -- /usr/bin/head -c 1024 /dev/zero", 0, "exitcode:0 ");
    ends("-f 1 -o out --run /usr/bin/yes", 1, fate);
    ends("-f 1 --run /usr/bin/yes >out", 1, fate);
    prints("cat out \"$BOX/out\" | wc -c", "2048\n");
}

Test(isolate, sigterm_interrupts_the_run)
{
    prints(fmt("cd \"$BOX\"; %s &" UNTIL_READY "kill $!; wait $! || echo $?",
               in_box("-M \"$T/meta\"", "touch ready; sleep 60")),
           "1\n");
    cr_assert_str_eq(fate_in("../meta"), "exitsig:15 killed:1 status:SG message:Interrupted ");
}

Test(isolate, descriptors_and_the_network_are_shared_only_on_request)
{
    exits(fmt("%s 7>kept", in_box("", "echo seven >&7")), 1, "Bad file descriptor");
    prints(fmt("%s 7>kept; cat kept", in_box("--inherit-fds", "echo seven >&7")), "seven\n");
    const char *which = "readlink /proc/self/ns/net";
    prints(in_box("--share-net", which), succeeds(which));
    cr_assert_str_neq(succeeds(in_box("", which)), succeeds(which));
}

Test(isolate, only_tty_hack_gives_a_controlling_terminal)
{
    struct console console;
    const char *probe = "if (: </dev/tty) 2>/dev/null; then echo has-$1; else echo lacks-$1; fi";
    console_open(&console,
                 fmt("%s - plain; %s - hack", in_box("", probe), in_box("--tty-hack", probe)));
    console_await(&console, "lacks-plain");
    console_await(&console, "has-hack");
    cr_assert_eq(console_finish(&console), 0);
}

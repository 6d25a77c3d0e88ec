/* The gvisor back end. Each launch takes a few tenths of a second, so most tests are in the slow
 * suite; conformance.c, verdicts.c and transparent.c have more. */
#include "support/console.h"
#include "support/sandbox.h"

#define GVISOR "sbx --backend gvisor "

static void enter(void)
{
    sandbox_enter();
    need_program("runsc");
}

TestSuite(gvisor, .init = enter, .fini = harness_leave);
TestSuite(slow_gvisor, .init = enter, .fini = harness_leave);

Test(gvisor, the_kernel_is_gvisors_and_the_ids_files_and_status_are_the_commands)
{
    const char *script = "-c 'cat /proc/version; dmesg; id -u >made; ls; exit 3'";
    struct result result = sh(fmt(GVISOR "--allow-syscall syslog %s", script));
    cr_assert_eq(result.status, 3, "%s", result.err);
    assert_contains(result.out, "Starting gVisor");
    assert_contains(result.out, "\nmade\n");
    assert_lacks(result.out, read_file("/proc/version"));
    holds("made", succeeds("id -u"));
    assert_contains(sh(fmt("sbx %s", script)).out, read_file("/proc/version"));
}

Test(gvisor, a_signal_is_told_from_a_status_and_process_1_cannot_be_killed)
{
    json_t *report = report_of("--backend gvisor -c 'kill -KILL 1; kill -STOP 1; kill -SEGV $$'");
    cr_assert_str_eq(field(report, "verdict"), "signal", "%s", field(report, "message"));
    cr_assert_str_eq(field(report, "signal"), "11");
    cr_assert_str_eq(field(report, "backend"), "gvisor");
}

/* runsc alone has about 40 threads, and several times this memory. */
Test(gvisor, the_limits_bind_the_command_and_not_runsc)
{
    bring_program("load");
    const char *options = "--backend gvisor -p judge --cpu-time 60s -t 60s -m 16M --processes 1";
    json_t *report = report_of(fmt("%s -- ./load private 1 nap 200", options));
    cr_assert_str_eq(field(report, "verdict"), "ok", "%s", field(report, "message"));
    report = report_of(fmt("%s -- ./load private 48 nap 50000", options));
    cr_assert_str_eq(field(report, "verdict"), "memory", "%s", field(report, "message"));
}

Test(gvisor, a_missing_runsc_is_an_error_and_one_in_the_project_is_not_used)
{
    succeeds("mkdir bin; cp \"$(command -v runsc)\" bin");
    refused("PATH=$PWD/bin \"$(command -v sbx)\" --backend gvisor -c ': >ran'",
            "sudo apt install runsc");
    is_false("test -e ran");
    json_t *doctor = parse_json(succeeds("PATH=$OUTSIDE \"$(command -v sbx)\" doctor --json"));
    cr_assert_str_eq(field(doctor, "checks.gvisor.status"), "missing");
    assert_contains(field(doctor, "checks.gvisor.fix"), "sudo apt install runsc");
}

Test(gvisor, a_runsc_that_fails_is_an_error_whatever_its_status)
{
    for (int status = 0; status < 2; status++) {
        write_file("../outside/runsc", fmt("#!/bin/sh\necho no such flag >&2; exit %d\n", status));
        refused("chmod 755 $OUTSIDE/runsc; PATH=$OUTSIDE:$PATH " GVISOR "-c ': >ran'",
                "runsc cannot start gVisor (no such flag); install");
        is_false("test -e ran");
    }
}

Test(gvisor, what_it_cannot_do_is_refused_by_name)
{
    runs_nothing("--backend gvisor --allow-command true", "gvisor back end cannot enforce",
                 "allow_command");
    runs_nothing("--backend gvisor --audit $T/log", "gvisor back end", "--audit");
    runs_nothing("--backend gvisor --explain-denials", "gvisor back end", "--explain-denials");
    refused(GVISOR "--file-size 1K --keep-fd 5 -- true 5>kept", "cannot enforce file_size");
    refused("sbx session open work --backend gvisor", "cannot hold a session");
}

Test(slow_gvisor, doctor_launches_it)
{
    cr_assert_str_eq(field(parse_json(succeeds("sbx doctor --json")), "checks.gvisor.status"),
                     "ok");
}

Test(slow_gvisor, doctor_gives_the_fix_for_a_broken_runsc_once)
{
    prints("echo junk >$OUTSIDE/runsc; chmod 755 $OUTSIDE/runsc\n"
           "PATH=$OUTSIDE:$PATH sbx doctor | grep -c 'apt install runsc'",
           "1\n");
}

Test(slow_gvisor, streams_keep_their_content_order_and_offsets)
{
    prints("seq 100000 | " GVISOR "-- cat | cmp - <(seq 100000)", "");
    prints("printf 'a\\nb\\nc\\n' >in; { read -r _; " GVISOR "-c 'read x; echo $x$x'; cat; } <in",
           "bb\nc\n");
    prints("{ echo 1; " GVISOR "--keep-fd 5 -c 'echo 2 >&5; echo 3 >&5' 5>&1 >/dev/null; echo 4; } "
           ">out; cat out",
           "1\n2\n3\n4\n");
    prints(GVISOR "-c 'echo 1; echo 2 >&2; echo 3 >/dev/stdout' >out 2>&1; cat out", "1\n2\n3\n");
    prints("echo in | " GVISOR "-c 'cat /dev/stdin >/dev/stderr' 2>&1 | cat", "in\n");
    prints(GVISOR "-- bash -c 'exec > >(cat); echo last'", "last\n");
}

Test(slow_gvisor, a_program_gets_the_stack_that_the_policy_or_ulimit_gives)
{
#ifndef __x86_64__
    cr_skip_test("the stack is extended only on x86-64");
#endif
    need_program("cc");
    bring_program("load");
    write_file("deep.c", "int main(void) { volatile char a[200 << 20]; return a[0] = 0; }\n");
    succeeds("cc -fno-stack-clash-protection deep.c -o deep");
    succeeds(GVISOR "--stack unlimited -- ./deep");
    succeeds(GVISOR "--stack 256M -- ./deep");
    succeeds(GVISOR "-c 'ulimit -s unlimited; ./deep'");
    cr_assert_eq(sh(GVISOR "--stack 160M -- ./deep").status, 139);
    succeeds(GVISOR "--stack 1G -c 'ulimit -v 1500000; ./load reserve 900'");
}

Test(slow_gvisor, tmpfile_works_without_o_tmpfile)
{
    need_program("cc");
    write_file("scratch.c", "#define _GNU_SOURCE\n#include <fcntl.h>\n#include <stdio.h>\n"
                            "int main(void) { if (open(\"/tmp\", O_TMPFILE | O_RDWR, 0600) < 0)\n"
                            "    printf(\"%m\\n\"); return !tmpfile(); }\n");
    prints("cc scratch.c -o scratch; " GVISOR "-- ./scratch", "Operation not supported\n");
}

Test(slow_gvisor, address_sanitizer_finds_an_overflow_with_detect_leaks_off)
{
    need_program("cc");
    write_file("index.c", "int main(int n, char **v) { volatile char a[2]; return a[n] = 0; }\n");
    if (sh("cc -fsanitize=address index.c -o index").status != 0)
        cr_skip_test("cc has no AddressSanitizer");
    succeeds(GVISOR "--env ASAN_OPTIONS=detect_leaks=0 -- ./index");
    /* The harness would take a report on standard error for one of sbx's own. */
    const char *overflow = GVISOR "--env ASAN_OPTIONS=detect_leaks=0 -c './index past 2>log'";
    cr_assert_eq(sh(overflow).status, 1);
    assert_contains(read_file("log"), "stack-buffer-overflow");
}

Test(slow_gvisor, the_callers_pipe_stays_blocking)
{
    prints("flags() { grep ^flags /proc/self/fdinfo/0; }\n"
           "sleep 0 | { flags >before; " GVISOR "-c ': >ready; until [ -e over ]; do sleep 0.02; "
           "done' <&0 &" UNTIL_READY "flags >during; touch over; wait; }; cmp before during",
           "");
}

Test(slow_gvisor, a_failure_to_execute_has_its_own_verdict)
{
    exits(GVISOR "-- no-such-program", 127, "not found on the sandbox's PATH");
    exits("touch plain; " GVISOR "-- ./plain", 126, "Permission denied");
}

Test(slow_gvisor, cancellation_reaches_the_command_and_gives_it_its_grace)
{
    exits(GVISOR "--grace 60s --report r -c 'trap \"echo tidy >&2; exit\" TERM; : >ready\n"
                 "while :; do sleep 0.02; done' &" UNTIL_READY "kill $!; wait $!",
          143, "tidy");
    cr_assert_str_eq(field(parse_json(read_file("r")), "verdict"), "cancelled");
}

/* Lists the descendants of a process. */
#define DESCENDANTS                                                                                \
    "tree() { for child in $(cat /proc/$1/task/*/children 2>/dev/null); do\n"                      \
    "    echo $child; tree $child; done; }\n"

Test(slow_gvisor, the_death_of_gvisor_is_an_error)
{
    exits(DESCENDANTS GVISOR "-c ': >ready; sleep 600' &" UNTIL_READY "for pid in $(tree $!); do\n"
                             "    ! grep -qs ^runsc-sandbox /proc/$pid/cmdline || kill -KILL $pid\n"
                             "done 2>/dev/null || true; wait $!",
          125, "runsc ended before the command did");
}

Test(slow_gvisor, every_process_of_runsc_has_a_filter_and_is_not_the_hosts_root)
{
    prints(DESCENDANTS GVISOR "-c ': >ready; sleep 600' &" UNTIL_READY "for pid in $(tree $!); do\n"
                              "    [ $(cat /proc/$pid/comm) != sbx ] || continue\n"
                              "    grep -E '^Seccomp:|^NoNewPrivs:|^Uid:.0\\b' /proc/$pid/status\n"
                              "done | sort -u; kill $!; wait",
           "NoNewPrivs:\t1\nSeccomp:\t2\n");
}

/* Half of the kills fall during the launch. Init ends only once its PID namespace is empty. */
Test(slow_gvisor, sigkill_of_sbx_leaves_no_process_mount_or_state_in_100_tries)
{
    const char *state = "cat /proc/self/mountinfo; find $T/home $OUTSIDE; "
                        "ls -d /run/runsc/sbx-* /run/user/*/runsc/sbx-* 2>/dev/null || true";
    const char *before = succeeds(state);
    for (int try = 0; try < 100; try++)
        succeeds(fmt(DESCENDANTS "rm -f ready\n" GVISOR "-c ': >ready; sleep 600 & wait' &\n"
                                 "%s\nleft=$(tree $!); kill -KILL $!; wait $! || [ $? = 137 ]\n"
                                 "for pid in $left; do\n"
                                 "    while grep -qs '^State:.[^Z]' /proc/$pid/status; do\n"
                                 "        sleep 0.01; done; done",
                     try % 2 ? UNTIL_READY : fmt("sleep 0.%03d", try * 4)));
    cr_assert_str_eq(succeeds(state), before);
}

Test(slow_gvisor, a_terminal_has_its_size_and_dev_tty_and_ctrl_c_interrupts)
{
    struct console console;
    console_open(&console, GVISOR "-c 'trap \"stty size\" WINCH; stty size; read x </dev/tty;"
                                  " echo got:$x; while :; do sleep 0.02; done'");
    console_await(&console, "24 80");
    console_type(&console, "one\r");
    console_await(&console, "got:one");
    console_resize(&console, 30, 100);
    console_await(&console, "30 100");
    console_type(&console, "\003");
    cr_assert_eq(console_finish(&console), 130, "%s", console.screen);
    console_assert_restored(&console);
}

Test(slow_gvisor, each_ctrl_d_ends_one_readers_input_even_if_typed_ahead)
{
#ifndef __x86_64__
    cr_skip_test("an end of file is delivered only on x86-64");
#endif
    struct console console;
    /* It ends in a loop, because dash can lose a SIGINT that comes while it starts a program. */
    console_open(&console, GVISOR "-c 'echo up; echo lines:$(wc -l); echo bytes:$(wc -c </dev/tty);"
                                  " while :; do :; done'");
    console_await(&console, "up");
    console_type(&console, "a\rb\r\004");
    console_await(&console, "lines:2");
    console_type(&console, "abc\004\004");
    console_await(&console, "bytes:3");
    /* One that nothing reads does not hold back Ctrl-C. */
    console_type(&console, "\004\003");
    cr_assert_eq(console_finish(&console), 130, "%s", console.screen);
}

Test(slow_gvisor, sbx_is_a_job_of_the_callers_shell)
{
    struct console console;
    console_open(&console, "PS1='outside> ' bash --norc -i");
    console_type(&console, GVISOR "-c 'echo up$((1+1)); while read x; do echo got:$x; done'\r");
    console_await(&console, "up2");
    console_type(&console, "\032");
    console_await(&console, "Stopped");
    console_type(&console, "fg\r");
    console_await(&console, "got:$x");
    console_type(&console, "two\n");
    console_await(&console, "got:two");
    console_type(&console, "\004");
    console_await(&console, "outside> ");
    console_type(&console, "exit\r");
    cr_assert_eq(console_finish(&console), 0, "%s", console.screen);
}

Test(slow_gvisor, an_image_is_the_root)
{
    need_program("tar");
    succeeds("mkdir $OUTSIDE/base; cd $OUTSIDE; echo guest >base/marker\n"
             "cp -L --parents /bin/cat $(ldd /bin/cat | grep -o '/[^ ]* ') base\n"
             "tar -C base -cf base.tar .");
    prints(GVISOR "--root $OUTSIDE/base.tar -- cat /marker", "guest\n");
}

Test(slow_gvisor, a_batch_runs_each_job_on_it)
{
    write_file("jobs",
               "{\"id\": \"a\", \"command\": [\"cat\", \"in\"], \"files\": {\"in\": \"placed\"}}\n"
               "{\"id\": \"b\", \"command\": [\"sh\", \"-c\", \"exit 3\"]}\n");
    const char *results = succeeds("sbx batch --backend gvisor -p judge --cpu-time 20s <jobs");
    assert_contains(results, "\"placed\"");
    assert_contains(results, "\"exit_code\": 3");
    assert_contains(results, "\"backend\": \"gvisor\"");
}

Test(slow_gvisor, eval_keeps_its_state_through_an_interruption)
{
    need_program("python3");
    write_file("requests", "{\"code\": \"import os; kept = os.uname().release\"}\n"
                           "{\"code\": \"while True: pass\", \"timeout\": \"500ms\"}\n"
                           "{\"code\": \"print('on', kept)\"}\n");
    const char *replies = succeeds("sbx eval --backend gvisor --grace 30s <requests");
    assert_contains(replies, "\"verdict\": \"timeout\"");
    assert_contains(replies, fmt("on %s", succeeds(GVISOR "-c 'printf %s $(uname -r)'")));
}

Test(slow_gvisor, eval_stops_the_code_between_requests)
{
    need_program("python3");
    write_file("request", "{\"code\": \"import os; os.system('while :; do echo >>log; done &'); "
                          "os.system('until [ -s log ]; do :; done')\"}\n");
    /* A log that keeps growing makes this hang. */
    succeeds("coproc sbx eval --backend gvisor -w . --timeout 60s --cpu-time 60s\n"
             "cat request >&${COPROC[1]}; read -r reply <&${COPROC[0]}\n"
             "until size=$(wc -c <log); sleep 1; [ $size = $(wc -c <log) ]; do :; done\n"
             "echo '{\"code\": \"1\"}' >&${COPROC[1]}; read -r reply <&${COPROC[0]}\n"
             "kill $COPROC_PID; [[ $reply = *'\"verdict\": \"ok\"'* ]]\n"
             "[[ $reply != *'\"restarted\": true'* ]]");
}

Test(gvisor, without_namespaces_the_refusal_names_it_with_the_cause_and_the_fix)
{
    const char *options[] = {"", "--allow-command true"};
    for (size_t i = 0; i < sizeof options / sizeof *options; i++) {
        const char *script = fmt("\"$PROGRAMS/machine\" docker " GVISOR "%s -- true", options[i]);
        refused(script, "the gvisor back end cannot run here: a seccomp filter refuses namespaces");
        refused(script, "seccomp=unconfined");
    }
    succeeds(GVISOR "-- true");
}

Test(gvisor, the_refusal_of_annotate_names_that_option)
{
    struct result result = sh(GVISOR "--annotate github -- true");
    cr_assert_eq(result.status, 125, "%s", result.out);
    assert_contains(result.out, "--annotate");
    succeeds("sbx --annotate github -- true");
}

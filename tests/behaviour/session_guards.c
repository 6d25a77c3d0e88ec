/* What confines a session's commands: its limits, its policy, and its init. */
#include "session.h"

#include "base/io.h"
#include "cmd/session/protocol.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

SESSION_SUITE(session_guards);

Test(session_guards, a_command_that_hits_a_limit_ends_alone_with_all_that_it_started)
{
    static const char *const cases[][3] = {
        {"timeout", "-t 100ms", "sleep 600"},
        {"cpu_time", "--cpu-time 50ms", "./load unwaited 2 burn 20000"},
        {"memory", "-m 16M", "./load private 40 nap 20000"},
        {"memory", "", "./load private 100 nap 20000"},
        {"output_size", "--output-size 1K", "yes"},
        {"output_size", "", "yes"},
        {"file_size", "--file-size 1K", "exec head -c 9999 /dev/zero >/tmp/large"},
    };
    bring_program("load");
    open_session("-m 64M --output-size 1M");
    leave_sleeper();
    for (size_t i = 0; i < COUNT(cases); i++) {
        json_t *report =
            exec_report(fmt("%s -c 'setsid sleep 600 & %s' >/dev/null", cases[i][1], cases[i][2]));
        cr_assert_str_eq(field(report, "verdict"), cases[i][0], "%s", cases[i][2]);
        cr_assert_str_eq(session_commands(), "sleep 700\n", "%s", cases[i][2]);
    }
    succeeds(EXEC "-- ./load private 40");
}

Test(session_guards, time_is_counted_for_each_command_afresh)
{
    bring_program("load");
    open_session("-p untrusted -r load --cpu-time 200ms");
    for (int i = 0; i < 3; i++) {
        json_t *report = exec_report("-- ./load burn 80");
        cr_assert_str_eq(field(report, "verdict"), "ok");
        cr_assert_geq(number(report, "cpu_seconds"), 0.075);
    }
    cr_assert_str_eq(field(exec_report("-- ./load burn 20000"), "verdict"), "cpu_time");
}

Test(session_guards, memory_bounds_all_commands_together_and_the_largest_gives_way)
{
    bring_program("load");
    open_session("-m 64M");
    succeeds(EXEC "-c './load private 24 forks 1 nap 600000 &' >/dev/null" UNTIL(
        "[ $(sbx session ps s | grep -c 'load private') = 2 ]"));
    json_t *report = exec_report("-- ./load private 56 nap 5000");
    cr_assert_str_eq(field(report, "verdict"), "memory");
    assert_contains(session_commands(), "./load private 24");
}

/* Leaves a sleeper, and a process that passes the limit once there is a file "go". */
static void open_with_a_memory_hog(void)
{
    bring_program("load");
    open_session("--accounting watchdog -m 32M");
    succeeds(EXEC "-c 'sleep 700 & echo $! >pids; (" UNTIL(
        "[ -e go ]") "exec ./load private 99 nap 600000) & echo $! >>pids'");
    await_command("sleep 700");
}

Test(session_guards, a_background_process_is_held_to_the_memory_limit)
{
    open_with_a_memory_hog();
    succeeds("touch go" UNTIL("[ $(sbx session ps s | wc -l) = 2 ]"));
    cr_assert_str_eq(session_commands(), "sleep 700\n");
}

/* The test above is the control. Init measures by `status`, and lists by `stat`. */
Test(session_guards, an_init_that_cannot_tell_which_process_to_evict_ends_them_all)
{
    need_root();
    open_with_a_memory_hog();
    const char *init = succeeds(fmt("printf %%s $(cat /proc/%s/task/*/children)", holder_pid()));
    if (sh(fmt("nsenter -m -p -t %s true", init)).status != 0)
        skip("the session's namespaces cannot be entered here");
    succeeds(UNTIL("sbx session stats s | grep -q 'running  *0'"));
    succeeds(fmt("for pid in $(cat pids); do"
                 " nsenter -m -p -t %s mount -n --bind /dev/null /proc/$pid/stat || exit; done",
                 init));
    const char *children = fmt("$(cat /proc/%s/task/*/children | wc -w)", init);
    prints(fmt("echo %s", children), "2\n");
    succeeds(fmt("touch go" UNTIL("[ %s = 0 ]"), children));
    prints(EXEC "-- echo on 2>&1", "on\n");
}

Test(session_guards, processes_bounds_all_commands_together)
{
    bring_program("load");
    open_session("--processes 6");
    succeeds(EXEC
             "-c 'sleep 600 & sleep 600 &'" UNTIL("sbx session stats s | grep -q 'running  *0'"));
    prints(EXEC "-- ./load forks 20", "3\n");
}

Test(session_guards, a_share_of_the_cpu_slows_a_command_and_ends_nothing)
{
    bring_program("load");
    open_session("--cpus 0.25");
    json_t *report = exec_report("-- ./load burn 150 slowed 3");
    cr_assert_str_eq(field(report, "verdict"), "ok");
    cr_assert_gt(number(report, "wall_seconds"), 2 * number(report, "cpu_seconds"),
                 "not slowed: %s", field(report, ""));
}

Test(session_guards, a_command_is_confined_as_in_a_run)
{
    const char *look = "-c 'grep -E \"^(Cap|NoNewPrivs|Seccomp|SigBlk|SigIgn|Uid|Gid)\""
                       " /proc/self/status; ls /proc/self/fd; env | sort; ulimit -c; hostname'";
    const char *policies[] = {"", "-p untrusted", "--capabilities net_bind_service"};
    for (size_t i = 0; i < COUNT(policies); i++) {
        open_session(policies[i]);
        prints(fmt(EXEC "%s", look), succeeds(fmt("sbx %s %s", policies[i], look)));
        denied_with(EXEC "-- touch \"$OUTSIDE/file\"",
                    strstr(policies[i], "untrusted") ? NO_SUCH_FILE : "Read-only file system");
        succeeds("sbx session close s");
    }
}

Test(session_guards, an_input_file_stays_read_only)
{
    write_file(".git/config", "kept\n");
    open_session("");
    sh(EXEC "-c 'chmod 777 /dev/stdin; echo changed >/dev/stdin' <.git/config");
    prints("cat .git/config; find .git/config -perm 777", "kept\n");
}

Test(session_guards, exec_is_refused_once_the_host_has_replaced_a_hidden_or_protected_file)
{
    const char *keys[] = {"hide", "protect"};
    for (size_t i = 0; i < COUNT(keys); i++) {
        write_file("secret", "old\n");
        open_session(fmt("--%s secret", keys[i]));
        succeeds("echo edited >>secret && " EXEC "-- true");
        denied(EXEC "-c 'echo mine >secret'");
        succeeds("echo new >next && mv next secret");
        refused(EXEC "-- touch ran", "the host has replaced");
        succeeds("test ! -e ran && sbx session stop s && " EXEC "-- true");
        denied(EXEC "-c 'echo mine >secret'");
        succeeds("sbx session close s");
    }
}

Test(session_guards, a_command_can_read_neither_the_sessions_init_nor_a_commands)
{
    open_session("--seccomp none");
    succeeds(EXEC "-c 'sleep 600 & : </proc/$!/mem && ls /proc/$!/fd/'");
    const char *victims[] = {"1", "$PPID"};
    for (size_t i = 0; i < COUNT(victims); i++) {
        denied(fmt(EXEC "-c ': </proc/%s/mem'", victims[i]));
        denied(fmt(EXEC "-c 'ls /proc/%s/fd/0/'", victims[i]));
        denied(fmt(EXEC "-c 'cat /proc/%s/environ'", victims[i]));
    }
    prints(EXEC "-c 'for s in KILL STOP TERM; do kill -$s 1; done' && " EXEC "-- echo on", "on\n");
}

Test(session_guards, a_command_that_kills_or_stops_its_init_ends_with_every_other_process)
{
    const char *signals[] = {"KILL", "STOP"};
    open_session("");
    for (size_t i = 0; i < COUNT(signals); i++) {
        succeeds(EXEC "-c 'sleep 700 & echo kept >/tmp/file'");
        refused(fmt(EXEC "-c 'setsid sleep 600 & kill -%s $PPID; sleep 600'", signals[i]),
                "killed or stopped");
        succeeds(UNTIL("[ $(sbx session ps s | wc -l) = 1 ]"));
        prints(EXEC "-- cat /tmp/file", "kept\n");
    }
}

Test(session_guards, the_server_is_out_of_a_commands_reach_even_if_its_socket_is_shown)
{
    succeeds("cp \"$(command -v sbx)\" sbx");
    open_session("");
    denied_with(EXEC "-- ls " SESSION_DIRECTORY, NO_SUCH_FILE);
    succeeds("sbx session list | grep -q running && ./sbx session exec s -- true");
    refused(EXEC "-- ./sbx session exec s -- touch ran", "");
    refused("sbx -w " SESSION_DIRECTORY " --allow-socket " SESSION_DIRECTORY "/socket"
            " -- ./sbx session exec s -- touch ran",
            "answers only the user");
    succeeds("test ! -e ran");
}

/* Sends bytes to the session server, and returns the error that it answers with. */
static const char *answer_to(struct buffer bytes)
{
    AUTO_ARENA struct arena arena = {0};
    struct sockaddr_un address = {AF_UNIX, "../home/.local/state/sbx/sessions/s/socket"};
    struct error error = {0};
    fields answer;
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    cr_assert_eq(connect(fd, (struct sockaddr *)&address, sizeof address), 0);
    cr_assert(io_send(fd, bytes.data, bytes.length, NULL, 0));
    protocol_await(&arena, fd, &answer, &error);
    return fmt("%s", error.text);
}

Test(session_guards, another_version_of_the_protocol_or_the_record_is_refused_but_can_be_closed)
{
    AUTO_ARENA struct arena arena = {0};
    struct buffer bytes = protocol_encode(&arena, &(struct packet){.kind = PACKET_STATS});
    open_session("");
    cr_assert_str_eq(answer_to(bytes), "");
    memcpy(bytes.data + 4, &(uint32_t){WIRE_VERSION + 1}, sizeof(uint32_t));
    assert_contains(answer_to(bytes), "another version of sbx");
    bytes.data[0] = 'X';
    assert_contains(answer_to(bytes), "other than a packet");

    succeeds(
        fmt(EXEC "-- true && kill %s" UNTIL("sbx session list | grep -q stopped"), holder_pid()));
    succeeds("sed -i s/version=1/version=2/ " SESSION_DIRECTORY "/record");
    refused(EXEC "-- true", "a newer sbx wrote it");
    succeeds("sbx session close s");
}

/* The types' text without comments and spaces, since a size would not show a renumbered enum. */
Test(session_guards, the_types_that_two_builds_exchange_change_only_with_the_wire_version)
{
    static const char *const by_version[] = {
        [2] = "645552113 1036", [3] = "2265416240 2789", [4] = "2590549009 2911"};
    const char *sum = succeeds("cd \"$SOURCE/src\" && { sed -n '/^\\(enum\\|struct\\) "
                               ".*{/,/^}/p' spec/init_messages.h spec/spec.h spec/limits.h &&"
                               " sed -n '/^\\(enum packet_kind\\|struct head\\) {/,/^}/p'"
                               " cmd/session/protocol.h cmd/session/protocol.c; } | tr -d ' \\n' |"
                               " sed -E 's,/[*]([^*]|[*]+[^*/])*[*]+/,,g' | cksum | tr -d '\\n'");
    cr_assert(COUNT(by_version) == WIRE_VERSION + 1 &&
                  text_equal(sum, by_version[COUNT(by_version) - 1]),
              "the types have changed: raise WIRE_VERSION, and add \"%s\" for it here", sum);
}

Test(session_guards, a_command_can_make_room_once_files_have_filled_the_memory)
{
    open_session("--accounting watchdog -m 48M --tmp-size 64M");
    succeeds(EXEC "-c 'head -c 30M /dev/zero >/tmp/one'");
    cr_assert_str_eq(field(exec_report("-c 'head -c 30M /dev/zero >/tmp/two; sleep 5'"), "verdict"),
                     "memory");
    /* Enough to pass the limit even if the last command's own memory had helped it to. */
    cr_assert_str_eq(
        field(exec_report("-c 'head -c 1M /dev/zero >/tmp/three; sleep 5'"), "verdict"), "memory");
    succeeds(EXEC "-c 'sleep 0.1; rm /tmp/one /tmp/two'");
    succeeds(EXEC "-c 'echo more >/tmp/four; sleep 0.1'");
}

Test(session_guards, overlays_that_grow_past_tmp_size_end_the_command_and_the_next_may_make_room)
{
    open_session("--overlay . --tmp-size 1M");
    succeeds(EXEC
             "-c 'for i in $(seq 30); do mkdir -p a/b/c; touch a/b/c/d; rm -r a; done; sleep 0.2'");
    json_t *report = exec_report("-c 'head -c 2M /dev/zero >large; sleep 600'");
    cr_assert_str_eq(field(report, "limits_hit"), "[\"tmp_size\"]");
    cr_assert_geq(number(parse_json(succeeds("sbx session stats s --json")), "overlay_bytes"),
                  1 << 20);
    prints(EXEC "-c 'sleep 0.2; rm large' && ls", "");
    /* What a command writes between the look and its end is not the next one's doing. */
    exits(EXEC "-c 'head -c 2M /dev/zero >large; while :; do printf %4096s; done >>large'", 137,
          "tmp_size of 1M");
    succeeds(EXEC "-- sleep 0.3");
}

Test(session_guards, a_report_is_the_true_one_and_a_process_that_could_change_it_is_named)
{
    open_session("");
    sh(EXEC "--report report -c 'rm report; echo {} >report; exit 3'");
    json_t *report = parse_json(read_file("report"));
    cr_assert_str_eq(field(report, "exit_code"), "3");
    cr_assert_str_eq(field(report, "warnings"), "[]");
    exits(EXEC "--report report -c 'sleep 600 &'", 0, "can change the report");
    cr_assert_str_eq(field(exec_report("-- true"), "warnings"), "[]");
}

/* A line of script that sets a limit of the session's init, which is the server's child. */
static const char *limit_init(const char *limit)
{
    return fmt("prlimit %s --pid $(cat /proc/%s/task/*/children)", limit, holder_pid());
}

Test(session_guards, an_init_that_cannot_measure_ends_every_process)
{
    open_session("--accounting watchdog -m 64M");
    refused(fmt(EXEC "-c 'touch ready; exec sleep 600' &" UNTIL_READY "%s; wait $!",
                limit_init("--nofile=3:")),
            "processes were killed");
}

Test(session_guards, an_init_that_cannot_take_an_order_ends_the_session)
{
    open_session("");
    succeeds(EXEC "-c 'sleep 600 &'");
    succeeds(limit_init("--nofile=3:"));
    refused(EXEC "-- touch ran", "");
    succeeds(UNTIL("! sbx session list | grep -q running") "test ! -e ran");
}

Test(session_guards, a_command_whose_init_cannot_start_is_refused_and_the_session_goes_on)
{
    open_session("");
    succeeds(limit_init("--nproc=1:"));
    refused(EXEC "-- touch ran", "cannot start the command's init");
    succeeds(limit_init("--nproc=$(ulimit -u):"));
    succeeds(EXEC "-- test ! -e ran");
}

Test(session_guards, a_process_that_is_named_to_kill_cannot_ignore_it)
{
    open_session("--grace 20ms");
    succeeds(EXEC "-c 'trap \"\" TERM; sleep 600 & echo $! >pid; sleep 700 &'");
    await_command("sleep 700");
    succeeds("sbx session kill s $(cat pid)");
    cr_assert_str_eq(session_commands(), "sleep 700\n");
}

Test(session_guards, kill_ends_an_init_whose_client_still_waits_to_open_a_fifo)
{
    const char *waiting = UNTIL("sbx session stats s | grep -q 'running  *0'") EXEC
        "--stdin $OUTSIDE/fifo -- touch ran &" UNTIL("sbx session stats s | grep -q 'running  *1'");
    open_session("--grace 1ms");
    succeeds(fmt("mkfifo $OUTSIDE/fifo; %s : >$OUTSIDE/fifo; wait $! && rm ran", waiting));
    refused(fmt("%s sbx session kill s || killed=no; : >$OUTSIDE/fifo; wait $! || status=$?\n"
                "[ -z \"$killed\" ]; exit $status",
                waiting),
            "processes were killed");
    succeeds(EXEC "-- test ! -e ran");
}

Test(session_guards, a_command_reports_the_sessions_waivers_and_leaves_nothing_to_steer_git)
{
    write_file(".git/config", "");
    open_session("-w .git --cgroup \"$OUTSIDE\" --waive cgroup");
    json_t *report = exec_report("-- touch .git/commondir .git/other");
    assert_contains(field(report, "waived"), "\"cgroup\"");
    assert_contains(field(report, "warnings"), "set aside");
    succeeds("test ! -e .git/commondir && test -e .git/other");
}

Test(session_guards, overlays_that_cannot_be_measured_end_the_command)
{
    open_session("--overlay . --tmp-size 1M");
    exits("layer=$(echo " SESSION_DIRECTORY "/store/*); " EXEC
          "-c 'touch ready; exec sleep 9' &" UNTIL(
              "[ -e $layer/upper/ready ] || ! kill -0 $!") "mv $layer/{record,away}; wait $! || "
                                                           "status=$?; mv $layer/{away,record}; "
                                                           "exit $status",
          137, "could not be measured");
}

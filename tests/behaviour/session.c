/* A sandbox that stays: opening it, running in it, looking at it and closing it. */
#include "session.h"

#include "base/arena.h"
#include "support/console.h"

#include <string.h>

SESSION_SUITE(session);

void session_suite_leave(void)
{
    sh("sbx session list | tail -n +2 | cut -d' ' -f1 | xargs -rn1 sbx session close --discard");
    harness_leave();
}

void open_session(const char *options)
{
    succeeds(fmt("sbx session open s --idle 5m %s", options));
}

json_t *exec_report(const char *arguments)
{
    sh(fmt(EXEC "--report \"$OUTSIDE/report\" %s", arguments));
    return parse_json(succeeds("cat \"$OUTSIDE/report\""));
}

const char *session_commands(void)
{
    return succeeds("sbx session ps s | tail -n +2 | cut -c46-");
}

void await_command(const char *line)
{
    succeeds(fmt(UNTIL("sbx session ps s | cut -c46- | grep -qxF '%s'"), line));
}

void leave_sleeper(void)
{
    succeeds(EXEC "-c 'sleep 700 &'");
    await_command("sleep 700");
}

const char *holder_pid(void)
{
    return field(parse_json(succeeds("sbx session stats s --json")), "holder");
}

Test(session, a_server_that_one_command_starts_answers_the_next_and_nothing_is_left)
{
    bring_program("endpoint");
    open_session("");
    prints(EXEC "-c './endpoint listen 8000 sh -c \"touch /tmp/up; exec sleep 600\" &' | cat", "");
    succeeds(EXEC "-c '" UNTIL("[ -e /tmp/up ]") "./endpoint connect 8000'");
    denied_with("sbx -- ./endpoint connect 8000", "Connection refused");

    await_command("sleep 600");
    json_t *stats = parse_json(succeeds("sbx session stats s --json"));
    json_t *listed = json_object_get(parse_json(succeeds("sbx session ps s --json")), "processes");
    cr_assert_geq(json_array_size(listed), 1);
    cr_assert_eq(number(stats, "processes"), (double)json_array_size(listed));
    cr_assert_eq(number(stats, "commands"), 2);
    cr_assert_gt(number(stats, "memory_bytes"), 0);
    assert_contains(succeeds("sbx session stats s"), "state      running\n");

    leave_sleeper();
    succeeds(fmt("sbx session kill s %s", field(json_array_get(listed, 0), "pid")));
    denied_with(EXEC "-- ./endpoint connect 8000", "Connection refused");
    cr_assert_str_eq(session_commands(), "sleep 700\n");

    succeeds("mkfifo -m 666 alive; (exec 3<alive; touch \"$OUTSIDE/held\"; cat <&3;"
             " touch \"$OUTSIDE/ended\") >/dev/null 2>&1 &");
    succeeds(EXEC "-c 'exec 3>alive; sleep 800 &'" UNTIL("[ -e \"$OUTSIDE/held\" ]"));
    const char *server = holder_pid();
    prints("test ! -e \"$OUTSIDE/ended\" && sbx session close s && sbx session list &&"
           " ls \"$HOME/.local/state/sbx/sessions\"",
           "");
    succeeds(UNTIL("[ -e \"$OUTSIDE/ended\" ]"));
    succeeds(fmt(UNTIL("[ ! -e /proc/%s/exe ]"), server));
    refused(EXEC "-- true", "there is no session \"s\"");
}

Test(session, commands_share_files_sockets_and_processes_but_sessions_do_not)
{
    bring_program("endpoint");
    open_session("");
    succeeds("sbx session open other --idle 5m");
    const char *addresses[] = {"/tmp/socket", "@abstract"};
    for (size_t i = 0; i < COUNT(addresses); i++) {
        succeeds(fmt(EXEC "-c './endpoint listen %s sleep 600 & echo $! >/tmp/pid'", addresses[i]));
        succeeds(fmt(EXEC "-c '" UNTIL("./endpoint connect %s") "'", addresses[i]));
        denied_with(fmt("sbx session exec other -- ./endpoint connect %s", addresses[i]),
                    *addresses[i] == '/' ? NO_SUCH_FILE : "Connection refused");
    }
    succeeds(EXEC "-c 'kill $(cat /tmp/pid)'");
    denied_with("sbx session exec other -- cat /tmp/pid", NO_SUCH_FILE);
    prints("sbx session list | cut -d' ' -f1", "NAME\nother\ns\n");
}

Test(session, exec_has_the_streams_status_and_report_of_a_run)
{
    write_file("sub/input", "one\ntwo\n");
    open_session("-e KEPT=1 -e CHANGED=1");
    prints("echo in | " EXEC "-- cat /dev/stdin", "in\n");
    exits(EXEC "-c 'echo oops >/dev/stderr; exit 3'", 3, "oops");
    exits(EXEC "-- no-such-program", 127, "not found on the sandbox's PATH");
    exits(EXEC "-c 'kill -USR1 $$'", 138, "");
    prints("PASSED=3 " EXEC "-C sub -e CHANGED=2 -e PASSED -c 'echo $KEPT$CHANGED$PASSED; ls'",
           "123\ninput\n");
    prints("cd / && " EXEC "-c 'echo $CHANGED$PASSED; ls'", "1\nsub\n");
    prints(EXEC "--stdin sub/input --stdout out -- cat && cat out", "one\ntwo\n");
    prints("{ " EXEC "-c 'read -r line'; cat; } <sub/input", "two\n");
    prints("seq 100000 >many; " EXEC "-- cat <many | cmp - many", "");
    prints(EXEC "-- yes | head -1", "y\n");
    prints(EXEC "-- printf '%s|' '' $'\\377' a=b", "|\377|a=b|");

    json_t *report = parse_json(succeeds(EXEC "--capture --report - -c 'echo a; echo b >&2'"));
    json_t *of_run = report_of("--capture -- true");
    cr_assert_str_eq(field(report, "stdout"), "a\n");
    cr_assert_str_eq(field(report, "stderr"), "b\n");
    cr_assert_str_eq(field(report, "enforced"), field(of_run, "enforced"));
    cr_assert_eq(json_object_size(report), json_object_size(of_run));
}

Test(session, several_commands_run_at_once)
{
    open_session("");
    prints("for i in 1 2 3 4; do " EXEC "-e N=$i -c 'touch /tmp/$N" UNTIL(
               "[ $(ls /tmp | grep -c ^[1-4]$) = 4 ]") "echo $N' & done | sort",
           "1\n2\n3\n4\n");
}

Test(session, a_background_process_outlives_its_output_and_delays_nobody)
{
    open_session("");
    succeeds(EXEC "-c 'yes &' | cat >/dev/null; sbx session kill s");
    succeeds(EXEC "-c '(" UNTIL("[ -e go ]") "seq 50000 && seq 50000 >&2 && touch wrote) &' 2>&1"
                                             " | cat; touch go" UNTIL("[ -e wrote ]"));
}

Test(session, a_command_ends_with_its_client)
{
    const char *signals[] = {"KILL", "TERM"};
    open_session("");
    leave_sleeper();
    for (size_t i = 0; i < COUNT(signals); i++) {
        succeeds(fmt("rm -f ready; " EXEC "-c 'setsid sleep 600 & touch ready; wait' &" UNTIL_READY
                     "kill -%s $!" UNTIL("sbx session stats s | grep -q 'running  *0'"),
                     signals[i]));
        cr_assert_str_eq(session_commands(), "sleep 700\n");
    }
}

Test(session, kill_and_close_give_the_grace_and_then_insist)
{
    static const char *const cases[][3] = {
        {"1m", "trap \"sleep 0.1; echo told; exit 3\" TERM", "told\n3\n"},
        {"20ms", "trap : TERM", "137\n"},
    };
    const char *verbs[] = {"kill", "close"};
    for (size_t i = 0; i < COUNT(cases); i++) {
        open_session(fmt("--grace %s", cases[i][0]));
        for (size_t verb = 0; verb < COUNT(verbs); verb++)
            prints(fmt("rm -f ready; " EXEC
                       "-c '%s; touch ready; while :; do sleep 0.01; done' &" UNTIL_READY
                       "sbx session %s s; wait $! || echo $?",
                       cases[i][1], verbs[verb]),
                   cases[i][2]);
    }
}

Test(session, a_command_that_another_verb_ends_is_told_so)
{
    const char *verbs[] = {"kill s", "kill s $(cat pid)", "stop s"};
    open_session("");
    cr_assert_null(strstr(sh(EXEC "-c 'kill $$'").err, "from outside"));
    for (size_t i = 0; i < COUNT(verbs); i++)
        exits(fmt("rm -f ready; " EXEC
                  "-c 'echo $$ >pid; touch ready; exec sleep 600' &" UNTIL_READY
                  "sbx session %s; wait $!",
                  verbs[i]),
              143, "ended from outside");
}

Test(session, a_command_has_a_terminal_with_job_control_and_may_leave_a_process_on_it)
{
    struct console console;
    open_session("");
    console_open(&console, EXEC "-c 'sleep 700 &'; " EXEC "-e 'PS1=in> ' -- bash --norc -i");
    console_await(&console, "in> ");
    console_type(&console, "sh -c 'echo up$((1+1)) >/dev/tty; exec cat'\r");
    console_await(&console, "up2");
    console_type(&console, "\003");
    console_await(&console, "in> ");
    console_type(&console, "exit\r");
    cr_assert_eq(console_finish(&console), 130, "%s", console.screen);
    console_assert_restored(&console);
    await_command("sleep 700");
    cr_assert_str_eq(session_commands(), "sleep 700\n");
}

Test(session, an_untrusted_workspace_is_private_and_a_given_directory_stays)
{
    write_file("given/file", "");
    open_session("-p untrusted -w given");
    succeeds(EXEC "-c 'echo private >made; touch given/made; sleep 700 &'");
    prints(EXEC "-- cat made", "private\n");
    await_command("sleep 700");
    cr_assert_str_eq(session_commands(), "sleep 700\n");
    prints("sbx session close s && find . -type f | sort", "./given/file\n./given/made\n");
}

/* Opens "s" with an idle time of $IDLE seconds, far more than a first command needs to begin, and
 * returns that command's output. */
static const char *begin_before_idle(const char *options, const char *script)
{
    int idle = (int)(2 * slowdown());
    return succeeds(fmt("sbx session open s --idle %ds %s >&2\n" EXEC
                        "-e IDLE=%d -c 'echo began; %s'",
                        idle, options, idle, script));
}

Test(session, an_idle_one_closes_but_not_under_a_command)
{
    cr_assert_str_eq(begin_before_idle("", "sleep $IDLE.3; echo whole; sleep 600 &"),
                     "began\nwhole\n");
    succeeds(UNTIL("[ ! -e " SESSION_DIRECTORY " ]"));
    refused(EXEC "-- true", "there is no session");
}

Test(session, it_starts_again_after_its_server_dies_but_only_under_the_same_policy)
{
    write_file("own.ini", "[environment]\nenv = FROM=file\n");
    succeeds("SBX_OPEN_FILES=77 sbx session open s --idle 5m -p own.ini");
    succeeds(fmt("kill -KILL %s" UNTIL("sbx session list | grep -q stopped"), holder_pid()));
    /* A dying process lets go of its lock before its socket. */
    succeeds(UNTIL("sbx session ps s"));
    cr_assert_str_eq(session_commands(), "");
    succeeds("cp own.ini saved && echo 'env = MORE=1' >>own.ini");
    refused(EXEC "-- true", "its policy has changed");
    struct result again = sh("cp saved own.ini; cd /; for i in 1 2 3; do " EXEC
                             "-c 'echo $FROM $(ulimit -n)' & done; wait");
    cr_assert_str_eq(again.out, "file 77\nfile 77\nfile 77\n", "%s", again.err);
    assert_contains(again.err, "starts again");
    succeeds(fmt("kill -KILL %s; sbx session close s; test ! -e " SESSION_DIRECTORY, holder_pid()));
}

Test(session, a_bad_request_is_refused_by_name_and_changes_nothing)
{
    static const char *const cases[][2] = {
        {"", "needs one of open, exec"},
        {"opne s", "did you mean \"open\""},
        {"open", "needs a name"},
        {"open s", "already open"},
        {"open ../t", "cannot name a session"},
        {"open t -- true", "no command"},
        {"open t --idle soon", "--idle"},
        {"open t --idle 0", "--idle"},
        {"open t --report r", "does not take --report"},
        {"open t --memory lots", "--memory"},
        {"open t --read missing", "missing"},
        {"open t --cgroup /", "not a cgroup"},
        {"open t --backend none", "the none back end cannot hold a session"},
        {"exec s", "needs a name and then a command"},
        {"exec -- touch ran", "needs a name"},
        {"exec -c true s", "needs a name and then"},
        {"exec s --artifacts -- touch ran", "add --report"},
        {"exec t -- touch ran", "there is no session \"t\""},
        {"exec s -w /tmp -- touch ran", "does not take -w"},
        {"exec s --processes 5 -- touch ran", "does not take --processes"},
        {"exec s -p judge -- touch ran", "does not take --policy"},
        {"exec s --keep-fd 5 -- touch ran", "does not take --keep-fd"},
        {"exec s -t 2m -- touch ran", "more than the session's 1m"},
        {"exec s -t unlimited -- touch ran", "can only tighten"},
        {"exec s -t soon -- touch ran", "soon"},
        {"exec s -C missing -- touch ran", "cannot start in"},
        {"ps", "needs a name"},
        {"stats t", "there is no session"},
        {"list s", "does not take \"s\""},
        {"kill s 1", "no process 1"},
        {"kill s 99999", "no process 99999"},
        {"kill s all", "not a whole number"},
        {"close s --force", "unknown option --force"},
        {"close t", "there is no session"},
    };
    open_session("-t 1m");
    for (size_t i = 0; i < COUNT(cases); i++)
        refused(fmt("sbx session %s", cases[i][0]), cases[i][1]);
    assert_contains(succeeds("sbx session exec --help"), "-t, --timeout ");
    prints("ls; ls \"$HOME/.local/state/sbx/sessions\"", "s\n");
    cr_assert_str_eq(field(exec_report("-w /tmp -- true"), "verdict"), "error");
}

/* The loop stands for the session server, which appends each message. */
Test(session, each_note_is_passed_on_once_though_more_come_meanwhile)
{
    open_session("");
    succeeds("(for ((n = 0; n < 500000; n++)); do [ -e enough ] && break; echo; done;"
             " echo $n >count) >>" SESSION_DIRECTORY "/notes &\n"
             "pass() { " EXEC "-- true 2>&1; }\n"
             "(for i in 1 2 3 4 5; do pass >one$i & pass >two$i; wait; done); touch enough\n"
             "wait; pass >last");
    prints("cat one? two? last | wc -c", read_file("count"));
    prints("yes | head -c 2M >>" SESSION_DIRECTORY "/notes; " EXEC "-- true 2>/dev/null\n"
           "echo next >>" SESSION_DIRECTORY "/notes; " EXEC "-- true 2>&1; " EXEC "-- true 2>&1",
           "next\n");
}

Test(session, a_processs_arguments_stay_text)
{
    open_session("");
    succeeds(EXEC "-- bash -c $'(exec -a \"a\\e[2J\\npid=1\\377\" sleep 600) &'" UNTIL(
        "sbx session ps s | grep -q ' 600$'"));
    cr_assert_str_eq(session_commands(), "a\\x1b[2J\\x0apid=1\\xff 600\n");
    assert_contains(field(parse_json(succeeds("sbx session ps s --json")), "processes"),
                    "\\npid=1\xef\xbf\xbd\",\"600\"]");
}

Test(session, it_goes_on_with_the_same_overlays_after_apply_or_idleness)
{
    begin_before_idle("--overlay .", "echo 1 >a; echo 2 >b; sleep 600 &");
    refused("sbx session close s", "2 unapplied changes");
    prints("sbx session apply s a && ls && " EXEC "-- cat a b", "a\n1\n2\n");
    cr_assert_str_eq(session_commands(), "");
    succeeds(UNTIL("sbx session list | grep -q stopped"));
    assert_contains(succeeds("sbx session diff s"), "\n+2\n");
    prints("sbx session apply s && sbx session close s && cat a b", "1\n2\n");
}

Test(session, stop_keeps_the_overlays_and_the_next_command_sees_the_hosts_files_afresh)
{
    write_file("saved", "old\n");
    open_session("--overlay .");
    prints(EXEC "-c 'cat saved; echo own >made; sleep 600 &'", "old\n");
    succeeds("sed -i s/old/new/ saved && sbx session stop s && sbx session stop s");
    exits("sbx session ps s", 0, "has stopped");
    prints(EXEC "-- cat saved made && ls", "new\nown\nsaved\n");
}

Test(session, one_whose_policy_was_a_stream_does_not_start_again)
{
    succeeds("printf '[limits]\\ntimeout = 9\\n' | sbx session open s --idle 5m --overlay . -p "
             "/dev/stdin");
    succeeds(EXEC "-- true && sbx session apply s");
    refused("printf '[limits]\\ntimeout = 9\\n' | " EXEC "-- true", "came from a stream");
}

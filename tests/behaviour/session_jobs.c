/* A session's background jobs, kill --signal, and --json on the verbs that change its state. */
#include "behaviour/session.h"

SESSION_SUITE(session_jobs);

#define DETACH EXEC "--detach "
#define LOGGED(text) UNTIL("[[ $(sbx session logs s j1) == *" text "* ]]")

Test(session_jobs, a_job_has_a_log_and_a_status_that_outlast_a_stop)
{
    open_session("");
    prints("id=$(" DETACH "-c 'echo one; echo two >&2; cat; echo three; exit 7'); echo $id",
           "j1\n");
    exits("sbx session wait s j1", 7, "");
    succeeds("sbx session stop s");
    prints("sbx session logs s j1", "one\ntwo\nthree\n");
    json_t *ended = parse_json(sh("sbx session wait s j1 --json").out);
    cr_assert_str_eq(field(ended, "status"), "7");
    cr_assert_str_eq(field(ended, "report.verdict"), "exit");
    json_t *log = parse_json(succeeds("sbx session logs s j1 --json --offset 4"));
    cr_assert_str_eq(field(log, "output"), "two\nthree\n");
    cr_assert_str_eq(field(log, "next_offset"), "14");
    prints(DETACH "-q --json -- true; sbx session wait s j2", "{\"version\": 1, \"id\": \"j2\"}\n");
}

Test(session_jobs, a_job_holds_none_of_the_callers_descriptors)
{
    open_session("");
    prints(DETACH "-- sleep 700 2>&1 7>&1 | cat", "j1\n");
    assert_contains(succeeds("sbx session jobs s --json"), "\"running\"");
    succeeds("sbx session kill s j1");
    exits("sbx session wait s j1", 143, "");
    refused("sbx session kill s j1", "not running");
}

Test(session_jobs, follow_prints_output_as_it_comes_and_ends_with_the_job)
{
    open_session("");
    prints(DETACH "-c 'echo early; until [ -e /tmp/go ]; do sleep 0.01; done; echo late'\n"
                  "sbx session logs s j1 --follow | { read -r first; " EXEC
                  "-- touch /tmp/go </dev/null; echo $first; cat; }",
           "j1\nearly\nlate\n");
}

Test(session_jobs, a_log_keeps_the_end_of_long_output_and_says_what_it_dropped)
{
    open_session("");
    succeeds(DETACH "-- seq 1500000; sbx session wait s j1");
    exits("sbx session logs s j1 | cmp - <(seq 1500000 | tail -c 4M)", 0,
          "6694592 bytes of output were dropped");
    succeeds("test $(du -sk " SESSION_DIRECTORY "/jobs | cut -f1) -lt 4300");
}

Test(session_jobs, only_the_latest_ended_jobs_are_kept_and_no_id_is_used_twice)
{
    open_session("");
    succeeds(DETACH "-- sleep 700\n"
                    "for i in {1..68}; do sbx session wait s $(" DETACH "-- true); done");
    succeeds("sbx session logs s j1; sbx session logs s j69");
    refused("sbx session logs s j2", "no job \"j2\"");
    prints("ls " SESSION_DIRECTORY "/jobs | grep -c log", "66\n");
}

Test(session_jobs, limits_and_a_stop_end_a_job)
{
    open_session("");
    exits(DETACH "-t 50ms -- sleep 700; sbx session wait s j1", 124, "");
    exits(DETACH "-- sleep 700; sbx session stop s; sbx session wait s j2", 143, "");
    succeeds(DETACH "-- yes; sbx session close s; test ! -e " SESSION_DIRECTORY);
}

Test(session_jobs, a_signal_reaches_a_process_a_job_or_all_and_nothing_follows_it)
{
    open_session("");
    succeeds(DETACH "-c 'trap \"echo usr1\" USR1; trap \"echo hup\" HUP; trap \"echo term\" TERM\n"
                    "echo up; while :; do sleep 0.01; done'" LOGGED("up"));
    succeeds("pid=$(sbx session jobs s | awk 'NR == 2 { print $3 }')\n"
             "sbx session kill s $pid --signal sigusr1" LOGGED("usr1"));
    succeeds("sbx session kill s j1 --signal 1" LOGGED("hup"));
    succeeds("sbx session kill s --signal TERM" LOGGED("term"));
    exits("sbx session kill s j1 --signal KILL; sbx session wait s j1", 137, "");
}

Test(session_jobs, bad_input_is_refused_and_leaves_no_job)
{
    open_session("");
    refused(DETACH "--stdin missing -- true", "missing");
    refused(DETACH "--report - --capture -- true", "sbx session wait");
    refused("sbx session wait s j1", "no job");
    refused("sbx session logs s ../record", "no job");
    refused("sbx session logs s", "id");
    refused("sbx session logs s j1 --offset x", "--offset");
    refused("sbx session kill s --signal BOGUS", "not a signal");
    refused("sbx session kill s 1 --signal TERM", "no process 1");
    prints("sbx session jobs s --json", "{\"version\": 1, \"jobs\": []}\n");
}

Test(session_jobs, every_verb_takes_json)
{
    need_namespaces();
    cr_assert_str_eq(field(parse_json(succeeds("sbx session open s --idle 60 --json")), "state"),
                     "running");
    cr_assert_str_eq(field(parse_json(succeeds(EXEC "--json -- echo hi")), "stdout"), "hi\n");
    cr_assert_str_eq(field(parse_json(succeeds("sbx session kill s --json")), "pid"), "null");
    cr_assert_str_eq(field(parse_json(succeeds("sbx session stop s --json")), "state"), "stopped");
    cr_assert_str_eq(field(parse_json(succeeds("sbx session close s --json")), "state"), "closed");
    succeeds("for verb in $(sbx session --help | awk '/sbx session/ { sub(/.*sbx session /, \"\");"
             "print $1 }'); do sbx session $verb --help | grep -q -e --json; done");
}

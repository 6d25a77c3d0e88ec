/* What exec tells about one command of a session: its changes, artifacts, denials and audit. */
#include "behaviour/session.h"

SESSION_SUITE(session_observed);

static void changes_are(const char *script, const char *expected)
{
    prints(fmt(EXEC "--changes -c '%s' 2>&1 | sed 's/^sbx: //' | paste -sd,", script),
           fmt("%s\n", expected));
}

static void check_changes(const char *options)
{
    succeeds("rmdir .git 2>/dev/null || true; mkdir dir; echo 1 | tee kept gone dir/file >edited");
    open_session(options);
    changes_are("echo 2 >edited; echo 2 >new; rm gone", "modified edited,deleted gone,added new");
    changes_are("cat new edited >/dev/null", "");
    changes_are("echo 3 >edited; rm new; echo 3 >gone", "modified edited,added gone,deleted new");
    changes_are("rm -r dir; touch dir", "deleted dir/,deleted dir/file,added dir");
    changes_are("rm dir; echo 4 >kept", "deleted dir,modified kept");
}

Test(session_observed, changes_in_an_overlay_are_those_of_the_one_command)
{
    check_changes("--overlay .");
    prints("cat edited", "1\n");
}

Test(session_observed, changes_in_a_writable_project_are_those_of_the_one_command)
{
    check_changes("");
    prints("cat edited", "3\n");
}

Test(session_observed, each_command_has_artifacts_of_its_own_which_are_then_removed)
{
    open_session("");
    const char *first =
        field(exec_report("--artifacts -c 'echo 1 >$SBX_ARTIFACTS/a.txt'"), "artifacts");
    assert_contains(first, "a.txt");
    cr_assert_str_eq(field(exec_report("--artifacts -- true"), "artifacts"), "[]");
    succeeds("sbx session wait s $(" EXEC "--detach --artifacts -c 'echo 2 >$SBX_ARTIFACTS/b.txt')"
             " --json | grep -q '\"b.txt\"'");
    succeeds(UNTIL("[[ -z $(" EXEC "-- ls -A /dev/shm) ]]"));
    is_false(EXEC "-- printenv SBX_ARTIFACTS");
}

Test(session_observed, a_denial_is_explained_and_stays_a_denial)
{
    write_file("fixed", "kept\n");
    open_session("--protect fixed");
    json_t *report = exec_report("--explain-denials -c 'echo >fixed'");
    cr_assert_str_eq(field(report, "verdict"), "exit");
    assert_contains(field(report, "blocked"), "/fixed");
    cr_assert_str_eq(field(exec_report("--explain-denials -c 'echo >other'"), "blocked"), "[]");
    denied(EXEC "--explain-denials -- unshare --user true");
    prints("cat fixed", "kept\n");
}

Test(session_observed, a_process_that_an_observed_command_leaves_goes_on_working)
{
    open_session("");
    succeeds(EXEC "--explain-denials -c '(until [ -e /tmp/go ]; do sleep 0.01; done\n"
                  "cat /etc/passwd >copy && mv copy done) &'; " EXEC
                  "-- touch /tmp/go" UNTIL("test -s done"));
}

Test(session_observed, the_command_cannot_alter_its_audit_in_a_writable_directory)
{
    open_session("");
    json_t *report =
        exec_report("--audit log -c 'cat /dev/null; echo >written; printf fo%sed rg >>log'");
    const char *log = read_file("log");
    cr_assert_gt(number(report, "audit.records"), 2);
    assert_contains(log, "/cat\"");
    assert_contains(log, "/written\"");
    assert_lacks(log, "forged");
    exits(EXEC "--audit log -c 'sleep 700 &'", 0, "can change the audit's file");
}

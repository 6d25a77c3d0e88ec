/* What sbx tells a user where a back end leaves a gap, checked against what a run can do. */
#include "support/sandbox.h"

#include "base/arena.h"

#define LANDLOCK "-q -p ci --backend landlock"

static void enter(void)
{
    harness_enter();
    need_landlock();
}

TestSuite(landlock, .init = enter, .fini = harness_leave);

Test(landlock, explain_gives_a_path_the_access_that_a_run_has)
{
    succeeds("mkdir .git d; touch .git/config .env d/f $OUTSIDE/f");
    const char *cases[][4] = {
        {LANDLOCK, ".git/config", "writable", "protect is waived"},
        {LANDLOCK " --hide .env --waive hide", ".env", "writable", "hide is waived"},
        {LANDLOCK " --read d --waive read", "d/f", "writable", "read is waived"},
        {LANDLOCK " --tmpfs d --waive tmpfs", "d/f", "writable", "tmpfs is waived"},
        {LANDLOCK " --overlay $OUTSIDE --waive overlay", "$OUTSIDE/f", "read-only", "is waived"},
        {LANDLOCK " --mount d:$OUTSIDE:rw --waive mount", "$OUTSIDE/f", "hidden", "closed"},
        {LANDLOCK " --root system", "$OUTSIDE/f", "hidden", "closed"},
        {LANDLOCK " --hide $OUTSIDE", "$OUTSIDE/f", "hidden", "--hide"},
        {LANDLOCK, "$OUTSIDE/f", "read-only", "root = host"},
        {"--backend none --hide $OUTSIDE", "$OUTSIDE/f", "writable", "isolates nothing"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        const char *options = cases[i][0];
        const char *path = cases[i][1];
        const char *text = succeeds(fmt("sbx explain %s %s", options, path));
        assert_contains(text, fmt(": %s (", cases[i][2]));
        assert_contains(text, cases[i][3]);
        assert_contains(succeeds(fmt("sbx explain --format json %s %s", options, path)),
                        fmt("\"access\": \"%s\"", cases[i][2]));
        prints(fmt("sbx %s -- sh -c 'if true >>$0; then echo writable; elif true <$0; then"
                   " echo read-only; else echo hidden; fi' %s",
                   options, path),
               fmt("%s\n", cases[i][2]));
    }
}

Test(landlock, explain_says_what_is_not_enforced_without_a_waiver)
{
    assert_contains(succeeds("touch .env; sbx explain " LANDLOCK " --hide .env .env"),
                    "hide is not enforced");
    assert_contains(succeeds("sbx explain " LANDLOCK " | grep ^home"), "read-only instead");
}

Test(landlock, explain_names_a_protected_link_that_can_be_replaced)
{
    succeeds("touch $OUTSIDE/f; ln -s $OUTSIDE/f link");
    const char *script = "sbx explain -p ci --protect link --waive protect link --backend";
    assert_contains(succeeds(fmt("%s landlock", script)), "can be replaced");
    assert_contains(succeeds(fmt("%s bwrap", script)), "can be replaced");
    assert_lacks(succeeds(fmt("%s native", script)), "can be replaced");
}

Test(landlock, no_line_is_offered_for_a_pseudo_terminal)
{
    const char *text = sh("sbx " LANDLOCK " --explain-denials -c 'true <>/dev/ptmx'").err;
    assert_contains(text, "ptmx (1 time), which no line allows");
    assert_lacks(text, "device =");
}

Test(landlock, java_is_told_of_the_temporary_directory)
{
    write_file("java", "#!/bin/sh\ntest \"$1\" = \"-Djava.io.tmpdir=$TMPDIR\"\n");
    succeeds("chmod +x java; sbx " LANDLOCK " -p java -- ./java");
    is_false("sbx " LANDLOCK " -- ./java");
}

Test(landlock, the_report_names_the_process_limit_that_ended_a_run)
{
    json_t *report = report_of(LANDLOCK " --accounting watchdog --processes 2"
                                        " -c 'sleep 60 & sleep 60 & sleep 60 & wait'");
    cr_assert_str_eq(field(report, "verdict"), "signal");
    assert_contains(field(report, "message"), "processes limit of 2 exceeded");
}

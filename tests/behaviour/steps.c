/* [step NAME] and --step. */
#include "support/sandbox.h"

#include "base/arena.h"

SUITE(steps);

#define WIDE_INSTALL                                                                               \
    "[environment]\nenv = WHO=base\n"                                                              \
    "[step install]\nwrite = ../outside\nenv = WHO=install\n"                                      \
    "[step test]\nenv = WHO=test\n"

Test(steps, a_step_lies_above_its_file_and_below_inner_files_and_flags)
{
    need_namespaces();
    write_file("sbx.ini", "[step a]\nenv = X=step\nenv = Y=step\nenv = Z=step\n"
                          "[environment]\nenv = W=file\nenv = X=file\n");
    write_file("inner/sbx.ini", "[environment]\nenv = Y=inner\n");
    prints("mkdir .git; cd inner; sbx --step a -e Z=flag -c 'echo $W $X $Y $Z'",
           "file step inner flag\n");
    prints("sbx -c 'echo $W $X $Y $Z'", "file file\n");
}

Test(steps, every_file_adds_its_section_and_a_step_may_extend)
{
    need_namespaces();
    write_file("common.ini", "[step a]\nenv = X=common\nenv = Y=common\n");
    write_file("more.ini", "[environment]\nenv = Z=more\n");
    write_file("sbx.ini",
               "[sandbox]\nextends = common.ini\n[step a]\nextends = more.ini\nenv = Y=own\n");
    prints("sbx --step a -c 'echo $X $Y $Z'", "common own more\n");
    prints("sbx -p sbx.ini --step a -c 'echo $X $Y $Z'", "common own more\n");
}

Test(steps, only_the_selected_step_needs_trust)
{
    need_namespaces();
    write_file("sbx.ini", WIDE_INSTALL);
    prints("sbx -- printenv WHO; sbx --step test -- printenv WHO", "base\ntest\n");
    refused("sbx --step install -- true", "sbx.ini:4: write = ../outside");
    assert_contains(succeeds("sbx trust"), "sbx.ini:4: write = ../outside (step install)");
    succeeds("sbx --step INSTALL -- touch ../outside/made; test -e ../outside/made");
    denied("sbx --step test -- touch ../outside/other");
    refused("echo 'timeout = 1m' >>sbx.ini; sbx --step install -- true", "has changed");
}

Test(steps, a_step_that_could_not_be_judged_is_not_trusted)
{
    write_file("sbx.ini", "[step a]\nnetwork = host\nhide = ${PLACE}/secret\n");
    exits("sbx trust", 0, "step a is not trusted");
    refused("PLACE=/usr sbx explain --step a", "network = host");
    succeeds("export PLACE=/usr; sbx trust; sbx explain --step a");
}

Test(steps, trust_in_an_outer_file_holds_for_an_inner_files_step)
{
    write_file("sbx.ini", "[network]\nnetwork = host\n");
    write_file("inner/sbx.ini", "[step a]\ntimeout = 3m\n");
    assert_contains(succeeds("mkdir .git; sbx trust; cd inner; sbx explain --step a --format ini"),
                    "timeout = 3m");
}

Test(steps, an_unknown_step_is_an_error_that_lists_the_known_ones)
{
    refused("sbx --step test -- true", "no policy file was read");
    refused("touch sbx.ini; sbx --step test -- true", "the policy has no steps");
    write_file("sbx.ini", WIDE_INSTALL);
    refused("sbx --step tset -- true", "(did you mean \"test\"?); the steps are install, test");
}

Test(steps, a_bad_section_is_refused_with_its_line)
{
    const char *cases[][2] = {
        {"[step]\n", "sbx.ini:1: a step needs a name"},
        {"[step a b]\n", "sbx.ini:1: a step needs a name"},
        {"[steps a]\n", "step NAME"},
        {"[step a]\ntimeot = 1\n", "sbx.ini:2: unknown key"},
        {"[step a]\ntimeout = 1\n[step b]\ntimeout = 1\n[step A]\ntimeout = 2\n",
         "set twice, on line 2 and line 6"},
        {"[step a]\n[network]\ntimeout = 1\n", "timeout belongs in [limits]"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        write_file("sbx.ini", cases[i][0]);
        refused("sbx explain", cases[i][1]);
    }
    refused("seq -f '[step s%g]' 101 >sbx.ini; sbx explain", "more than 100 steps");
}

Test(steps, case_spacing_and_line_endings_change_nothing)
{
    write_file("sbx.ini", "\xef\xbb\xbf[ STEP \t Unit-Test ] # all\r\n\r\nTimeout=3m\r\n");
    assert_contains(succeeds("sbx explain --step unit_test --format ini"), "timeout = 3m");
}

Test(steps, check_looks_at_every_step_unless_one_is_named)
{
    write_file("sbx.ini", "[step a]\nnetwork = host\n[step b]\ntimeout = soon\n");
    refused("sbx check", "step b: sbx.ini:4: timeout");
    exits("sbx check --step a", 0, "network = host");
    refused("sbx check --step c sbx.ini", "the steps are a, b");
}

Test(steps, init_writes_an_install_step_that_needs_trust_and_a_test_step_that_does_not)
{
    const char *files[] = {"go.mod", "pom.xml", "package.json", "setup.py", "Cargo.toml"};
    for (size_t i = 0; i < COUNT(files); i++) {
        succeeds(
            fmt("rm -f ./*; touch %s; sbx init; sbx check -q; sbx explain --step test", files[i]));
        refused("sbx explain --step install", "allow_host = ");
    }
}

Test(steps, a_batch_and_each_of_its_jobs_may_select_a_step)
{
    need_namespaces();
    need_program("jq");
    write_file("sbx.ini", WIDE_INSTALL);
    write_file("../jobs", "{\"command\": \"printenv WHO\", \"step\": \"install\"}\n"
                          "{\"command\": \"printenv WHO; touch ../outside/made\"}\n"
                          "{\"command\": \"true\", \"step\": \"other\"}\n");
    const char *batch = "{ sbx batch --keep-order --step test ../jobs || true; } >../reports\n"
                        "jq -j '.verdict, \" \", .stdout // \"\\n\"' ../reports";
    prints(batch, "error \nexit test\nerror \n");
    assert_contains(read_file("../reports"), "is not trusted");
    assert_contains(read_file("../reports"), "the steps are install, test");
    succeeds("sbx trust");
    prints(batch, "ok install\nexit test\nerror \n");
}

Test(steps, a_session_keeps_its_step_across_a_restart)
{
    need_namespaces();
    write_file("sbx.ini", WIDE_INSTALL);
    refused("sbx session open one --step install", "is not trusted");
    prints("sbx session open one --step test; trap 'sbx session close one' EXIT\n"
           "sbx session exec one -- printenv WHO; sbx session stop one\n"
           "sbx session exec one -- printenv WHO",
           "test\ntest\n");
    refused("sbx session exec one --step test -- true", "does not take --step");
}

Test(steps, a_trust_record_from_before_steps_existed_stays_valid)
{
    write_file("sbx.ini", "[network]\nnetwork = host\n");
    refused("sbx explain", "is not trusted");
    succeeds(
        "sum() { sha256sum | cut -c 1-$1; }; file=$PWD/sbx.ini; records=~/.local/state/sbx/trust\n"
        "digest=$(printf '%s\\0%s\\0' $file $(sum 64 <$file) | sum 64); mkdir -p $records\n"
        "printf '{\"version\": 1, \"path\": \"%s\", \"digest\": \"%s\"}' $file $digest "
        ">$records/$(printf %s $file | sum 32).json; sbx explain");
}

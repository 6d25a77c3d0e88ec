/* The preset ci on GitHub's and GitLab's runners, --github-output and --annotate. */
#include "support/sandbox.h"

#include "base/arena.h"

#include <stdlib.h>

#define RUNNER "$HOME/actions-runner"
/* Enters the checkout of a self-hosted runner, with a step's variables. */
#define GITHUB                                                                                     \
    "export RUNNER_TEMP=" RUNNER "/_work/_temp GITHUB_WORKSPACE=" RUNNER "/_work/r/r\n"            \
    "for name in OUTPUT ENV PATH STEP_SUMMARY; do\n"                                               \
    "    export GITHUB_$name=$RUNNER_TEMP/_runner_file_commands/$name\n"                           \
    "done; cd $GITHUB_WORKSPACE\n"
#define REAL(name) RUNNER "/_work/_temp/_runner_file_commands/" name

static void enter(void)
{
    sandbox_enter();
    succeeds("mkdir -p " RUNNER "/_work/{r/r,_temp/_runner_file_commands}; cd " RUNNER "\n"
             "touch _work/_temp/_runner_file_commands/{OUTPUT,ENV,PATH,STEP_SUMMARY}\n"
             "echo secret | tee .runner .credentials{,_rsaparams,_migrated} _work/_temp/key");
}

TestSuite(ci_runner, .init = enter, .fini = harness_leave);

static void is_hidden(const char *setup, const char *path)
{
    prints(fmt("%s sbx -- cat %s", setup, path), "secret\n");
    struct result result = sh(fmt("%s sbx -p ci -- cat %s", setup, path));
    cr_assert(result.status == 1 && !*result.out, "%s: %s%s", path, result.out, result.err);
    assert_contains(result.err, "cat: ");
}

Test(ci_runner, githubs_credentials_and_temporary_files_are_hidden)
{
    is_hidden(GITHUB, RUNNER "/.credentials");
    is_hidden(GITHUB, RUNNER "/.credentials_migrated");
    is_hidden(GITHUB, "$RUNNER_TEMP/key");
    is_hidden("cd " RUNNER "/_work/r/r;", "../../_temp/key");
    is_hidden("", RUNNER "/.credentials_rsaparams");
}

Test(ci_runner, gitlabs_file_variables_are_hidden)
{
    write_file("../project.tmp/KEY", "secret\n");
    is_hidden("export CI_PROJECT_DIR=$PWD;", "$PWD.tmp/KEY");
}

Test(ci_runner, a_steps_script_runs_and_its_files_are_private)
{
    need_landlock();
    write_file("../home/actions-runner/_work/_temp/0a1b",
               "cat ../../_temp/key 2>/dev/null || echo hidden\n"
               "printf 'a=1\\nb=2\\nA=3\\n' >>$GITHUB_OUTPUT\n"
               "echo LD_PRELOAD=x >>$GITHUB_ENV; echo /x >>$GITHUB_PATH\n");
    const char *options[] = {"", "--backend landlock", "--readonly"};
    for (size_t i = 0; i < COUNT(options); i++) {
        const char *out = succeeds(
            fmt(GITHUB ": >$GITHUB_OUTPUT\n"
                       "sbx -p ci %s --github-output a -- bash -eo pipefail $RUNNER_TEMP/0a1b 2>&1",
                options[i]));
        assert_contains(out, "hidden\n");
        assert_contains(out, "$GITHUB_OUTPUT was discarded: b; forward");
        assert_contains(out, "$GITHUB_ENV was discarded: LD_PRELOAD;");
        assert_contains(out, "$GITHUB_PATH was discarded;");
        prints(GITHUB "cat $GITHUB_OUTPUT $GITHUB_ENV $GITHUB_PATH; ls $RUNNER_TEMP | sort",
               "a=3\n0a1b\n_runner_file_commands\nkey\n");
    }
}

Test(ci_runner, a_forwarded_value_cannot_add_another_output)
{
    write_file("../outside/text", "\xef\xbb\xbf\r\na<<END\r\none\r\nb=two\r\nEND\r\n");
    prints(GITHUB "sbx -p ci --github-output a -c \"cat $OUTSIDE/text >>\\$GITHUB_OUTPUT\"\n"
                  "sed 's/sbx-[0-9a-f-]*$/RANDOM/' $GITHUB_OUTPUT",
           "a<<RANDOM\none\nb=two\nRANDOM\n");
}

Test(ci_runner, a_bad_output_file_forwards_nothing_and_fails_the_run)
{
    const char *cases[][2] = {
        {"printf \"a=1\\nwords\\n\" >", "line 2 is neither"},
        {"printf \"a<<END\\n1\\n\" >", "no closing delimiter"},
        {"head -c 2000000 /dev/zero >", "larger than 1 MiB"},
        {"ln -sf ../key ", "no longer a readable regular file"},
        {"rm $GITHUB_OUTPUT; mkfifo ", "no longer a readable regular file"},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        refused(fmt(GITHUB "sbx -p ci --github-output a -c '%s$GITHUB_OUTPUT'", cases[i][0]),
                cases[i][1]);
    holds(REAL("OUTPUT"), "");
    refused(GITHUB "sbx -p ci --github-output a,b -- true", "is not a name");
    refused("sbx -p ci --github-output a -- true", "$GITHUB_OUTPUT is not set");
    refused("sbx --annotate gitlab -- true", "write --annotate github");
    refused("sbx batch --annotate github", "batch does not take --annotate");
}

Test(ci_runner, a_policy_that_grants_the_real_file_still_gets_it)
{
    succeeds(GITHUB "sbx -p ci -e GITHUB_ENV -w $GITHUB_ENV -c 'echo a=b >>$GITHUB_ENV'");
    holds(REAL("ENV"), "a=b\n");
}

Test(ci_runner, the_commands_own_workflow_commands_lie_between_stop_and_resume)
{
    prints(GITHUB "sbx --annotate github -c 'echo ::error::a >&2; printf ::error::b' >$T/log\n"
                  "token=$(sed -n '1s/^::stop-commands:://p' $T/log); sed s/$token/TOKEN/ $T/log",
           "::stop-commands::TOKEN\n::error::a\n::error::b\n::TOKEN::\n");
}

Test(ci_runner, a_refused_name_stays_text_in_the_annotation_and_the_summary)
{
    cr_assert_eq(setenv("NAME", "a\n::error::%0A|<b>", 1), 0);
    const char *out = succeeds(GITHUB "sbx -p ci --annotate github -- sh -c "
                                      "'touch \"$0\" 2>/dev/null; true' \"$OUTSIDE/$NAME\"");
    assert_contains(out, "\n::warning title=sbx refused::write /");
    assert_contains(out, "/outside/a\\x0a::error::%250A|<b> (1 time");
    assert_lacks(out, "\n::error");
    assert_contains(succeeds("cat " REAL("STEP_SUMMARY")),
                    "/outside/a\\\\x0a::error::%0A\\|&lt;b&gt; (1 time");
}

Test(ci_runner, fail_on_denial_passes_a_steps_script_and_annotates_a_read_of_the_credentials)
{
    const char *step = GITHUB "sbx -p ci --annotate github --fail-on-denial --github-output a -- "
                              "bash $RUNNER_TEMP/0a1b";
    write_file("../home/actions-runner/_work/_temp/0a1b", "echo a=1 >>$GITHUB_OUTPUT\n");
    assert_lacks(succeeds(step), "title=sbx");
    write_file("../home/actions-runner/_work/_temp/0a1b", "cat ../../../.credentials; true\n");
    struct result result = sh(step);
    cr_assert_eq(result.status, 123, "%s", result.out);
    assert_contains(result.out, "\n::error title=sbx denied::");
    assert_contains(result.out, "\n::error title=sbx refused::read ");
    assert_contains(result.out, ".credentials (1 time, by ");
}

Test(ci_runner, limits_waivers_and_errors_are_annotated)
{
    need_landlock();
    const char *out = sh(GITHUB "sbx -p ci --backend landlock --annotate github -t 0.05 -- "
                                "sleep 100")
                          .out;
    assert_contains(out, "\n::error title=sbx limit::");
    assert_contains(out, "\n::notice title=sbx waived::private_tmp is waived");
    assert_contains(succeeds("cat " REAL("STEP_SUMMARY")), "### sbx: timeout\n");
    assert_contains(sh("sbx --annotate github --step x -- true").out,
                    "\n::error title=sbx error::unknown step");
}

Test(ci_runner, the_library_path_reaches_the_command_and_the_installer)
{
    write_file("../outside/tool/bin/python3",
               "#!/bin/sh\nmkdir packages; echo \"$LD_LIBRARY_PATH\" >packages/seen\n");
    const char *out = succeeds(
        "mkdir $OUTSIDE/tool/lib lib; chmod +x $OUTSIDE/tool/bin/python3\n"
        "export PATH=$OUTSIDE/tool/bin:$PATH LD_LIBRARY_PATH=$OUTSIDE/tool/lib:$PWD/lib\n"
        "export PIP_CONFIG_FILE=/dev/null PIP_INDEX_URL=file:///none\n"
        "sbx -p ci --pip a -c 'echo $LD_LIBRARY_PATH; cat $PYTHONPATH/seen' | sed \"s,$T,,g\"");
    cr_assert_str_eq(out, "/outside/tool/lib:/project/lib\n/outside/tool/lib\n");
}

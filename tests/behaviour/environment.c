/* Which of the caller's variables a command gets. */
#include "support/sandbox.h"

#include "base/arena.h"

SANDBOX_SUITE(environment);

Test(environment, safe_keeps_the_harmless_variables_only)
{
    const char *safe =
        "USER LOGNAME SHELL LC_PAPER TERM TZ COLORTERM NO_COLOR JAVA_HOME RUSTUP_HOME"
        " CARGO_HOME GOROOT GOPATH VIRTUAL_ENV PYENV_ROOT PYENV_VERSION";
    prints(fmt("for n in %s API_TOKEN GOOGLE_KEY SSH_AUTH_SOCK; do export $n=POSIX; done;"
               " sbx -- env | sed -n 's/=POSIX$//p' | sort",
               safe),
           succeeds(fmt("printf '%%s\\n' %s | sort", safe)));
    prints("sbx -- printenv PATH HOME SBX", succeeds("printenv PATH HOME; echo 1"));
}

Test(environment, a_locale_is_supplied_only_when_there_is_none)
{
    prints("env -u LANG sbx -- printenv LANG", "C.UTF-8\n");
    prints("LANG=POSIX sbx -- printenv LANG", "POSIX\n");
}

Test(environment, none_adds_nothing)
{
    prints("sbx --env-inherit none -- /usr/bin/env", "");
    prints("sbx --env-inherit none -e A=b -- env", "A=b\n");
}

Test(environment, all_still_drops_hooks_unless_kept_by_name)
{
    const char *hooks[] = {"LD_LIBRARY_PATH", "BASH_ENV", "NODE_OPTIONS", "PYTHONSTARTUP"};
    prints("TOKEN=x sbx --env-inherit all -- printenv TOKEN", "x\n");
    is_false("LD_PRELOAD= sbx --env-inherit all -- printenv LD_PRELOAD");
    for (size_t i = 0; i < COUNT(hooks); i++) {
        const char *start = fmt("N=%s; env $N=x sbx --env-inherit all", hooks[i]);
        is_false(fmt("%s -- printenv $N", start));
        is_false(fmt("%s --env-keep '*' -- printenv $N", start));
        prints(fmt("%s --env-keep $N -- printenv $N", start), "x\n");
    }
}

Test(environment, keep_and_drop_take_names_and_patterns)
{
    prints("APP_A=1 APP_KEY=2 APPLE=3 sbx --env-keep 'APP_*' --env-drop '*_KEY' -- env | grep ^APP",
           "APP_A=1\n");
    is_false("sbx --env-drop TERM -- printenv TERM");
    is_false("TOKEN=x sbx --env-inherit all --env-drop TOKEN -- printenv TOKEN");
}

Test(environment, env_sets_or_passes_one_variable)
{
    prints("MINE=x sbx -e MINE -e 'A=b=c, d' -e EMPTY= -e TERM=dumb -- printenv MINE A EMPTY TERM",
           "x\nb=c, d\n\ndumb\n");
    prints("sbx -e A=1 -e A=2 -- env | grep ^A=", "A=2\n");
    is_false("sbx -e UNSET -- printenv UNSET");
    runs_nothing("--env =x", "--env", "");
}

Test(environment, an_assignment_in_a_file_runs_to_the_end_of_its_line)
{
    write_file("p.ini", "[environment]\nenv = FLAGS=-O2, -g  -Wl,-z\nenv = B=2\n");
    prints("sbx -p p.ini -- printenv FLAGS B", "-O2, -g  -Wl,-z\n2\n");
}

Test(environment, sbxs_own_variables_stay_outside)
{
    const char *seen = succeeds("SBX_TIMEOUT=60 SBX_POLICY=default sbx --env-inherit all -- env");
    assert_lacks(seen, "SBX_TIMEOUT");
    assert_lacks(seen, "SBX_POLICY");
}

Test(environment, no_process_inside_shows_the_callers_variables)
{
    const char *look = "-c 'cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; true' | tr '\\0' ' '";
    assert_lacks(succeeds(fmt("TOKEN=hunter2 sbx %s", look)), "hunter2");
    assert_contains(succeeds(fmt("TOKEN=hunter2 sbx -e TOKEN %s", look)), "hunter2");
}

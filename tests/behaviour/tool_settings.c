/* npm and make keep their settings inside the sandbox, and get no secrets with them. */
#include "base/arena.h"
#include "support/sandbox.h"

SANDBOX_SUITE(tool_settings);

Test(tool_settings, no_part_of_a_password_in_npmrc_is_passed)
{
    write_file("../home/.npmrc", "registry=https://user:sec\\;ret@h.test/\n"
                                 "@a:registry=https://user:sec\\#ret@a.test/ ; me@a.test\n"
                                 "@b:registry=https://user:sec;ret@b.test/\n"
                                 "@c:registry=\"https://user:sec\\\"ret@c.test/\"\n"
                                 "message=\"a;b\"\n");
    prints("sbx -c 'cat $NPM_CONFIG_USERCONFIG'",
           "registry=https://h.test/\n@a:registry=https://a.test/\n"
           "@c:registry=https://c.test/\nmessage=a\\;b\n");
}

Test(tool_settings, a_refused_npm_config_set_names_the_cause)
{
    need_program("npm");
    write_file("../home/.npmrc", "fund=true\n");
    assert_contains(succeeds("(! sbx -- npm config set fund false 2>&1)"), "sbx-hides-your-npmrc");
    prints("sbx -w ~/.npmrc -- npm config set fund false && cat ~/.npmrc", "fund=false\n");
}

Test(tool_settings, a_dry_run_of_make_builds_nothing)
{
    need_program("make");
    write_file("Makefile", "all:\n\t+sbx -- make built\nbuilt:\n\ttouch built\n");
    succeeds("unset MAKEFLAGS; make -n -j2 && test ! -e built && make -j2 && test -e built");
}

Test(tool_settings, only_the_single_letter_flags_of_make_are_passed)
{
    prints("export MAKEFLAGS='kn -j2 --jobserver-auth=3,4 -- TOKEN=a -s'\n"
           "sbx -- printenv MAKEFLAGS; sbx --env-drop MAKEFLAGS -c 'echo ${MAKEFLAGS-unset}'",
           "kn\nunset\n");
}

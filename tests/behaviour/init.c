/* sbx init. */
#include "support/sandbox.h"

#include "base/arena.h"

SUITE(init);

Test(init, it_picks_presets_from_the_files_that_it_sees)
{
    const char *cases[][2] = {
        {"CMakeLists.txt", "c"},
        {"go.mod", "go"},
        {"pom.xml", "java"},
        {"package.json", "node"},
        {"setup.py", "python"},
        {"Cargo.toml pyproject.toml setup.cfg Makefile", "c, python, rust"},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        prints(fmt("rm -f ./*; touch %s; sbx init -q && grep ^extends sbx.ini", cases[i][0]),
               fmt("extends = %s\n", cases[i][1]));
}

Test(init, with_nothing_to_go_by_it_writes_the_default)
{
    prints("sbx init", "wrote sbx.ini\n");
    prints("sbx check && grep -v '^[#[]' sbx.ini | xargs", "\n");
}

Test(init, named_presets_replace_the_guess)
{
    prints("touch go.mod; sbx init Rust c rust", "wrote sbx.ini, which extends rust, c\n");
}

Test(init, what_it_wrote_runs_in_a_fresh_clone_with_no_trust_step)
{
    need_namespaces();
    succeeds("mkdir .git; sbx init c python node rust go java; cp -r . ../clone");
    prints("cd ../clone; HOME=$OUTSIDE sbx -- echo ran 2>&1; sbx trust --list", "ran\n");
}

Test(init, its_suggestions_are_valid_and_only_the_last_needs_trust)
{
    succeeds("sbx init; sed -i -E 's/^# ([a-z_]+ +=)/\\1/' sbx.ini; sbx check");
    refused("sbx explain", "allow_host");
    assert_contains(succeeds("sed -i '$d' sbx.ini; sbx explain --format ini"), "timeout = 10m");
}

Test(init, it_never_overwrites_or_writes_through_a_link)
{
    write_file("sbx.ini", "mine\n");
    refused("sbx init", "exists already");
    holds("sbx.ini", "mine\n");
    refused("ln -sf ../outside/made sbx.ini; sbx init", "exists already");
    prints("ls ../outside", "");
}

Test(init, a_preset_that_is_unknown_or_needs_trust_writes_nothing)
{
    refused("sbx init pyton", "did you mean \"python\"");
    refused("sbx init ./other.ini", "unknown preset");
    refused("sbx init c agent", "`-p agent`");
    refused("sbx init ci", "`-p ci`");
    prints("ls -A", "");
}

/* Wildcards in hide and protect. */
#include "support/sandbox.h"

SUITE(patterns);

/* The first letter of each path's access: hidden, read-only or writable. */
static void gives(const char *options, const char *paths, const char *letters)
{
    prints(fmt("sbx explain %s %s | cut -d ' ' -f 2 | cut -c 1 | tr -d '\\n'", options, paths),
           letters);
}

Test(patterns, each_wildcard_matches_what_the_manual_says)
{
    const char *paths = ".env a/.env a/b/.env a/.env2 x.key a/y.key a/yy.key";
    succeeds(fmt("mkdir -p a/b; touch %s", paths));
    gives("--hide '**/.env'", paths, "hhhwwww");
    gives("--hide '*/.env'", paths, "whwwwww");
    gives("--hide '*.key'", paths, "wwwwhww");
    gives("--hide 'a/?.key'", paths, "wwwwwhw");
    gives("--hide 'a/**/.env*'", paths, "whhhwww");
    gives("--hide 'a/**'", paths, "whhhwhh");
    gives("--hide '**/**/b/**/*'", paths, "wwhwwww");
    gives("--protect '**/*.key' --hide '**/y.*'", paths, "wwwwrhr");
    gives("--hide '**/none'", paths, "wwwwwww");
}

Test(patterns, brackets_and_quoted_wildcards_are_plain_text)
{
    succeeds("touch '[id].js' i.js 'a*' ab");
    write_file("sbx.ini", "[filesystem]\nhide = [id].*, \"a*\"\n");
    gives("", "'[id].js' i.js 'a*' ab", "hwhw");
}

Test(patterns, wildcards_in_the_projects_own_path_are_plain_text)
{
    succeeds("mkdir 'p[1]*' 'p[1]x'; touch 'p[1]*/.env' 'p[1]x/.env'");
    write_file("p[1]*/sbx.ini", "[filesystem]\nhide = **/.env\n");
    const char *options[] = {"", "--discover no -p agent"};
    for (size_t i = 0; i < 2; i++)
        prints(fmt("cd 'p[1]*'; sbx explain %s .env '../p[1]x/.env' | cut -d ' ' -f 2", options[i]),
               "hidden\nread-only\n");
}

Test(patterns, a_match_is_unreadable_and_never_reads_as_empty)
{
    need_namespaces();
    write_file("a/b/.env", "secret\n");
    write_file("sbx.ini", "[filesystem]\nhide = **/.env\n");
    prints("sbx --discover no -- cat a/b/.env", "secret\n");
    denied("sbx -- cat a/b/.env");
    denied("sbx -- mv a/b a/moved");
    succeeds("sbx -- touch a/b/other");
    holds("a/b/.env", "secret\n");
}

Test(patterns, a_protected_match_is_readable_but_stays_as_it_is)
{
    need_namespaces();
    write_file("a/Cargo.lock", "pinned\n");
    prints("sbx --protect '**/*.lock' -- cat a/Cargo.lock", "pinned\n");
    denied("sbx --protect '**/*.lock' -- rm a/Cargo.lock");
    succeeds("sbx -- rm a/Cargo.lock");
}

Test(patterns, a_match_ranks_as_its_own_path)
{
    succeeds("mkdir a; touch a/x.key a/y.key");
    write_file("sbx.ini", "[filesystem]\nhide = **/*.key\nwrite = a\n");
    gives("-r a/x.key", "a/x.key a/y.key", "rh");
}

Test(patterns, a_matching_link_hides_its_target_and_no_link_is_walked)
{
    succeeds("mkdir a; touch real ../outside/.env; ln -s ../real a/.env\n"
             "ln -s .. a/loop; ln -s ../outside out");
    gives("--hide '**/.env'", "real ../outside/.env", "hr");
}

Test(patterns, closing_a_directory_does_not_get_its_matches_past_the_next_run)
{
    need_namespaces();
    write_file("a/.env", "secret\n");
    denied("chmod 0 a; sbx --hide '**/.env' -c 'chmod 700 a; cat a/.env'");
    prints("chmod 0 a; sbx -c 'chmod 700 a; cat a/.env'", "secret\n");
}

Test(patterns, a_tree_deeper_than_any_path_is_hidden_where_the_walk_stops)
{
    succeeds("deep=$(printf 'd/%.0s' {1..700}); for i in 1 2 3; do mkdir -p $deep; cd -P $deep; "
             "done; touch .env");
    const char *inner = "$(printf 'd/%.0s' {1..1950})d";
    prints(
        fmt("ulimit -n $(ulimit -Hn); sbx explain --hide '**/.env' d %s | cut -d ' ' -f 2", inner),
        "writable\nhidden\n");
}

Test(patterns, only_a_double_star_walks_the_tree)
{
    need_program("strace");
    succeeds("mkdir -p a/b/deepest");
    const char *trace = "ASAN_OPTIONS=detect_leaks=0 strace 2>&1 >/dev/null -e trace=%file";
    if (sh("strace -o /dev/null true").status != 0)
        skip("strace cannot trace here");
    assert_contains(succeeds(fmt("%s sbx explain --hide '**/.env'", trace)), "deepest");
    assert_lacks(succeeds(fmt("%s sbx explain --hide '*/.env' --hide a/b", trace)), "deepest");

    /* Nor does one outside the project, for a file that is refused. */
    succeeds("mkdir -p $OUTSIDE/a/deepest");
    write_file("sbx.ini", "[filesystem]\nhide = ../outside/**/.env\n[network]\nnetwork = host\n");
    assert_lacks(sh(fmt("%s sbx explain", trace)).out, "deepest");
    assert_contains(succeeds(fmt("sbx trust >/dev/null; %s sbx explain", trace)), "deepest");
}

Test(patterns, two_that_lack_their_comma_are_refused_unless_something_matches)
{
    write_file("sbx.ini", "[filesystem]\nhide = *.key *.pem\n");
    runs_nothing("", "sbx.ini:2", "matches nothing: separate two paths with a comma");
    succeeds("touch 'a.key b.pem' && sbx check");
}

Test(patterns, a_parent_directory_after_a_wildcard_is_refused)
{
    succeeds("mkdir -p x/a; touch x/key");
    runs_nothing("--hide 'x/*/../key'", "--hide", "has .. after a wildcard");
    gives("--hide 'x/a/../k*'", "x/key", "h");
    gives("--hide '*/./key'", "x/key", "h");
}

Test(patterns, one_under_a_mount_is_refused_whatever_the_project_is_called)
{
    const char *projects[] = {"plain", "q[1]", "a*b"};
    for (size_t i = 0; i < 3; i++) {
        write_file(fmt("%s/data/a.key", projects[i]), "secret");
        write_file(fmt("%s/p.ini", projects[i]),
                   "[filesystem]\nmount = data:vendor\nhide = vendor/*.key\n");
        refused(fmt("cd '%s'; mkdir vendor; sbx explain -p ./p.ini", projects[i]),
                "a pattern is matched on the host");
    }
}

Test(patterns, a_quoted_pattern_or_list_that_names_nothing_is_refused)
{
    const char *values[] = {"\"**/.env\"", "\".env, secrets\""};
    for (size_t i = 0; i < 2; i++) {
        write_file("sbx.ini", fmt("[filesystem]\nhide = %s\n", values[i]));
        runs_nothing("", "sbx.ini:2", "remove the quotes");
        write_file("sbx.ini", fmt("[filesystem]\nhide = -%s\n", values[i]));
        succeeds("sbx check");
    }
}

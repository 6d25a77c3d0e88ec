/* sbx trust --ref. */
#include "support/sandbox.h"

#include "base/arena.h"

#define POLICY                                                                                     \
    "[sandbox]\nextends = -common.ini\n"                                                           \
    "[step install]\nallow_host = example.org:443\nwrite = -out\npip = requirements.txt\n"
#define COMMIT "git add -A; git -c user.name=t -c user.email=t@example.org commit -qm change; "
#define BASE "$(cat $T/base)"
#define WIDEN "echo 'network = host' >>sbx.ini; "
#define INSTALL "sbx explain --step install"

static void enter(void)
{
    sandbox_enter();
    need_program("git");
    write_file("sbx.ini", POLICY);
    write_file("common.ini", "[limits]\ntimeout = 1h\n");
    write_file("requirements.txt", "-r more.txt\n");
    write_file("more.txt", "greet\n");
    write_file("sub/file", "");
    succeeds("git init -q -b main; " COMMIT "git rev-parse HEAD >../base\n"
             "git update-ref refs/remotes/origin/main HEAD");
}

TestSuite(trust_ref, .init = enter, .fini = harness_leave);

Test(trust_ref, an_unchanged_policy_is_approved_by_commit_id_or_remote_ref)
{
    refused("echo code >new.c; " COMMIT INSTALL, "is not trusted");
    succeeds("sbx trust --ref " BASE "; " INSTALL "; sbx trust --revoke");
    succeeds("cd sub; sbx trust --ref origin/main; " INSTALL "; sbx trust --revoke");
    succeeds("git gc -q; git worktree add -q ../other; cd ../other\n"
             "sbx trust --ref refs/remotes/origin/main; " INSTALL);
}

Test(trust_ref, a_changed_policy_shows_the_difference_and_loses_earlier_trust)
{
    succeeds(WIDEN COMMIT "sbx trust; " INSTALL);
    refused("sbx trust --ref " BASE, "+network = host");
    refused(INSTALL, "is not trusted");
}

Test(trust_ref, every_file_and_link_that_the_policy_depends_on_is_compared)
{
    const char *cases[][2] = {
        {"echo 'memory = 1G' >>common.ini", "common.ini has changed"},
        {"rm common.ini", "common.ini is in the commit, but not here"},
        {"echo spy >>more.txt", "more.txt has changed"},
        {"ln -s ../outside out", "out is a symbolic link to ../outside"},
        {"mv common.ini copy; ln -s copy common.ini", "common.ini is a symbolic link"},
        {"touch sub/sbx.ini; cd sub", "sub/sbx.ini is not in the commit"},
        {"mkdir sub/.hg; cd sub", "sbx.ini is not discovered here"},
        {"rm sbx.ini", "sbx.ini is in the commit, but not here"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        refused(fmt("git reset -q --hard; git clean -qfd; sbx trust; %s; sbx trust --ref " BASE,
                    cases[i][0]),
                cases[i][1]);
        prints("sbx trust --list", "");
    }
}

Test(trust_ref, no_local_name_stands_in_for_the_commit)
{
    succeeds(WIDEN COMMIT
             "git tag v1; git branch origin/main; git branch refs/remotes/origin/gone\n"
             "git update-ref refs/heads/" BASE " HEAD; git replace " BASE " HEAD\n"
             "git symbolic-ref refs/remotes/origin/HEAD refs/heads/main");
    refused("sbx trust --ref " BASE, "+network = host");
    refused("sbx trust --ref origin/main", "+network = host");
    const char *names[] = {
        "main",          "v1",          "HEAD",          "origin/gone",
        "../heads/main", "origin/HEAD", "origin/main~0", "$(git rev-parse --short HEAD)"};
    for (size_t i = 0; i < COUNT(names); i++)
        refused(fmt("sbx trust --ref %s", names[i]), "neither a full commit id nor");
    succeeds("sbx trust --ref $(git rev-parse HEAD)");
}

Test(trust_ref, an_object_that_does_not_match_its_id_is_refused)
{
    refused(WIDEN COMMIT "object() { git rev-parse $1^{tree} | sed 's,..,.git/objects/&/,'; }\n"
                         "cp -f $(object HEAD) $(object " BASE "); sbx trust --ref " BASE,
            "does not match its hash");
}

Test(trust_ref, the_checkouts_configuration_and_programs_are_not_used)
{
    write_file("bin/git", "#!/bin/sh\nexit 1\n");
    write_file(".gitattributes", "* filter=undo\n");
    succeeds("chmod +x bin/git; git config filter.undo.clean 'grep -v ^network'\n"
             "echo '[not a section' >>.git/config; PATH=$PWD/bin:$PATH sbx trust --ref " BASE);
    refused(WIDEN "sbx trust --ref " BASE, "+network = host");
}

Test(trust_ref, a_sha256_repository_works)
{
    succeeds("rm -rf .git; git init -q --object-format=sha256; " COMMIT
             "sbx trust --ref $(git rev-parse HEAD); " INSTALL);
}

Test(trust_ref, bad_arguments_name_their_cause)
{
    refused("sbx trust --ref 0123456789012345678901234567890123456789", "fetch it first");
    refused("sbx trust --ref $(git rev-parse HEAD^{tree})", "has no commit");
    refused("sbx trust --ref ''", "is a variable unset?");
    refused("sbx trust --ref origin/main sbx.ini", "usage");
    refused("rm -rf .git; sbx trust --ref origin/main", "not in a git repository");
}

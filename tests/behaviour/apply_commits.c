/* That commits made in a session reach the host whole, whatever git did there meanwhile. */
#include "behaviour/apply.h"

APPLY_SUITE(apply_commits);

/* The host has the commit "one", which is old enough for gc to drop from the reflogs. */
static const char *with_commits(const char *before, const char *session, const char *after)
{
    need_program("git");
    return scripted(fmt(
        "git init -q -b main; git config user.name t; git config user.email t\n"
        "for i in $(seq 200); do echo $i >f$i; done; git add .\n"
        "GIT_COMMITTER_DATE=2001-01-01T00:00 git commit -qm one\n"
        "log() { git fsck --no-dangling >&2; git status -s; echo $(git log --format=%%s $1); }\n"
        "%s\nbegin --overlay .git; inside 'set -e; %s'\n%s",
        before, session, after));
}

#define COMMIT                                                                                     \
    "for i in $(seq 40); do echo new $i >f$i; done; echo 99 >copy; git add .; git commit -qm two"

Test(apply_commits, after_git_status)
{
    prints(with_commits("", COMMIT,
                        "cp .git/index ..; touch -d 2002-01-01 f100; git status -s\n"
                        "cmp -s .git/index ../index && exit 1; sbx session apply s; log"),
           "two one\n");
}

Test(apply_commits, after_git_gc)
{
    prints(with_commits("", COMMIT "; git branch topic/a",
                        "git gc -q; sbx session apply s; log topic/a"),
           "two one\n");
}

Test(apply_commits, after_git_gc_of_a_repository_that_was_packed)
{
    prints(with_commits("git gc -q; git tag v1", COMMIT,
                        "git gc -q --prune=now; sbx session apply s; log"),
           "two one\n");
}

Test(apply_commits, after_git_gc_in_a_linked_worktree)
{
    prints(with_commits("git worktree add -q ../linked; cd ../linked", COMMIT,
                        "git gc -q; sbx session apply s; log"),
           "two one\n");
}

Test(apply_commits, what_the_host_staged_is_a_conflict)
{
    refused(with_commits("", COMMIT, "echo host >f100; git add f100; sbx session apply s"),
            "index was not applied");
}

Test(apply_commits, a_commit_of_the_hosts_is_kept_though_its_ref_was_packed)
{
    refused(with_commits("git config core.logAllRefUpdates false; rm -r .git/logs", COMMIT,
                         "git commit -q --allow-empty -m host; git gc -q; sbx session apply s"),
            "refs/heads/main was not applied");
    refused("sbx session apply s", "refs/heads/main was not applied");
    prints("git log --format=%s", "host\none\n");
}

Test(apply_commits, a_ref_whose_objects_the_host_pruned_is_refused)
{
    refused(with_commits("git branch old $(git commit-tree -m old HEAD^{tree})",
                         "git branch new $(git commit-tree -p old -m new HEAD^{tree})",
                         "git branch -qD old; git gc -q --prune=now; sbx session apply s"),
            "may lack objects");
    refused("sbx session apply s", "may lack objects");
    prints("git fsck --no-dangling; git branch", "* main\n");
}

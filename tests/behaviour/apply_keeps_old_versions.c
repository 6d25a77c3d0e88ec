/* That what apply replaces, or leaves out, can still be found after a refusal. */
#include "behaviour/apply.h"

APPLY_SUITE(apply_keeps_old_versions);

/* `fails` runs an apply that must be refused. `saved` is the directory that it named. */
#define SHELL                                                                                      \
    "export ASAN_OPTIONS=detect_leaks=0 GIT_{AUTHOR,COMMITTER}_{NAME,EMAIL}=t\n"                   \
    "fails() { \"$@\" sbx session apply s 2>../said && exit 1; grep 'was not' ../said >&2; }\n"    \
    "saved() { sed -n 's/.*that were replaced are in //p' ../said; }\n"                            \
    "traced() { strace -fo /dev/null -e trace=${1%%:*} -e inject=\"$@\"; }\n"

Test(apply_keeps_old_versions, an_edit_that_was_stashed_in_the_session_outlives_it)
{
    need_program("git");
    prints(scripted(SHELL "git init -q; echo old >a; git add a; git commit -qm one; echo mine >a\n"
                          "begin --overlay .git; inside 'git stash -q'; echo >b; git add b\n"
                          "fails; sbx session close s --discard; cat a \"$(saved)$PWD/a\"; ls -A"),
           "old\nmine\n.git\na\nb\n");
}

#define COPY_AND_EDIT "echo old >c; begin; inside 'cat c c >c.bak; echo new >c'; echo host >c.bak\n"

Test(apply_keeps_old_versions, they_are_kept_where_two_names_cannot_be_exchanged)
{
    need_program("strace");
    prints(scripted(SHELL COPY_AND_EDIT
                    "fails traced renameat2:error=EINVAL; cat c \"$(saved)$PWD/c\""),
           "new\nold\n");
}

Test(apply_keeps_old_versions, they_stay_in_the_tree_if_the_state_directory_cannot_take_them)
{
    prints(scripted(SHELL COPY_AND_EDIT "echo >~/.local/state/sbx/replaced; fails\n"
                                        "cat c \"$(saved)/c\" .sbx-replaced-*/c"),
           "new\nold\nold\n");
}

Test(apply_keeps_old_versions, they_are_kept_if_the_refusal_comes_after_the_edit)
{
    need_program("strace");
    prints(scripted(SHELL "echo old | tee a >b; begin; inside 'cat a >>b; echo new >a'\n"
                          "fails traced renameat2:error=EPERM:when=2; cat a \"$(saved)$PWD/a\""),
           "new\nold\n");
}

Test(apply_keeps_old_versions, none_is_kept_without_a_refusal)
{
    prints(scripted("echo old >a; begin; inside 'echo new >a'; sbx session apply s\n"
                    "[ ! -e ~/.local/state/sbx/replaced ]; ls -A"),
           "a\n");
}

/* Replaces the directory d with a file, and runs $1 while apply is stopped after the exchange. */
#define AFTER_EXCHANGE                                                                             \
    "after_exchange() { mkdir d; echo old >d/f; begin; inside 'rm -r d; echo new >d'\n"            \
    "    timeout 20 sh -c \"until [ -f d ]; do sleep .01; done; $1\" &\n"                          \
    "    $2 traced renameat2:delay_exit=700000:when=1 $3; wait $!; }\n"

/* XFS does that itself. */
Test(apply_keeps_old_versions, a_directory_is_replaced_though_the_exchange_changes_its_mtime)
{
    need_program("strace");
    prints(scripted(SHELL AFTER_EXCHANGE
                    "after_exchange 'touch -c .sbx-apply-*/d' '' 'sbx session apply s'; cat d"),
           "new\n");
}

Test(apply_keeps_old_versions, a_changed_directory_that_cannot_be_put_back_is_saved)
{
    need_program("strace");
    prints(scripted(SHELL AFTER_EXCHANGE
                    "after_exchange 'rm d; cd .sbx-apply-*/d; echo host >g' fails\n"
                    "cat \"$(saved)$PWD\"/d/*"),
           "old\nhost\n");
}

Test(apply_keeps_old_versions, a_new_bare_repository_is_held_back_whole)
{
    need_program("git");
    prints(scripted(SHELL "begin; inside 'git init -q --bare new; echo >both'; echo host >both\n"
                          "fails; ls -A new; sbx session apply s --force; ls new/HEAD"),
           "new/HEAD\n");
}

Test(apply_keeps_old_versions, a_moved_fifo_stays_in_the_session)
{
    succeeds(scripted(SHELL "mkfifo p; begin; inside 'mv p q'; fails; inside '[ -p q ]'"));
}

Test(apply_keeps_old_versions, the_list_of_changes_says_which_were_discarded)
{
    prints("mkdir d; echo >a; sbx --overlay d --changes -- mv a d/a 2>&1 | sed \"s|$PWD/||\"",
           "sbx: deleted a\nsbx: added d/a\n"
           "sbx: the changes in d were discarded; the others were made on the host\n");
}

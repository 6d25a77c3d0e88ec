/* That an apply which is refused or interrupted destroys nothing. */
#include "behaviour/apply.h"

#include "base/arena.h"

APPLY_SUITE(apply_refusals);

#define GIT "git -c user.name=t -c user.email=t@t -c gc.auto=0 -c maintenance.auto=0"

Test(apply_refusals, a_moved_file_keeps_its_old_name_if_the_new_one_is_refused)
{
    succeeds(scripted("echo old | tee a edited >gone; begin\n"
                      "inside 'mv a b; rm gone; echo new | tee edited >added'; echo host >b"));
    refused("sbx session apply s", "2 other changes were held back");
    prints("cat a b gone edited added", "old\nhost\nold\nnew\nnew\n");
    prints("sbx session apply s --force && ls && cat b", "added\nb\nedited\nold\n");
}

Test(apply_refusals, a_file_that_was_moved_to_a_protected_name_stays)
{
    succeeds(scripted("echo old >a; begin; inside 'mv a .envrc'"));
    refused("sbx session apply s --force", "hidden or protected");
    holds("a", "old\n");
}

Test(apply_refusals, a_refusal_in_one_overlay_holds_back_the_deletions_in_another)
{
    succeeds(scripted("echo old >../outside/a; begin --overlay ../outside\n"
                      "inside 'mv ../outside/a b'; echo host >b"));
    refused("sbx session apply s", "on the host meanwhile");
    holds("../outside/a", "old\n");
}

Test(apply_refusals, a_file_is_not_replaced_while_its_new_name_is_refused)
{
    succeeds(
        scripted("mkdir dir; echo 1 >log; echo 22 >one; echo 333 >two; echo 4 | tee file dir/in\n"
                 "begin; inside 'mv log log.1; echo new >log; mv one t; mv two one; mv t two\n"
                 "mv file file.1; mkdir file; mv dir dir.1; echo >dir'\n"
                 "echo host | tee log.1 two file.1 >dir.1"));
    refused("sbx session apply s", "on the host meanwhile");
    prints("cat log one file dir/in", "1\n22\n4\n4\n");
}

Test(apply_refusals, atomic_changes_nothing_until_all_can_be_changed)
{
    const char *before = succeeds(
        scripted("echo old | tee edited gone >both; begin\n"
                 "inside 'echo new | tee edited added >both; rm gone'; echo host >both; state ."));
    refused("sbx session apply s --atomic", "nothing was changed");
    prints(scripted("state ."), before);
    prints("sbx session apply s --atomic --force && ls -A && cat *",
           "added\nboth\nedited\nnew\nnew\nnew\n");
}

/* Makes a call of apply's fail, or kills apply just before it. */
#define TAMPER                                                                                     \
    "export ASAN_OPTIONS=detect_leaks=0\n"                                                         \
    "tamper() { strace -fo /dev/null -e trace=${1%%:*} -e inject=$1 \\\n"                          \
    "    sbx session apply s -q \"${@:2}\"; }\n"

#define RENAMES                                                                                    \
    "mkdir dir sub; i=0; for f in moved over under one two file dir/in sub/in; do\n"               \
    "    echo $((++i)) >$f; done; begin\n"                                                         \
    "inside 'mv moved there; mv over under; mv one t; mv two one; mv t two; mv sub new\n"          \
    "    mv file t; mkdir file; mv t file; mv dir/in t; rmdir dir; mv t dir; chmod 750 .'\n"       \
    "wanted=$(inside \"$(declare -f state); state .\")\n"

Test(apply_refusals, atomic_takes_back_what_it_did_when_a_rename_fails)
{
    need_program("strace");
    succeeds(scripted(TAMPER RENAMES
                      "before=$(state .)\n"
                      "for call in 2 5 8 10; do\n"
                      "    tamper renameat2:error=EPERM:when=$call --atomic 2>../said && exit 1\n"
                      "    grep 'not permitted' ../said; [ \"$(state .)\" = \"$before\" ]\n"
                      "done; sbx session apply s --atomic; [ \"$(state .)\" = \"$wanted\" ]"));
}

Test(apply_refusals, it_works_where_two_names_cannot_be_exchanged)
{
    need_program("strace");
    succeeds(
        scripted(TAMPER RENAMES "tamper renameat2:error=EINVAL; [ \"$(state .)\" = \"$wanted\" ]"));
}

/* Each run is killed at its second rename or removal, so each gets one step further. */
Test(apply_refusals, no_kill_takes_a_moved_file_from_the_host)
{
    need_program("strace");
    succeeds(scripted(TAMPER RENAMES
                      "kept=$(inside 'grep -rh . .')\n"
                      "check() { for text in $kept; do grep -rqx $text . || exit 1; done; }\n"
                      "tamper unlinkat:signal=KILL:when=2 && exit 1; check; sbx session apply s\n"
                      "[ \"$(state .)\" = \"$wanted\" ]"));
    succeeds(scripted(TAMPER
                      "sbx session close s; rm -r ./*; chmod 755 .\n" RENAMES
                      "kept=$(inside 'grep -rh . .') kills=0\n"
                      "until tamper renameat2:signal=KILL:when=2; do [ $((++kills)) -lt 20 ]\n"
                      "    for text in $kept; do grep -rqx $text .; done\n"
                      "done; [ $kills -ge 5 -a \"$(state .)\" = \"$wanted\" ]"));
}

static void commit_in_a_session(int files, const char *more)
{
    need_program("git");
    succeeds(scripted(fmt("git init -q -b main; for i in $(seq %d); do echo $i >f$i; done\n"
                          "git add .; " GIT " commit -qm one; begin --overlay .git\n"
                          "inside 'for i in {1..4}; do echo new $i >f$i; done; %s\n" GIT
                          " commit -qam two'",
                          files, more)));
}

Test(apply_refusals, a_ref_cannot_be_chosen_without_its_objects)
{
    commit_in_a_session(4, "true");
    refused("sbx session apply s .git/refs", "name the whole directory");
    prints("git log --format=%s; sbx session apply s .git && git log --format=%s",
           "one\ntwo\none\n");
}

Test(apply_refusals, a_repository_is_whole_wherever_apply_is_killed)
{
    need_program("strace");
    commit_in_a_session(4, "git checkout -qb topic");
    prints(scripted(TAMPER "kills=0\n"
                           "until tamper /^renameat2?$:signal=KILL:when=2; do\n"
                           "    [ $((++kills)) -lt 40 ]; git fsck --no-dangling >&2; git log >&2\n"
                           "done; [ $kills -ge 10 ]; git log --format=%s topic"),
           "two\none\n");
}

Test(apply_refusals, a_git_directory_of_any_name_or_depth_is_held_back)
{
    need_program("git");
    succeeds(scripted("git init -q --bare bare; begin\n"
                      "inside 'git init -q new; echo | tee new/file both bare/description'\n"
                      "echo host >both"));
    refused("sbx session apply s", "held back");
    prints("ls -A new; grep -c Unnamed bare/description", "file\n1\n");
}

Test(apply_refusals, an_edit_through_a_mapping_that_was_already_dirty_is_a_conflict)
{
    need_program("python3");
    if (sh("stat -fc %T . | grep -x tmpfs").status == 0)
        skip("a tmpfs does not note a store through a mapping");
    write_file("../edit.py", "import mmap, subprocess\n"
                             "file = open('f', 'r+b')\n"
                             "mapping = mmap.mmap(file.fileno(), 0)\n"
                             "mapping[:4] = b'once'\n"
                             "subprocess.run(['bash', '../session'], check=True)\n"
                             "mapping[:4] = b'host'\n");
    write_file("../session", scripted("begin; inside 'echo mine >f'"));
    succeeds("echo none >f; python3 ../edit.py");
    refused("sbx session apply s", "on the host meanwhile");
    holds("f", "host\n");
}

Test(apply_refusals, a_directory_that_the_host_moved_and_then_changed_is_a_conflict)
{
    /* What the session does, what the host then does, and the host's file. */
    static const char *const cases[][3] = {
        {"rm -r d", "mv e d; echo >d/e/new", "d/e/f"},
        {"rm -r d", "mv e d; echo >d/e/new; rm d/e/new", "d/e/f"},
        {"echo mine >d/f", "mv d away; mv e d; echo >d/new", "d/f"},
        {"rm d/f", "mv d away; mv e d; echo >d/new", "d/f"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        succeeds(scripted(fmt("rm -rf ./*; mkdir d e; echo d >d/f; echo e >e/f\n"
                              "begin; inside '%s'; %s",
                              cases[i][0], cases[i][1])));
        refused("sbx session apply s", "on the host meanwhile");
        refused("sbx session apply s", "on the host meanwhile");
        holds(cases[i][2], "e\n");
        succeeds("sbx session close s --discard");
    }
}

Test(apply_refusals, a_moved_fifo_is_a_conflict_and_a_removed_one_is_not)
{
    succeeds(scripted("mkdir d; mkfifo d/pipe other; begin; inside 'rm other'\n"
                      "sbx session apply s; [ ! -e other ]; inside 'mv d e'"));
    for (int again = 0; again < 2; again++)
        refused("sbx session apply s", "cannot make a FIFO");
    succeeds("[ -p d/pipe ] && sbx session apply s --force && [ ! -e d ]");
}

/* Release a015e3d wrote none. */
Test(apply_refusals, a_layer_without_a_list_of_directories_is_applied)
{
    succeeds(scripted("mkdir d gone e; echo old | tee d/f e/f; begin\n"
                      "inside 'echo new >d/f; rmdir gone'; sbx session stop s\n"
                      "rm ~/.local/state/sbx/sessions/s/store/*/directories\n"
                      "touch other d/other; mv e gone; touch gone/e/t; rm gone/e/t"));
    refused("sbx session apply s", "gone/e was not deleted");
    prints("cat d/f gone/e/f", "new\nold\n");
}

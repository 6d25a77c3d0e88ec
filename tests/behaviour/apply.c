/* sbx session diff and apply. */
#include "behaviour/apply.h"

#include "base/text.h"
#include "support/console.h"

APPLY_SUITE(apply);

static void begin(const char *options, const char *command)
{
    write_file("../command", command);
    succeeds(scripted(fmt("begin %s; inside \"$(cat ../command)\"", options)));
}

static void inside(const char *command)
{
    succeeds(scripted(fmt("inside '%s'", command)));
}

Test(apply, a_repository_ends_up_as_if_the_commands_had_run_directly)
{
    need_program("git");
    write_file("src/main.c", "#include <stdio.h>\nint main(void)\n{\n    puts(\"old\");\n}\n");
    write_file("Makefile", "out/main: src/main.c\n\tmkdir -p out\n\t$(CC) -S -o $@ $<\n");
    write_file("../work", "set -e; sed -i s/old/new/ src/main.c; make -s; mv docs manual\n"
                          "mv README 'READ ME'; rm -r old; chmod +x run; ln -s run start\n"
                          "printf more >>run; : >empty; rm -r lib; mkdir lib; echo b >lib/b\n");
    succeeds(scripted("mkdir -p docs/deep old lib; echo /out >.gitignore\n"
                      "for f in docs/deep/page old/file lib/a README run; do seq 9 >$f; done\n"
                      "git init -q; git add .; git -c user.name=t -c user.email=t@t commit -qm t\n"
                      "for copy in before direct patched; do cp -a . ../$copy; done\n"
                      "(cd ../direct; bash ../work); begin; inside \"$(cat ../work)\"\n"
                      "same . ../before; inside 'git status --short' | grep -x ' M src/main.c'"));
    assert_contains(succeeds("sbx session diff s"),
                    " {\n-    puts(\"old\");\n+    puts(\"new\");\n");
    succeeds(scripted("sbx session diff s | git -C ../patched apply; same ../patched ../direct"));
    refused("sbx session close s", "unapplied");
    succeeds(scripted("sbx session apply s; same . ../direct; make -q"));
    prints("sbx session diff s && sbx session close s", "");
}

Test(apply, chosen_paths_go_alone_and_the_session_then_follows_the_host)
{
    succeeds("mkdir dir; echo old | tee one two dir/a >dir/b");
    begin("", "echo new | tee one two; mkdir -p x/y; echo >x/y/z; echo >x/not; rm -r dir");
    refused("sbx session apply s one nothing", "nothing exists neither");
    refused("sbx session apply s ../outside", "../outside is in none");
    prints("sbx session diff s one x/y | grep ^+++", "+++ b/one\n+++ b/x/y/z\n");
    prints("cd dir; sbx session apply s ../one ../x/y/z a; cd ..; cat one two; find dir x -type f",
           "new\nold\ndir/b\nx/y/z\n");
    inside("echo again >>one");
    succeeds("sbx session apply s one; echo host >>one");
    prints("sbx session exec s -q -- cat one", "new\nagain\nhost\n");
    prints("sbx session apply s && cat one two; ls . x",
           "new\nagain\nhost\nnew\n.:\none\ntwo\nx\n\nx:\nnot\ny\n");
}

Test(apply, a_slip_leaves_the_session_running)
{
    succeeds("sbx session open s --idle 2m");
    inside("echo >/tmp/kept");
    refused("sbx session diff s", "no overlay");
    refused("sbx session apply s", "no overlay");
    inside("cat /tmp/kept");
    succeeds("sbx session close s");
    begin("", "echo >/tmp/kept");
    refused("sbx session apply s typo", "typo exists neither");
    inside("cat /tmp/kept");
}

Test(apply, a_file_that_was_moved_and_edited_arrives)
{
    succeeds("echo old >from");
    begin("", "mv from to; echo new >>to");
    prints("touch other; sbx session apply s && ls && cat to", "other\nto\nold\nnew\n");
}

Test(apply, what_changed_on_the_host_meanwhile_is_refused_until_forced)
{
    /* What the session does, what the host then does, and how to see that the host's stands. */
    static const char *const cases[][3] = {
        {"echo mine >f", "echo host >f", "grep host f"},
        {"echo mine >f", "touch -r f ../t; echo own >f; touch -r ../t f", "grep own f"},
        {"rm f", "echo host >f", "grep host f"},
        {"echo mine >new", "echo host >new", "grep host new"},
        {"mkdir new", "echo host >new", "grep host new"},
        {"rm -r d", "echo host >d/new", "grep host d/new"},
        {"echo mine >>f", "rm f", "[ ! -e f ]"},
        {"echo mine >>d/f", "rm -r d", "[ ! -e d ]"},
        {"echo mine >>d/f", "mv d away; mv e d", "grep -x old d/f"},
        {"echo mine >>d/f", "mv d away; ln -s $OUTSIDE d", "[ ! -e $OUTSIDE/f ]"},
        {"echo mine >d/new", "chmod 700 d; echo >d/other", "stat -c %a d | grep 700"},
    };
    /* Each has a directory. Deletions get a session of their own, or they would pass for moves. */
    for (int deleting = 0; deleting < 2; deleting++) {
        const char *scripts[3] = {"true", "true", "true"};
        const char *fill = "rm -rf ./*";
        for (size_t i = 0; i < COUNT(cases); i++) {
            if (text_starts(cases[i][0], "rm ") != deleting)
                continue;
            fill = fmt("%s; mkdir -p %zu/{d,e}; echo old | tee %zu/{,d/,e/}f", fill, i, i);
            for (size_t part = 0; part < COUNT(scripts); part++)
                scripts[part] = fmt("%s && (cd %zu; %s)", scripts[part], i, cases[i][part]);
        }
        succeeds(fill);
        begin("", fmt("%s && echo >free", scripts[0]));
        succeeds(scripts[1]);
        for (int again = 0; again < 2; again++) {
            refused("sbx session apply s", "on the host meanwhile");
            succeeds(fmt("%s && cat free", scripts[2]));
        }
        for (size_t i = 0; i < COUNT(cases); i++)
            if (text_starts(cases[i][0], "rm ") == deleting)
                refused(fmt("sbx session apply s %zu", i), "on the host meanwhile");
        succeeds("sbx session apply s --force");
        succeeds("sbx session close s && rmdir ../outside && mkdir ../outside");
    }
}

Test(apply, a_file_with_holes_is_compared_by_its_content)
{
    succeeds("truncate -s 1G alike other; echo >>alike; echo >>other");
    begin("", "rm alike other; truncate -s 1G alike; echo >>alike; truncate -s 1M other;"
              " echo >>other; truncate -s 1G other; echo >>other");
    prints("sbx session diff s",
           "diff --git a/other b/other\nBinary files a/other and b/other differ\n");
}

Test(apply, the_hosts_other_work_is_no_conflict)
{
    succeeds("mkdir d; echo old | tee edited moved d/a d/b >linked; ln linked twin");
    begin("", "echo new >edited; mv moved there; echo new >d/a; rm linked twin");
    succeeds("echo host | tee d/b d/c >new");
    prints("sbx session apply s && cat edited there d/*; ls",
           "new\nold\nnew\nhost\nhost\nd\nedited\nnew\nthere\n");
}

Test(apply, nothing_goes_into_a_hidden_or_protected_path_even_by_force)
{
    static const char *const names[] = {".git/hooks/run", ".envrc",   ".VSCode/tasks",
                                        "later/key",      "a/b/.env", "a/c.lock/in"};
    const char *command = "echo >free; ln -s a way";
    for (size_t i = 0; i < COUNT(names); i++)
        command = fmt("%s; mkdir -p $(dirname %s); echo >%s", command, names[i], names[i]);
    begin("--hide later --hide '**/.env' --protect 'a/*.lock' --protect way/b", command);
    refused("sbx session apply s --force", ".envrc was not applied: it is hidden or protected");
    prints("find . | sort", ".\n./a\n./a/b\n./free\n");
    refused("sbx session close s", "unapplied");
}

Test(apply, no_link_brings_a_file_to_a_protected_name)
{
    succeeds("mkdir one two three; ln -s one a; ln -s two b; ln -s three c; ln -s target .envrc");
    begin("--protect a/name --hide b/name --protect 'c/*.x' --protect 'd/*.x' --hide '**/e/name'",
          "rm a b c; mkdir a b c free; ln -s free d; ln -s . free/e; ln -s free plain\n"
          "echo | tee {a,b,free}/name {c,free}/1.x target");
    refused("sbx session apply s --force", "hidden or protected");
    prints("ls -d {a,b,free/e}/name {c,d}/1.x target plain/* 2>/dev/null || true",
           "plain/1.x\nplain/name\n");
}

Test(apply, what_the_host_adds_to_an_overlaid_repository_is_left_alone)
{
    succeeds("mkdir .git; touch .git/config");
    begin("--overlay .git", "true");
    prints("touch .git/config.worktree .envrc; sbx session exec s -- true 2>&1\n"
           "sbx session close s 2>&1; ls .git",
           "config\nconfig.worktree\n");
}

Test(apply, the_hosts_new_mode_for_the_top_is_not_taken_back)
{
    succeeds("chmod 755 .");
    begin("", "true");
    refused("chmod 700 .; sbx session apply s", "on the host meanwhile");
    inside("true");
    refused("sbx session apply s", "on the host meanwhile");
    prints("stat -c %a .", "700\n");
}

Test(apply, many_refusals_are_counted_and_the_advice_still_comes)
{
    begin("", "touch {1..200}");
    refused("echo | tee {1..200}; sbx session apply s",
            "190 more changes stay in the session; its diff shows them\nsbx: the session's diff");
}

Test(apply, a_diff_shows_nothing_of_a_file_that_a_pattern_hides)
{
    begin("--hide '*.key'", "echo mine >new.key");
    prints("echo secret >new.key; sbx session diff s",
           "# new.key: changed, but hidden or protected\n");
}

Test(apply, it_writes_through_no_link)
{
    succeeds("echo old >../outside/file; ln -s ../outside dir; ln -s ../outside/file file\n"
             "mkdir real; echo >real/file; ln ../outside/file hard");
    begin("", "rm -r dir file real; mkdir dir; echo new | tee dir/file hard >file;"
              " ln -s ../outside real");
    prints("sbx session apply s && cat dir/file file hard real/file; ls ../outside",
           "new\nnew\nnew\nold\nfile\n");
}

Test(apply, odd_files_are_made_harmless)
{
    begin("", "mkfifo pipe; truncate -s 64G sparse; echo >$'-a\\n+++ \"b\\377'; mkdir shut;"
              " echo in >shut/in; chmod 0 shut/in shut; echo >id; chmod 6755 id || chmod 755 id;"
              " touch -d 2400-01-01 late; mkdir -m 777 open; echo >open/in");
    const char *diff = succeeds("sbx session diff s");
    assert_contains(diff, "+++ \"b/-a\\012+++ \\042b\\377\"\n");
    assert_contains(diff, "+++ b/shut/in\n@@ -0,0 +1 @@\n+in\n");
    assert_contains(diff, "# open: new directory that anyone may write in\n");
    assert_contains(diff, "Binary files /dev/null and b/sparse differ\n");
    prints(
        "sbx session apply s && stat -c %a id shut; stat -c '%s %b' sparse; chmod -R u+rwx shut\n"
        "cat shut/in ./-a*; [ ! -e pipe ] && sbx session close s",
        "755\n0\n68719476736 0\nin\n\n");
}

Test(apply, a_command_cannot_forge_the_marks_of_a_layer)
{
    need_program("python3");
    succeeds("mkdir dir; echo old >dir/kept");
    begin("", "echo >dir/new; mknod dir/gone c 0 0; python3 -c 'import os\n"
              "for name in \"plain\", \"overlay.opaque\": os.setxattr(\"dir\", \"user.\" + name, "
              "b\"y\")'; true");
    prints("sbx session apply s && ls dir; python3 -c 'import os; print([n for n in "
           "os.listxattr(\"dir\") if n.startswith(\"user.\")])'",
           "kept\nnew\n[]\n");
}

Test(apply, a_tree_that_is_too_deep_is_refused_and_the_rest_applied)
{
    begin("", "echo >z; n=$(printf %0200d 0); for i in {1..25}; do mkdir $n; cd $n; done");
    assert_contains(succeeds("sbx session diff s"), "cannot be listed");
    refused("sbx session apply s", "File name too long");
    refused("cat z && sbx session close s", "unapplied");
}

Test(apply, a_diff_cannot_steer_a_terminal)
{
    struct console console;
    begin("", "printf '\\tred \\033[31m\\n' >file");
    assert_contains(succeeds("sbx session diff s"), "+\tred \033[31m\n");
    console_open(&console, "sbx session diff s");
    console_await(&console, "red \\x1b[31m");
    cr_assert_eq(console_finish(&console), 0);
}

Test(apply, several_overlays_are_named_from_the_directory_that_holds_them)
{
    begin("--overlay ../outside", "echo >here; echo >../outside/there");
    prints("sbx session diff s | grep ^+++", "+++ b/outside/there\n+++ b/project/here\n");
    succeeds("sbx session apply s && cat here ../outside/there");
}

Test(apply, root_leaves_the_files_to_the_trees_owner)
{
    need_root();
    succeeds("echo old >file; chown -R 4242:4343 .");
    begin("", "echo new >file; mkdir dir; ln -s file link");
    prints("sbx session diff s | grep -x -- -old; sbx session apply s; stat -c %u:%g * | uniq",
           "-old\n4242:4343\n");
}

Test(apply, layers_inside_their_own_tree_are_refused)
{
    refused("sbx session open s --overlay ~", "XDG_STATE_HOME");
}

#define RECORD "record=$(find ~ -path '*/store/*' -name record 2>/dev/null) || true\n"

Test(apply, a_record_of_version_1_is_read_and_no_other)
{
    static const char *const fields = "tree=$PWD spare=.sbx-apply-x since=4000000000000000000 "
                                      "guard=kept point=mounted stale=edited";
    succeeds("echo old >edited");
    begin("", "echo new | tee edited kept >free; mkdir mounted");
    refused(
        fmt("%sprintf '%%s\\0' sbx-layer=2 %s end= >$record; sbx session apply s", RECORD, fields),
        "version 2");
    refused(fmt("%sprintf '%%s\\0' sbx-layer=1 %s >$record; sbx session apply s", RECORD, fields),
            "damaged");
    refused("sbx session close s", "damaged");
    refused(
        fmt("%sprintf '%%s\\0' sbx-layer=1 %s end= >$record; sbx session apply s", RECORD, fields),
        "kept was not applied");
    prints("ls; cat edited", "edited\nfree\nold\n");
}

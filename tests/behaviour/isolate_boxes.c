/* sbx isolate: boxes, directory rules, and what a submission leaves behind. */
#include "behaviour/isolate.h"

ISOLATE_SUITE(isolate_boxes);

#define SHARED "-d /d=\"$PWD/d\":rw"

/* A script that prints, for each action, y if it works in the box and n if not. */
static const char *tries(const char *options, const char *actions)
{
    return in_box(options, fmt("for a in %s; do if (eval \"$a\") &>/dev/null; then printf y; "
                               "else printf n; fi; done",
                               actions));
}

Test(isolate_boxes, tmp_lasts_until_init_and_shm_does_not_last)
{
    prints("echo \"${BOX#\"$HOME\"}\"", "/.local/state/sbx/boxes-1/0/box\n");
    succeeds(in_box("", "touch kept /tmp/kept /dev/shm/lost"));
    prints(in_box("", "ls -A /box /tmp /dev/shm"),
           "/box:\nkept\nload\n\n/dev/shm:\n\n/tmp:\nkept\n");
    prints("touch \"$BOX/../beside\"; cd \"$(isolate --init)\"; find . | sort",
           ".\n./box\n./tmp\n");
    exits("rmdir \"$BOX\"; isolate --run /bin/true", 2, "again with --init");
    prints("isolate --cleanup && isolate --cleanup && ls -A \"${BOX%/0/box}\"", "");
}

Test(isolate_boxes, a_box_in_use_is_refused_unless_awaited)
{
    prints(
        fmt("cd \"$BOX\"; %s &" UNTIL_READY "first=$!\n"
            "for action in --init --cleanup '--run /bin/true'; do\n"
            "  isolate -M \"$T/meta\" $action 2>/dev/null || echo $?\n"
            "done\n"
            "%s & touch go; wait $first && wait $!",
            in_box("",
                   "touch ready; until [ -e go ]; do sleep 0.01; done; sleep 0.1; echo first >log"),
            in_box("--wait", "cat log")),
        "2\n2\n2\nfirst\n");
    assert_contains(fate_in("../meta"), "status:XX message:box 0 is in use");
}

Test(isolate_boxes, eight_run_at_once_and_see_only_their_own)
{
    prints(fmt("mkdir -m 777 d\n"
               "for n in 1 2 3 4 5 6 7 8; do (\n"
               "  echo $n >\"$(isolate --cg -b $n --init)/box/n\" && %s >out$n &&\n"
               "  isolate --cg -b $n --cleanup) &\n"
               "done; wait; cat out?",
               in_box("--cg --cg-mem 256000 -t 30 -w 60 -b $n " SHARED,
                      "touch /d/$UID; until set -- /d/*; [ $# = 8 ]; do sleep 0.02; done; cat *")),
           "1\n2\n3\n4\n5\n6\n7\n8\n");
}

Test(isolate_boxes, the_root_has_the_default_directories_and_no_more)
{
    prints(fmt("%s | grep -vx lib64 | xargs", in_box("", "ls -A /")),
           "bin box dev lib proc tmp usr\n");
    const char *least = "-d bin -d lib -d lib64:maybe -d usr";
    prints(
        tries(fmt("--no-default-dirs -c / %s", least), "\"ls /box\" \">/tmp/a\" \">/dev/shm/a\""),
        "nnn");
    prints(tries(fmt("-D %s -d box=./box:rw -d proc=proc:fs -d dev:dev -d tmp:tmp", least),
                 "\">a\" \">/tmp/a\" \"ls /proc/self\" \">/dev/null\""),
           "yyyy");
    prints(tries("-d /tmp= -d /etc -d /etc=", "\">/tmp/b\" \"ls /etc\" \">b\""), "nny");
}

Test(isolate_boxes, a_rule_has_the_effect_of_its_options)
{
    succeeds("mkdir -m 777 d; cp /bin/true d; ln -s d link");
    static const char *const cases[][2] = {
        {"--dir /d=\"$PWD/d\"", "yny"},
        {"-d d=\"$PWD/link\":rw", "yyy"},
        {"-d /d=\"$PWD/d\":rw:noexec", "yyn"},
        {"-d /d=\"$PWD/d\":rw -d /d/=\"$PWD/d\":noexec:norec:maybe", "ynn"},
        {"-d /d=/absent:maybe", "nnn"},
        {"-d /d:tmp", "nyy"},
        {"-d /d:tmp:noexec", "nyn"},
        {"-d /d=tmpfs:fs:rw", "nyy"},
        {"-d /d=tmpfs:fs", "nnn"},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        prints(tries(cases[i][0], "\"ls /d/true\" \">/d/new\" \"cp -n /bin/true /d; /d/true\""),
               cases[i][1]);
    prints(tries("-d \"$PWD/d\"", "\"ls '\"$PWD\"'/d/true\""), "y");
    prints(tries("-d /box/a/b=\"$PWD/d\" -d /tmp/c=\"$PWD/d\" -d /usr/new=\"$PWD/d\"",
                 "a/b/true /tmp/c/true /usr/new/true"),
           "yyy");
    exits(in_box("-d /absent", "true"), 2, "cannot use /absent");
    exits(in_box("-d /host=/:norec", "true"), 2, "norec is not supported");
}

Test(isolate_boxes, a_shared_directory_allows_what_its_modes_give_others)
{
    succeeds("mkdir -p d/open d/shut; cd d; for f in input output open/fixed shut/free secret; do "
             "echo old >$f; done\n"
             "chmod 722 output; chmod 777 open; chmod 666 shut/free; chmod 600 secret");
    prints(tries(SHARED " -c /d", "\">>output\" \">open/new\" \">>shut/free\" \"cat input\""),
           "yyyy");
    const char *attempts =
        "\">input\" \"chmod 666 input\" \"rm -f input\" \">new\" \"chmod 777 .\" \">open/fixed\" "
        "\"ln open/fixed open/l && >open/l\" \">shut/new\" \"mv shut open\" \"cat secret\"";
    prints(tries(SHARED " -c /d", attempts), "nnnnnnnnnn");
    prints("cat d/input d/open/fixed", "old\nold\n");
    succeeds("chmod 777 d d/* d/open/fixed");
    prints(
        tries(SHARED " -c /d", "\">input\" \">new\" \">open/fixed\" \">shut/new\" \"cat secret\""),
        "yyyyy");
}

Test(isolate_boxes, a_read_only_rule_does_not_show_what_is_closed_to_others)
{
    succeeds("mkdir -p d/sub d/private; touch d/sub/{public,secret} d/private/file\n"
             "chmod 600 d/sub/secret; chmod 700 d/private");
    prints(tries("-d /d=\"$PWD/d\" -d /etc:noexec",
                 "\"cat /d/sub/public\" \"cat /d/sub/secret\" \"cat /d/private/file\" "
                 "\"cat /etc/passwd\" \"cat /etc/shadow\""),
           "ynnyn");
}

Test(isolate_boxes, what_a_run_made_stays_its_own_in_the_next)
{
    succeeds("mkdir -m 777 d");
    succeeds(in_box(SHARED, "mkdir /d/dir; touch /d/dir/a /d/file"));
    succeeds("touch d/judges");
    for (int i = 0; i < 2; i++)
        prints(tries(SHARED, "\"echo >>/d/file\" \">/d/dir/a\" \">/d/judges\""), "yyn");
}

Test(isolate_boxes, nothing_that_a_run_makes_in_a_shared_directory_stops_the_next)
{
    succeeds("mkdir -m 777 d d/old");
    succeeds(in_box(SHARED " -c /d", "mkdir -m 003 blind; mv old moved; chmod 003 moved; "
                                     "mkdir -m 777 open; touch open/file"));
    prints(tries(SHARED " -c /d", "\">open/file\" \"rmdir blind moved\""), "yy");
}

Test(isolate_boxes, a_shared_directory_that_the_judge_cannot_look_through_is_refused)
{
    if (is_root())
        skip("root can look through any directory");
    const char *cases[][2] = {{"305", "cannot list"}, {"605", "cannot look at"}};
    write_file("d/sub/file", "");
    for (size_t i = 0; i < COUNT(cases); i++)
        exits(fmt("chmod %s d/sub; %s", cases[i][0], in_box(SHARED, "true")), 2, cases[i][1]);
    succeeds(fmt("chmod 705 d/sub; %s", in_box(SHARED, "true")));
}

Test(isolate_boxes, a_path_too_long_to_look_at_does_not_stop_the_next_run)
{
    succeeds(in_box("", "mkdir -p $(printf %0250d/ {1..17})"));
    succeeds(in_box("", "rm -r 0*"));
}

Test(isolate_boxes, an_ordinary_judges_secrets_are_hidden_in_roots_directories)
{
    need_root();
    if (sh("unshare -m mount -t tmpfs none /usr/local/etc").status != 0)
        skip("nothing can be mounted on /usr/local/etc");
    write_file("judge",
               tries("-d /mnt=/usr/local/src", "\"cat /\"{usr/local/etc,mnt}/{public,own,groups}"));
    prints("exec 3<\"$(command -v sbx)\" <judge; unshare -m bash -ec '\n"
           "for d in etc src bin; do mount -t tmpfs -o mode=755 none /usr/local/$d; done\n"
           "cd /usr/local; install -m 755 /dev/fd/3 bin/isolate; install -d -o 4242 bin/home\n"
           "for d in etc src; do touch $d/public; install -m 600 -o 4242 /dev/null $d/own\n"
           "  install -m 640 -g 4242 /dev/null $d/groups; done\n"
           "export HOME=$PWD/bin/home PATH=$PWD/bin:/usr/bin:/bin\n"
           "setpriv --reuid 4242 --regid 4242 --clear-groups \\\n"
           "  bash -ec \"cat {etc,src}/*; isolate --init >/dev/null; exec bash\"'",
           "ynnynn");
}

Test(isolate_boxes, a_run_cannot_close_a_shared_directory_to_its_judge)
{
    succeeds("mkdir -m 777 d d/sub; touch d/sub/output; chmod 722 d/sub/output");
    succeeds(in_box(SHARED, "echo >/d/sub/output && { chmod 0 /d/sub/output /d/sub /d; true; }"));
    prints("stat -c %a d d/sub d/sub/output", "777\n777\n722\n");
}

Test(isolate_boxes, the_box_is_the_programs_during_a_run_and_the_callers_after_it)
{
    succeeds("echo >\"$BOX/private\"; chmod 600 \"$BOX/private\"");
    prints(in_box("", "echo >>private; touch new /tmp/new; stat -c %u . private"),
           "60000\n60000\n");
    prints("find \"$BOX/..\" ! -uid $UID -o ! -gid $(id -g)", "");
}

Test(isolate_boxes, a_file_that_the_judge_linked_in_keeps_the_protection_of_its_mode)
{
    succeeds("echo test | tee fixed free; chmod 666 free; mkdir \"$BOX/sub\"; ln fixed free "
             "\"$BOX/sub\"");
    prints(tries("-c sub", "\"cat fixed\" \">fixed\" \"chmod 666 fixed\" \">free\""), "ynny");
    holds("fixed", "test\n");
}

Test(isolate_boxes, root_can_keep_them_on_overlayfs)
{
    need_root();
    const char *mounted =
        "mkdir -p top; unshare -m bash -ec 'mount -t tmpfs none top; cd top; mkdir l u w m\n"
        "mount -t overlay -o lowerdir=l,upperdir=u,workdir=w none m\n";
    if (sh(fmt("%s'", mounted)).status != 0)
        skip("overlayfs cannot be mounted");
    prints(fmt("%s export XDG_STATE_HOME=$PWD/m; box=$(isolate --init)/box\n"
               "isolate -o out --run /bin/echo hello; cat $box/out'",
               mounted),
           "hello\n");
}

#define LITTER                                                                                     \
    "ln -s /etc/passwd out; mkfifo fifo; mkdir -p shut/in; ln -s / shut/in/link; echo >file; "     \
    "mkdir /tmp/shut; touch /tmp/shut/a; chmod 0 file shut/in shut /tmp/shut /tmp ."

Test(isolate_boxes, links_and_fifos_are_removed_and_closed_directories_opened)
{
    succeeds(in_box("", LITTER));
    prints("cd \"$BOX\"; find . -printf '%p %y\\n' | sort; cat file",
           ". d\n./file f\n./load f\n./shut d\n./shut/in d\n\n");
    succeeds("isolate --cleanup && [ ! -e \"${BOX%/box}\" ]");
}

Test(isolate_boxes, special_files_stay_on_request_and_block_nothing)
{
    succeeds(in_box("--special-files", LITTER));
    succeeds("[ -L \"$BOX/out\" ] && [ -p \"$BOX/fifo\" ]");
    succeeds("isolate --cleanup && [ ! -e \"${BOX%/box}\" ] && [ -e /etc/passwd ]");
}

Test(isolate_boxes, a_tree_of_any_depth_is_tidied)
{
    succeeds(in_box("", "p=$(printf \"a/%.0s\" {1..1500}); mkdir -p $p; ln -s / $p/link"));
    prints("find \"$BOX\" -type l; isolate --cleanup", "");
}

Test(isolate_boxes, a_link_that_a_run_left_leads_no_later_run_out)
{
    write_file("../outside/victim", "safe\n");
    succeeds(in_box("--special-files -E OUTSIDE", "ln -s $OUTSIDE/victim out; ln -s $OUTSIDE dir"));
    exits(in_box("--special-files -o out", "echo hit"), 2, "cannot open /box/out");
    exits(in_box("--special-files -i out", "cat"), 2, "cannot open /box/out");
    exits(in_box("--special-files -d /d=\"$BOX/dir\"", "true"), 2, "symbolic link");
    exits(in_box("--special-files -d /box/dir/new=/usr", "true"), 2, "cannot make");
    exits(in_box("--special-files -M \"$BOX/dir/victim\"", "true"), 2, "symbolic link");
    prints("cd \"$OUTSIDE\"; ls; cat victim", "victim\nsafe\n");
}

Test(isolate_boxes, a_link_that_a_run_left_leads_no_meta_file_out_however_the_call_ends)
{
    static const char *const calls[] = {"--run /bin/true", "--bogus", "-d /absent --run /bin/true",
                                        "--version", "--cleanup"};
    write_file("../outside/victim", "safe\n");
    succeeds("mkdir -m 777 d");
    succeeds(in_box(SHARED " -E OUTSIDE", "ln -s $OUTSIDE /tmp/dir; ln -s $OUTSIDE /d/dir"));
    for (size_t i = 0; i < COUNT(calls); i++) {
        exits(fmt("isolate -M \"${BOX%%/box}/tmp/dir/victim\" %s", calls[i]), 2, "symbolic link");
        exits(fmt("isolate -M d/dir/victim %s " SHARED, calls[i]), 2, "symbolic link");
    }
    exits("isolate -b 9 -M d/dir/victim " SHARED " --run /bin/true", 2, "symbolic link");
    holds("\"$OUTSIDE/victim\"", "safe\n");
}

Test(isolate_boxes, a_meta_file_in_the_box_cannot_be_forged_or_blocked)
{
    const char *failed = "exitcode:3 status:RE message:Exited with error status 3 ";
    const char *forge =
        "echo exitcode:0 >new; cat new >meta; chmod 0 meta; mv new meta; rm -f meta; exit 3";
    exits(in_box("-M \"$BOX/meta\"", forge), 1, "Read-only file system");
    cr_assert_str_eq(fate_in("\"$BOX/meta\""), failed);

    write_file("../outside/victim", "safe\n");
    static const char *const traps[] = {"ln -s $OUTSIDE/victim meta", "mkfifo meta",
                                        "mkdir -p meta/a", "ln load meta"};
    for (size_t i = 0; i < COUNT(traps); i++) {
        succeeds(in_box("--special-files -E OUTSIDE", fmt("rm meta; %s", traps[i])));
        exits(in_box("-M \"$BOX/meta\"", "./load && exit 3"), 1, "");
        cr_assert_str_eq(fate_in("\"$BOX/meta\""), failed);
    }
    holds("\"$OUTSIDE/victim\"", "safe\n");
}

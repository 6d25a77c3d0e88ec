/* sbx learn: what it tries, asks, prints and writes. */
#include "learn.h"

#include "support/console.h"

#include <unistd.h>

void learn_enter(void)
{
    internet_enter();
    need_namespaces();
    write_file("../asked", "");
    write_file("../outside/yes", "#!/bin/sh\necho \"$1\" >>\"${0%/*}/../asked\"\n");
    write_file("../outside/no", "#!/bin/sh\necho \"$1\" >>\"${0%/*}/../asked\"\nexit 1\n");
    succeeds("chmod +x $OUTSIDE/yes $OUTSIDE/no; mkdir ~/out ~/other");
}

LEARN_SUITE(learn);

#define WRITES "-c 'echo a >~/out/f'"
#define WRITE_LINES "# sh writes ~/out/f\nwrite = ~/out\n"

/* Hides what depends on the machine in a reason. */
#define PLAIN " | sed \"s,$HOME,~,; s/^# [a-z]*sh /# sh /\""

/* The lines that `sbx learn ARGUMENTS` prints, without comments and sections. */
static const char *lines_of(const char *arguments)
{
    return fmt("sbx learn %s | sed -n '/^[a-z]/p'", arguments);
}

Test(learn, a_command_that_passes_gets_no_line_and_no_file)
{
    exits("sbx learn --write -- true", 0, "passes under the policy as it is");
    is_false("test -e sbx.ini");
}

Test(learn, each_line_is_printed_with_its_reason_and_unneeded_ones_are_left_out)
{
    prints("sbx learn " YES "-c 'echo a >~/other/f; echo a >~/out/f'" PLAIN,
           "[filesystem]\n" WRITE_LINES);
    holds("../asked", "write = ~/other\nwrite = ~/out\n");
    is_false("test -e sbx.ini");
}

Test(learn, a_write_that_is_not_needed_does_not_take_the_place_of_a_read)
{
    write_file("../outside/tool/data", "");
    succeeds("mkdir $OUTSIDE/out");
    prints(lines_of(YES "--root system -c \"cat $OUTSIDE/tool/data || exit; "
                        "touch $OUTSIDE/tool/log; touch $OUTSIDE/out/f\""),
           succeeds("echo read = $OUTSIDE/tool/data; echo write = $OUTSIDE/out"));
}

Test(learn, no_run_keeps_a_change)
{
    need_program("git");
    write_file("../outside/log", "old\n");
    write_file("../outside/mounted/file", "old\n");
    write_file("../home/.toolrc", "old\n");
    write_file("kept", "old\n");
    const char *options = "--cache ~/.tool --mount $OUTSIDE/mounted:/tmp/m:rw";
    const char *state = "find $T -type f ! -name asked ! -path '*/.cache/sbx/*/project' "
                        "\\( -path \"$HOME/*\" -o -path \"$PWD/*\" -o -path \"$OUTSIDE/*\" \\) "
                        "-exec cksum {} + | sort";
    succeeds(fmt("git init -q; sbx %s -c 'echo old >~/.tool/entry'", options));
    const char *command = "-c 'set -e; grep -q old ~/.tool/entry; rm kept; for f in new .git/new "
                          "~/.toolrc ~/.tool/entry /tmp/m/file ~/out/f ../outside/log; "
                          "do echo new >$f; done'";
    const char *before = succeeds(state);
    const char *found = succeeds(lines_of(fmt(YES "%s %s", options, command)));
    cr_assert_str_eq(succeeds(state), before);
    cr_assert_str_eq(found, succeeds("printf 'write = %s\\n' .git '~/out' $OUTSIDE/log"));
    succeeds(fmt("sbx %s -w .git -w ~/out -w $OUTSIDE/log %s", options, command));
    holds("../outside/log", "new\n");
}

Test(learn, a_back_end_that_cannot_discard_changes_runs_nothing)
{
    need_landlock();
    refused("sbx learn -p ci --backend landlock -- touch ran", "overlay");
    refused("sbx learn --backend none -- touch ran", "overlay");
    is_false("test -e ran");
}

Test(learn, it_works_on_bubblewrap)
{
    if (sh("sbx --backend bwrap --waive drop_root --overlay . -- true").status != 0)
        skip("there is no bubblewrap with overlays");
    prints(lines_of(YES "--backend bwrap --waive drop_root "
                        "-c 'touch made; echo a >~/out/f'"),
           "write = ~/out\n");
    is_false("test -e made -o -e ~/out/f");
}

Test(learn, project_paths_system_paths_caches_and_presets_need_no_question)
{
    need_program("git");
    succeeds("git init -q; mkdir -p ~/.cache/tool");
    prints(lines_of(NO "-- touch .git/new"), "write = .git\n");
    prints(lines_of(NO "--root system -- cat /etc/os-release /etc/shells"),
           "read = /etc/os-release\nread = /etc/shells\n");
    prints(lines_of(NO "--home readonly -- touch ~/.cache/tool/new"), "cache = ~/.cache/tool\n");
    write_file("Makefile", "all:\n\ttest -n \"$$CMAKE_GENERATOR\"\n");
    prints(fmt("CMAKE_GENERATOR=Ninja %s", lines_of(NO "-- make")), "extends = c\n");
    prints(fmt("CFLAGS=-g %s", lines_of(NO "-- printenv CFLAGS")), "env_keep = CFLAGS\n");
    holds("../asked", "");
}

Test(learn, a_host_is_not_reached_unless_the_answer_is_yes)
{
    need_program("curl");
    const char *command = "-- curl -sf http://example.org/wanted";
    exits(online(fmt("sbx learn --network proxy " NO "%s", command)), 1, "no safe line is left");
    holds("../asked", "allow_host = example.org:80\n");
    assert_lacks(served(), "wanted");
    prints(online(lines_of(fmt(YES "%s", command))), "allow_host = example.org:80\n");
    assert_contains(served(), "wanted");
}

Test(learn, with_nobody_to_ask_a_line_is_only_proposed)
{
    struct result result = sh("setsid -w sbx learn --write " WRITES);
    cr_assert_eq(result.status, 1);
    assert_contains(result.out, "# Proposed, but not tried:\n# [filesystem]\n");
    assert_contains(result.out, "\n# write = ~/out\n");
    assert_lacks(result.err, "run 2");
    assert_contains(result.err, "nothing was written");
    is_false("test -e sbx.ini");
}

Test(learn, the_question_is_asked_on_the_terminal)
{
    struct console console;
    console_open(&console, "sbx learn --write " WRITES);
    console_await(&console, "try the command with `write = ~/out`?");
    console_type(&console, "y\r");
    console_await(&console, "wrote these lines");
    cr_assert_eq(console_finish(&console), 0);
    assert_contains(read_file("sbx.ini"), "write = ~/out\n");
}

Test(learn, a_secret_a_hook_and_a_start_up_file_are_never_offered)
{
    need_program("git");
    static const char *const commands[] = {
        "cat ~/.ssh/id_rsa",  "cat private/key", "echo >.git/hooks/pre-commit",
        "echo >>.git/config", "echo >>.envrc",   "echo >~/bin/ls",
    };
    write_file("../home/.ssh/id_rsa", "key");
    write_file("private/key", "key");
    write_file(".envrc", "");
    write_file("sbx.ini", "[filesystem]\nhide = private\n");
    succeeds("git init -q; mkdir -p .git/hooks ~/bin");
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++) {
        struct result result = sh(fmt("sbx learn " YES "-c '%s'", commands[i]));
        cr_expect_eq(result.status, 1, "%s", commands[i]);
        cr_expect_str_eq(result.out, "");
        assert_contains(result.err, "no line is offered for");
    }
    exits("sbx learn --home readonly " YES "-- touch ~/new", 1, "start-up or system files");
    holds("../asked", "");
}

Test(learn, trust_is_neither_recorded_nor_bypassed)
{
    exits("sbx learn --write " YES WRITES, 0, "they need trust");
    prints("sbx trust --list", "");
    refused("sbx learn -- true", "sbx.ini is not trusted");
    succeeds("sbx trust; sbx " WRITES);
}

Test(learn, writing_keeps_comments_the_mark_line_ends_and_the_mode)
{
    write_file("sbx.ini", "\xef\xbb\xbf[FileSystem] ; one\r\nhide = a, # two\r\n  b\r\n\r\n"
                          "# three\r\n[limits]\r\ntimeout = 1m");
    succeeds("chmod 640 sbx.ini; CFLAGS=-g sbx learn --write " YES "-c 'printenv CFLAGS >~/out/f'");
    prints("stat -c %a sbx.ini; ls; cat sbx.ini" PLAIN,
           "640\nsbx.ini\n\xef\xbb\xbf[FileSystem] ; one\r\nhide = a, # two\r\n  b\r\n"
           "# sh writes ~/out/f\r\nwrite = ~/out\r\n\r\n# three\r\n[limits]\r\ntimeout = 1m\r\n\r\n"
           "[environment]\r\n# CFLAGS is set outside, and was not passed in\r\n"
           "env_keep = CFLAGS\r\n");
}

Test(learn, writing_keeps_an_ordinary_users_second_group)
{
    if (geteuid() != 0)
        skip("only root can choose the groups of a process");
    write_file("sbx.ini", "# shared\n");
    succeeds("cp \"$(command -v sbx)\" $OUTSIDE; chmod 755 $T; chown -R 65534:100 . ~\n"
             "CFLAGS=-g setpriv --reuid 65534 --regid 65534 --groups 100 "
             "$OUTSIDE/sbx learn --write -- printenv CFLAGS");
    prints("grep -c env_keep sbx.ini; stat -c %g sbx.ini", "1\n100\n");
}

Test(learn, writing_keeps_utf16)
{
    for (int big = 0; big < 2; big++) {
        const char *encoding = big ? "UTF-16BE" : "UTF-16LE";
        write_file("../text", "\xef\xbb\xbf# \xc3\xa9 \xf0\x9f\x99\x82\n");
        succeeds(
            fmt("iconv -f UTF-8 -t %s ../text >sbx.ini; sbx learn --write " YES WRITES, encoding));
        prints(fmt("iconv -f %s -t UTF-8 sbx.ini" PLAIN, encoding),
               "\xef\xbb\xbf# \xc3\xa9 \xf0\x9f\x99\x82\n\n[filesystem]\n" WRITE_LINES);
    }
}

Test(learn, a_replaced_value_becomes_a_comment)
{
    write_file("sbx.ini", "[filesystem]\nreadonly = yes # why\n");
    succeeds("sbx learn --write " YES "-- touch new");
    assert_contains(read_file("sbx.ini"), "\n# readonly = yes # why\n");
    succeeds("sbx -- touch new");
}

Test(learn, lines_go_into_the_selected_step_which_may_be_new)
{
    write_file("sbx.ini", "[step build]\ntimeout = 1m\n[step test]\n");
    succeeds("sbx learn --write --step Build " YES WRITES);
    succeeds("sbx -- true; sbx learn --write --step deploy " YES WRITES);
    prints("cat sbx.ini" PLAIN,
           "[step build]\ntimeout = 1m\n" WRITE_LINES "[step test]\n\n[step deploy]\n" WRITE_LINES);
}

Test(learn, an_odd_name_cannot_add_a_line)
{
    write_file("../script", "echo >\"$(echo ~/x*)\"/\"$(printf 'f\\nnested = yes\\r\\033')\"");
    succeeds("mkdir ~/$'x\\nnetwork = host'");
    exits("sbx learn --write " YES "-c \"$(cat ../script)\"", 1, "cannot spell it");
    is_false("test -e sbx.ini");
    succeeds("rmdir ~/x*; mkdir ~/'x, \"y\" #${HOME};*'; sbx learn --write " YES
             "-c \"$(cat ../script)\"");
    prints("wc -l <sbx.ini; grep -c '^[a-z]' sbx.ini", "3\n1\n");
    assert_contains(read_file("sbx.ini"), "f\\x0anested = yes\\x0d\\x1b\n");
    succeeds("sbx -p ./sbx.ini -c \"$(cat ../script)\"");
}

Test(learn, a_file_that_changed_meanwhile_or_leads_out_of_the_project_is_left_alone)
{
    write_file("sbx.ini", "# old\n");
    write_file("../outside/yes", "#!/bin/sh\necho '# new' >\"${0%/*}/../project/sbx.ini\"\n");
    refused("sbx learn --write " YES WRITES, "changed while the command ran");
    holds("sbx.ini", "# new\n");
    refused("mv sbx.ini ../outside/own.ini; ln -s ../outside/own.ini sbx.ini; "
            "sbx learn --write " YES WRITES,
            "link");
    holds("../outside/own.ini", "# new\n");
}

Test(learn, bad_input_runs_nothing)
{
    refused("sbx learn --write", "no command");
    refused("sbx learn --stdout out -- true", "learn does not take --stdout");
    refused("sbx learn --step 'a b' -- true", "--step: a step needs a name");
    refused("sbx learn --step $'a]\\nnested = yes\\n[step a' -- true", "--step");
    refused("sbx learn --ask ./answer -- true", "writable directory");
    refused("sbx learn --tighten --root host -- true", "--root");
    write_file("sbx.ini", "[filesystem]\nwrit = .\n");
    refused("sbx learn --write -- true", "sbx.ini:2");
    refused("sbx learn --write --discover no -- true", "does not read it");
    holds("sbx.ini", "[filesystem]\nwrit = .\n");
}

Test(learn, a_signal_ends_the_search_and_nothing_is_written)
{
    write_file("../outside/yes", "#!/bin/sh\nkill -TERM $PPID; exec sleep 60\n");
    exits("sbx learn --write " YES WRITES, 143, "nothing was written");
    is_false("test -e sbx.ini");
}

Test(learn, tightening_leaves_only_the_paths_that_were_used)
{
    write_file("../home/other/used", "a");
    write_file("../home/other/unused", "b");
    write_file("../outside/used", "c");
    write_file("sbx.ini", "[filesystem]\nwrite = ~/out\n");
    const char *command = "-c 'cat ~/other/used ../outside/used >made'";
    succeeds(fmt("sbx trust; sbx learn --write --tighten " NO "%s; sbx trust; sbx %s", command,
                 command));
    holds("made", "ac");
    holds("../asked", "");
    cr_assert_str_eq(explained("", "root.value"), "system");
    is_false("sbx -c 'test -e ~/other/unused -o -e ~/out -o -e ../outside/no -o -e /etc/shells'");
    const char *once = read_file("sbx.ini");
    succeeds(fmt("sbx learn --write --tighten " NO "%s", command));
    holds("sbx.ini", once);
}

Test(learn, tightening_keeps_a_file_that_is_only_tested_for)
{
    write_file("../outside/tool/used", "");
    write_file("../outside/tool/tested", "");
    const char *command = "-c 'cd ../outside/tool; cat used && test -e tested'";
    succeeds(fmt("sbx learn --write --tighten " NO "%s; sbx trust; sbx %s", command, command));
    cr_assert_str_eq(explained("", "root.value"), "system");
}

Test(learn, tightening_leaves_only_the_hosts_that_were_used)
{
    need_program("curl");
    write_file("sbx.ini", "[network]\nallow_host =\n  *.example.org,\n  other.test\n");
    succeeds(
        online("sbx trust; sbx learn --write --tighten -- curl -sf www.example.org; sbx trust\n"
               "sbx -- curl -sf www.example.org"));
    prints("grep '^allow_host' sbx.ini", "allow_host =\nallow_host = www.example.org:80\n");
    exits(online("sbx -- curl -sf other.test"), 22, "blocked other.test:80");
}

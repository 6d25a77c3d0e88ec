/* The scratch home: what is read-only, and what is saved before it is thrown away. */
#include "behaviour/session.h"
#include "support/sandbox.h"

#include <string.h>

SANDBOX_SUITE(scratch_home);

#define COPIES "~/.local/state/sbx/discarded-1"
#define READ_ONLY "Read-only file system"
#define NATIVE "sbx -q --backend native"
#define BWRAP "sbx -q --backend bwrap --waive drop_root"

/* Defines a test for each back end that has a scratch home. The body runs `sbx`. */
#define ON_BOTH(name)                                                                              \
    static void name(const char *sbx);                                                             \
    Test(scratch_home, name##_on_native)                                                           \
    {                                                                                              \
        name(NATIVE);                                                                              \
    }                                                                                              \
    Test(scratch_home, name##_on_bwrap)                                                            \
    {                                                                                              \
        need_program("bwrap");                                                                     \
        if (sh("bwrap --help | grep -q tmp-overlay").status != 0)                                  \
            skip("this bubblewrap has no overlays");                                               \
        name(BWRAP);                                                                               \
    }                                                                                              \
    static void name(const char *sbx)

/* The directory that a warning names. */
static const char *copy_in(const char *warning)
{
    const char *lead = "a copy is in ";
    assert_contains(warning, lead);
    const char *path = strstr(warning, lead) + strlen(lead);
    return fmt("%.*s", (int)strcspn(path, "\"\\\n"), path);
}

static const char *run_and_find_copy(const char *sbx, const char *script)
{
    return copy_in(succeeds(fmt("%s -c '%s' 2>&1", sbx, script)));
}

ON_BOTH(a_move_into_an_existing_directory_fails_and_the_file_stays)
{
    succeeds("mkdir ~/p ~/archive && echo work >~/p/thesis");
    exits(fmt("cd ~/p && %s -- mv thesis ~/archive/", sbx), 1, READ_ONLY);
    holds("~/p/thesis", "work\n");
    succeeds(fmt("cd ~/p && %s -w ~/archive -- mv thesis ~/archive/", sbx));
    holds("~/archive/thesis", "work\n");
}

ON_BOTH(an_existing_file_cannot_be_written_replaced_or_removed)
{
    succeeds("echo old >~/notes && echo work >thesis");
    exits(fmt("%s -c 'echo new >>~/notes || exit 1'", sbx), 1, READ_ONLY);
    exits(fmt("%s -- mv thesis ~/notes", sbx), 1, "busy");
    exits(fmt("%s -- rm -f ~/notes", sbx), 1, "busy");
    prints(fmt("%s -- cat thesis ~/notes", sbx), "work\nold\n");
}

Test(scratch_home, an_existing_link_cannot_be_replaced)
{
    succeeds("mkdir ~/real && ln -s real ~/link && ln -s nowhere ~/dangling");
    exits("sbx -- rm ~/link", 1, "busy");
    exits("sbx -- ln -sf other ~/dangling", 1, "busy");
    exits("sbx -- touch ~/link/new", 1, READ_ONLY);
    prints("sbx -- readlink ~/link ~/dangling", "real\nnowhere\n");
}

ON_BOTH(rules_beneath_a_read_only_entry_still_apply)
{
    succeeds("mkdir -p ~/src/p ~/src/q ~/snap/firefox && echo secret >~/snap/firefox/key &&"
             "echo shown >$OUTSIDE/file");
    prints(
        fmt("cd ~/src/p && %s --mount $OUTSIDE:$HOME/src/new -c 'cat ../new/file | tee made'", sbx),
        "shown\n");
    holds("~/src/p/made", "shown\n");
    exits(fmt("cd ~/src/p && %s -- touch ../q/new", sbx), 1, READ_ONLY);
    exits(fmt("%s -- cat ~/snap/firefox/key", sbx), 1, "firefox/key: ");
}

ON_BOTH(a_fifo_in_a_read_only_entry_does_not_reach_the_host)
{
    succeeds("mkdir ~/d && mkfifo ~/d/fifo");
    const char *write = "dd if=/dev/zero of=$HOME/d/fifo count=1 oflag=nonblock conv=nocreat";
    exits(fmt("exec 3<>~/d/fifo; %s -- %s", sbx, write), 1, "No such device or address");
    succeeds(fmt("exec 3<>~/d/fifo; %s -w ~/d -- %s", sbx, write));
}

ON_BOTH(toolchains_directories_are_writable_and_their_neighbours_are_not)
{
    succeeds("mkdir -p ~/go/src ~/miniconda3");
    prints(fmt("%s -c 'mkdir -p ~/go/pkg/mod && echo x >~/go/pkg/mod/f' 2>&1", sbx), "");
    exits(fmt("%s -- touch ~/go/src/f", sbx), 1, READ_ONLY);
    holds(fmt("%s/miniconda3/f", run_and_find_copy(sbx, "echo x >~/miniconda3/f")), "x\n");
    prints("find ~/go ~/miniconda3 -mindepth 1 -printf '%f\n'", "src\n");
}

ON_BOTH(what_is_moved_to_a_new_name_or_a_dot_directory_is_saved)
{
    succeeds("mkdir -p ~/.hidden ~/.local/state d && echo 1 >a && echo 2 >b && echo 3 >d/c &&"
             "echo 4 >e && ln -s /etc/passwd d/link");
    const char *copy = run_and_find_copy(sbx, "mv a ~/new && mv b d ~/.hidden/ &&"
                                              "mv e ~/.local/state/ && chmod 0 ~/new ~/.hidden/d");
    prints(fmt("cd %s && cat new .hidden/b .hidden/d/c .local/state/e && readlink .hidden/d/link",
               copy),
           "1\n2\n3\n4\n/etc/passwd\n");
    prints("cd; ls -A . .hidden", ".:\n.hidden\n.local\n\n.hidden:\n");
}

ON_BOTH(the_report_says_where_the_copy_is)
{
    json_t *report = parse_json(succeeds(fmt("%s --report - --capture -c 'echo x >~/new'", sbx)));
    holds(fmt("%s/new", copy_in(field(report, "warnings"))), "x\n");
}

ON_BOTH(a_batch_saves_each_jobs_changes)
{
    write_file("jobs", "{\"command\": \"echo x >~/new\"}\n");
    holds(fmt("%s/new", copy_in(succeeds(fmt("sbx batch %s <jobs", sbx + strlen("sbx"))))), "x\n");
}

ON_BOTH(a_copy_is_saved_when_sbx_is_killed)
{
    succeeds(
        fmt("echo work >thesis; mkfifo said; cat said >log & reader=$!\n"
            "setsid %s -c 'mv thesis ~/new; sleep 0.2; touch ready; sleep 60' 2>said &" UNTIL_READY
            "kill -KILL -- -$!; wait $reader",
            sbx));
    holds(fmt("%s/new", copy_in(read_file("log"))), "work\n");
}

Test(scratch_home, a_copy_is_private_whatever_the_umask_and_hidden_from_later_runs)
{
    const char *copy = run_and_find_copy("umask 777; sbx", "umask 0; mkdir ~/d; echo x >~/d/f");
    prints(fmt("cd %s && stat -c %%a .. . d d/f", copy), "700\n700\n700\n600\n");
    exits(fmt("sbx -- cat %s/d/f", copy), 1, "No such file");
}

Test(scratch_home, only_changed_content_is_saved)
{
    succeeds("echo aaa >~/.rc && echo bbb >other && touch -r ~/.rc other");
    prints("sbx -c ': >>~/.rc; mkdir ~/.cache; echo x >~/.cache/x' 2>&1; ls -A ~", ".rc\n");
    holds(fmt("%s/.rc", run_and_find_copy("sbx", "mv other ~/.rc")), "bbb\n");
}

ON_BOTH(a_hidden_name_is_never_saved)
{
    const char *said =
        succeeds(fmt("%s --hide ~/'**/*.key' -c 'cd; mkdir .ssh d; echo x | tee .ssh/id d/a.key "
                     "d/plain' 2>&1",
                     sbx));
    assert_contains(said, "~/.ssh/id, ~/d/a.key; no copy was saved, as the policy hides");
    prints(fmt("find %s -type f -printf '%%P\n'", copy_in(said)), "d/plain\n");
}

Test(scratch_home, a_file_that_is_too_large_is_named_and_the_others_are_saved)
{
    const char *said = succeeds("sbx -q -c 'truncate -s 65M ~/big; echo x >~/small' 2>&1");
    assert_contains(said, "~/big; too large to save");
    prints(fmt("ls %s", copy_in(said)), "small\n");
}

Test(scratch_home, a_copy_that_cannot_be_written_is_a_warning)
{
    succeeds("touch $OUTSIDE/file");
    exits("XDG_STATE_HOME=$OUTSIDE/file sbx -q -c 'echo x >~/new'", 0, "~/new; cannot save a copy");
}

Test(scratch_home, copies_go_after_seven_days)
{
    succeeds("mkdir -p " COPIES " && cd " COPIES " && mkdir old recent && touch old/f &&"
             "touch -d '8 days ago' old && touch -d '6 days ago' recent");
    prints("sbx -- true && ls " COPIES, "recent\n");
}

Test(scratch_home, the_oldest_copies_go_when_all_pass_a_gibibyte)
{
    succeeds("mkdir -p " COPIES " && cd " COPIES " && for n in 1 2 3; do mkdir day$n &&"
             "truncate -s 400M day$n/f && touch -d \"$n days ago\" day$n || exit; done");
    holds(fmt("%s/new", run_and_find_copy("sbx", "echo x >~/new")), "x\n");
    prints("ls " COPIES " | grep ^day", "day1\nday2\n");
}

Test(scratch_home, a_session_saves_a_copy_when_it_stops_and_when_it_closes)
{
    succeeds("mkdir ~/archive && echo work >thesis && sbx session open s --idle 1m");
    exits("sbx session exec s -- mv thesis ~/archive/", 1, READ_ONLY);
    const char *stopped =
        succeeds("sbx session exec s -- mv thesis ~/new && sbx session stop s 2>&1");
    const char *closed =
        succeeds("sbx session exec s -c 'echo x >~/.rc' && sbx session close s 2>&1");
    holds(fmt("%s/new", copy_in(stopped)), "work\n");
    holds(fmt("%s/.rc", copy_in(closed)), "x\n");
}

Test(scratch_home, a_session_saves_a_copy_when_its_server_is_killed)
{
    open_session("");
    succeeds("sbx session exec s -c 'echo x >~/new'");
    succeeds(fmt("kill -KILL %s" UNTIL("grep -q copy " SESSION_DIRECTORY "/notes"), holder_pid()));
    holds(fmt("%s/new", copy_in(succeeds("sbx session close s 2>&1"))), "x\n");
}

Test(scratch_home, an_idle_session_saves_a_copy_that_cache_list_shows)
{
    succeeds("sbx session open s --idle 1s && sbx session exec s -c 'echo x >~/new' &&"
             "while sbx session list | grep -qw ^s; do sleep 0.1; done");
    holds(COPIES "/*/new", "x\n");
    assert_contains(succeeds("sbx cache list"), "/discarded-1/");
}

ON_BOTH(a_disposable_home_takes_every_write_and_saves_nothing)
{
    write_file("../home/notes", "old\n");
    prints(fmt("%s --home disposable -c 'cd && echo new >>notes && cat notes'", sbx), "old\nnew\n");
    prints("cd; ls -A; cat notes", "notes\nold\n");
    exits("sbx --home disposable -c 'echo x >~/notes'", 0, "thrown away: ~/notes");
}

Test(scratch_home, a_discovered_policy_needs_trust_for_a_disposable_home)
{
    write_file("sbx.ini", "[filesystem]\nhome = disposable\n");
    runs_nothing("", "disposable", "trust");
    succeeds("sbx trust && sbx -- true");
}

Test(scratch_home, explain_agrees_with_what_a_write_does)
{
    static const char *const cases[][2] = {
        {"docs/f", "read-only"},       {"notes", "read-only"},
        {"go/src/f", "read-only"},     {"go/pkg/f", "as it is a cache"},
        {".cache/f", "it is a cache"}, {"new", "once a copy is saved"},
        {".config/f", "is saved"},     {"miniconda3/f", "is saved"},
    };
    succeeds("cd && mkdir -p docs go/src go/pkg .cache .config miniconda3 && touch notes");
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const char *explanation = succeeds(fmt("sbx explain ~/%s", cases[i][0]));
        struct result write = sh(fmt("sbx -c 'echo x >~/%s'", cases[i][0]));
        assert_contains(explanation, cases[i][1]);
        cr_assert_eq(write.status == 0, strstr(explanation, ": writable") != NULL, "%s",
                     explanation);
        cr_assert_eq(!strstr(write.err, "a copy is in"), !strstr(explanation, "is saved"), "%s",
                     explanation);
    }
}

Test(scratch_home, explain_denials_gives_the_line_for_a_read_only_entry)
{
    succeeds("mkdir ~/archive && touch thesis");
    exits("sbx --explain-denials -- mv thesis ~/archive/", 1, "write = ~/archive");
}

ON_BOTH(a_home_with_thousands_of_entries_works)
{
    succeeds("cd && seq 1500 | xargs mkdir && seq -f f%g 1500 | xargs touch");
    exits(fmt("ulimit -n 256; %s -- touch ~/999/new", sbx), 1, READ_ONLY);
    exits(fmt("%s -- touch ~/f999", sbx), 1, READ_ONLY);
    succeeds(fmt("%s -c 'mkdir -p ${XDG_CACHE_HOME:-~/.cache}/tool'", sbx));
}

ON_BOTH(a_cache_directory_that_is_a_link_works_like_a_real_one)
{
    succeeds(
        "cd $OUTSIDE && mkdir cache cargo && echo old >cache/f && echo secret >cargo/credentials &&"
        "ln -s $PWD/cache ~/.cache && ln -s $PWD/cargo ~/.cargo");
    prints(fmt("%s -c 'echo new >>~/.cache/f && cat ~/.cache/f' 2>&1", sbx), "old\nnew\n");
    holds("~/.cache/f", "old\n");
    holds(fmt("%s/.cargo/config", run_and_find_copy(sbx, "echo x >~/.cargo/config")), "x\n");
    exits(fmt("%s -- cat ~/.cargo/credentials", sbx), 1, "credentials: ");
    prints(
        fmt("%s -p go -c 'echo kept >~/.cache/go-build/f' && %s -p go -- cat ~/.cache/go-build/f",
            sbx, sbx),
        "kept\n");
}

Test(scratch_home, a_link_into_the_project_is_really_written)
{
    succeeds("mkdir config && ln -s $PWD/config ~/.config && sbx -c 'echo x >~/.config/f'");
    holds("config/f", "x\n");
}

Test(scratch_home, a_failure_with_a_single_writable_file_names_the_cause_and_the_fix)
{
    succeeds("echo a >~/.tool.json");
    exits("sbx -w ~/.tool.json -- sed -i s/a/b/ ~/.tool.json", 4,
          ".tool.json is a mount point, so it can be written in place but not replaced");
    prints("sbx -w ~/.tool.json -c 'echo b >~/.tool.json' 2>&1; cat ~/.tool.json", "b\n");
}

Test(scratch_home, more_files_can_be_hidden_and_protected_than_there_are_descriptors)
{
    succeeds("seq 1500 | xargs mkdir && seq -f %g/.env 1500 | xargs touch");
    exits("ulimit -n 1024; sbx -p agent -- cat 999/.env", 1, "Permission denied");
    exits("ulimit -n 1024; sbx --protect '**/.env' -- touch 999/.env", 1, READ_ONLY);
    succeeds("ulimit -n 1024; sbx -p agent -- touch 999/new && test -e 999/new");
}

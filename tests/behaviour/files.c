/* What a command can read and change of the host's files. */
#include "support/sandbox.h"

#include "base/arena.h"

SANDBOX_SUITE(files);

Test(files, the_project_is_writable)
{
    succeeds("echo old >old; sbx -c 'mkdir -p a/b && echo new >a/b/new && mv old a/ && ln -s a l'");
    holds("l/b/new a/old", "new\nold\n");
}

Test(files, nothing_outside_the_project_changes_unless_granted)
{
    const char *changes[] = {"echo x >>f", "touch new",   "rm f",          "mv f g",
                             "mkdir d",    "chmod 600 f", "touch -d @1 f", "ln -s f l"};
    const char *state = "find $OUTSIDE -mindepth 1 -printf '%p %s %m %T@\\n'";
    for (size_t i = 0; i < COUNT(changes); i++) {
        succeeds("rm -rf $OUTSIDE/*; echo kept >$OUTSIDE/f; chmod a+w $OUTSIDE $OUTSIDE/f");
        const char *before = succeeds(state);
        denied(fmt("sbx -c 'cd ../outside && %s'", changes[i]));
        prints(state, before);
        succeeds(fmt("sbx -w $OUTSIDE -c 'cd ../outside && %s'", changes[i]));
        cr_assert_str_neq(succeeds(state), before, "%s", changes[i]);
    }
}

Test(files, links_do_not_carry_writes_out)
{
    write_file("../outside/f", "kept\n");
    denied("ln -s $OUTSIDE/f soft; sbx -c 'echo x >soft'");
    denied_with("sbx -c 'ln ../outside/f hard && echo x >hard'", "Invalid cross-device link");
    holds("$OUTSIDE/f", "kept\n");
    succeeds("sbx -w $OUTSIDE -c 'echo x >soft'");
}

Test(files, a_single_file_can_be_granted)
{
    succeeds("touch $OUTSIDE/{a,b}; sbx -w $OUTSIDE/a -c 'echo x >../outside/a'");
    holds("$OUTSIDE/a", "x\n");
    denied("sbx -w $OUTSIDE/a -c 'echo x >../outside/b'");
}

Test(files, a_missing_write_directory_is_made_only_with_a_slash)
{
    runs_nothing("-w $OUTSIDE/out", "out", "");
    write_file("p.ini", "[filesystem]\nwrite = ${OUTSIDE}/out/deep/\n");
    runs_nothing("-p p.ini -r nowhere", "nowhere", "");
    succeeds("test ! -e $OUTSIDE/out && sbx -p p.ini -c 'echo x >../outside/out/deep/f'");
    holds("$OUTSIDE/out/deep/f", "x\n");
}

Test(files, readonly_turns_every_write_into_read)
{
    write_file("p.ini", "[filesystem]\nreadonly = yes\nwrite = ${OUTSIDE}\n");
    denied("sbx -p p.ini -- touch new");
    denied("sbx -p p.ini -- touch $OUTSIDE/new");
    succeeds("sbx -p p.ini -c 'cat p.ini >/tmp/copy'");
    succeeds("sed -i s/yes/no/ p.ini; sbx -p p.ini -- touch new $OUTSIDE/new");
}

Test(files, credentials_in_the_home_directory_are_hidden)
{
    const char *secrets = ".ssh/id .aws/credentials .gnupg/key .azure/token .kube/config"
                          " .config/gcloud/token .config/gh/hosts.yml .docker/config.json .netrc"
                          " .npmrc .pypirc .git-credentials .cargo/credentials.toml"
                          " .m2/settings.xml .gradle/gradle.properties Library/Keychains/login"
                          " .bash_history .zsh_history .mozilla/firefox/cookies"
                          " .config/google-chrome/Cookies .config/plain";
    succeeds(fmt("cd; for f in %s; do mkdir -p $(dirname $f); echo $f >$f; done", secrets));
    prints(fmt("sbx -c 'cd; cat %s; true'", secrets), ".config/plain\n");
    prints(fmt("sbx --home readonly -c 'cd; cat %s; true'", secrets), ".config/plain\n");
    prints(fmt("sbx -w ~ -c 'cd; cat %s; true'", secrets), ".config/plain\n");
    prints("sbx -r ~/.ssh -c 'cat ~/.ssh/id'", ".ssh/id\n");
}

Test(files, a_secret_that_is_a_link_is_hidden_at_its_target_too)
{
    write_file("../outside/keys/id", "secret\n");
    prints("sbx -- cat $OUTSIDE/keys/id", "secret\n");
    denied("ln -s $OUTSIDE/keys ~/.ssh; sbx -- cat ~/.ssh/id");
    denied("sbx -- cat $OUTSIDE/keys/id");
}

Test(files, a_hidden_file_never_reads_as_empty_and_cannot_be_uncovered)
{
    write_file("secret", "text\n");
    write_file("vault/key", "text\n");
    const char *tries[] = {"cat secret",
                           "cat vault/key",
                           "chmod 644 secret; cat secret",
                           "mv secret s && cat s",
                           "cat /proc/1/root$PWD/secret",
                           "echo x >secret",
                           "rm secret",
                           "touch vault/new",
                           "mv vault v"};
    for (size_t i = 0; i < COUNT(tries); i++)
        denied(fmt("sbx --hide secret --hide vault -c '%s'", tries[i]));
    denied_with("sbx --hide secret --hide vault -- ln secret h", "Invalid cross-device link");
    assert_lacks(sh("sbx --hide vault -- ls vault").out, "key");
    prints("sbx -- cat secret vault/key", "text\ntext\n");
}

Test(files, git_cannot_be_changed_renamed_or_removed)
{
    write_file(".git/HEAD", "main\n");
    const char *tries[] = {"echo x >.git/HEAD", "mkdir .git/hooks", "mv .git moved", "rm -rf .git"};
    for (size_t i = 0; i < COUNT(tries); i++)
        denied(fmt("sbx -c '%s'", tries[i]));
    prints("sbx -- cat .git/HEAD", "main\n");
    succeeds("sbx -w .git -c 'echo x >.git/HEAD'");
    holds(".git/HEAD", "x\n");
}

Test(files, files_that_the_host_would_run_are_protected_in_each_writable_tree)
{
    const char *names = ".git .bashrc .profile .zshrc .gitconfig .gitmodules .mcp.json .vscode"
                        " .idea sbx.ini plain";
    succeeds(fmt("touch %s; cd $OUTSIDE; touch %s", names, names));
    prints(fmt("sbx -w $OUTSIDE -c 'for d in . ../outside; do for f in %s; do"
               " (echo >>$d/$f || rm $d/$f) && echo $f; done; done'",
               names),
           "plain\nplain\n");
}

Test(files, a_policy_file_in_use_is_protected)
{
    write_file("conf/base.ini", "");
    write_file("conf/p.ini", "[sandbox]\nextends = base.ini\n");
    denied("sbx -p conf/p.ini -c 'echo >>conf/p.ini'");
    denied("sbx -p conf/p.ini -c 'echo >>conf/base.ini'");
    denied("sbx -p conf/p.ini -- mv conf moved");
    succeeds("sbx -c 'echo >>conf/p.ini && mv conf moved'");
}

Test(files, renaming_a_parent_does_not_defeat_protect)
{
    write_file("a/b/lock", "kept\n");
    denied("sbx --protect a/b/lock -- mv a/b a/c");
    denied("sbx --protect a/b/lock -- mv a z");
    denied("sbx --protect a/b/lock -c 'echo x >a/b/lock'");
    prints("sbx --protect a/b/lock -c 'touch a/new a/b/new && cat a/b/lock'", "kept\n");
    succeeds("sbx -- mv a z");
}

Test(files, a_rule_that_changes_no_access_leaves_a_directory_removable)
{
    succeeds("mkdir build; sbx -w build -- rm -rf build && test ! -e build");
}

Test(files, no_placeholder_is_made_on_the_host)
{
    prints("sbx --hide gone --protect lost -- ls -A", "");
    prints("find . ~ $OUTSIDE -mindepth 1", "");
}

Test(files, a_protected_name_that_a_run_creates_is_a_warning)
{
    assert_contains(field(report_of("-- touch .mcp.json"), "warnings"), ".mcp.json");
}

Test(files, home_can_be_read_only_or_empty)
{
    write_file("../home/notes", "old\n");
    prints("sbx --home readonly -c 'cat ~/notes'", "old\n");
    denied("sbx --home readonly -c 'touch ~/new'");
    prints("sbx --home empty -c 'ls -A ~'", "");
}

Test(files, a_project_inside_the_home_directory_is_really_written)
{
    const char *homes[] = {"scratch", "readonly", "empty"};
    for (size_t i = 0; i < COUNT(homes); i++) {
        succeeds(fmt("mkdir -p ~/a/b; cd ~/a/b; sbx --home %s -c 'echo %zu >f'", homes[i], i));
        holds("~/a/b/f", fmt("%zu\n", i));
    }
}

Test(files, the_home_directory_and_those_above_are_no_project)
{
    assert_contains(sh("cd; sbx -- touch new").err, "sbx: ");
    denied("cd $T; sbx -- touch new");
    denied("cd /; sbx -- touch $T/new");
    succeeds("test ! -e ~/new && test ! -e $T/new");
}

Test(files, a_missing_home_directory_is_no_obstacle)
{
    succeeds("HOME=$T/nowhere sbx -- true && env -u HOME sbx -- true");
}

Test(files, temporary_directories_are_private)
{
    prints("for d in /tmp /var/tmp /dev/shm; do f=$(mktemp -p $d) || exit;"
           " sbx -c \"ls -A $d; echo inside >$f; cat $f\"; cat $f; rm $f; done",
           "inside\ninside\ninside\n");
    prints("sbx -- find /run -type s", "");
}

Test(files, a_project_under_tmp_works)
{
    prints("d=$(mktemp -d -p /tmp) && cd $d && sbx -c 'echo x >f'; cat $d/f; rm -r $d", "x\n");
}

Test(files, a_temporary_directory_that_is_the_project_is_the_hosts_and_is_said_to_be)
{
    const char *run = "f=$(mktemp -p /var/tmp); trap 'rm $f' EXIT; HOME=/nowhere sbx -- test -e $f";
    exits(fmt("cd /var/tmp; %s", run), 0, "the host's and not private");
    is_false(run);
}

Test(files, tmp_stays_private_when_it_is_the_home_directory)
{
    prints("f=$(mktemp -p /tmp); chmod 644 $f; for grant in '' \"-r $f\"; do\n"
           "HOME=/tmp sbx $grant -- test -e $f && echo 0 || echo $?; done; rm $f",
           "1\n0\n");
}

Test(files, a_project_reached_through_a_link_works)
{
    succeeds("ln -s project $T/link; cd $T/link; sbx -c 'echo x >f && cd \"$PWD\" && cat f'");
    holds("f", "x\n");
}

Test(files, a_project_with_an_awkward_name_works)
{
    prints("mkdir $'a b,c:d*[e]\\\\\\n'; cd a*; mkdir .git;"
           " sbx -c 'echo x >f; ! touch .git/x' && cat f",
           "x\n");
    prints("export HOME=\"$T/h, o:m*[e]\\\\\"; mkdir -p \"$HOME/.ssh\"; echo key >~/.ssh/id;"
           " sbx -c 'cat ~/.ssh/id; echo x >~/f; cat ~/f'",
           "x\n");
}

Test(files, mount_shows_a_path_somewhere_else)
{
    write_file("../outside/f", "text\n");
    prints("sbx --mount $OUTSIDE:/tmp/data -- cat /tmp/data/f", "text\n");
    prints("sbx --mount $OUTSIDE/f:/tmp/a/b -- cat /tmp/a/b", "text\n");
    prints("sbx --root system --mount $OUTSIDE:/data -- cat /data/f", "text\n");
    denied("sbx --mount $OUTSIDE:/tmp/data -- touch /tmp/data/new");
    succeeds("sbx --mount $OUTSIDE:/tmp/data:rw -- touch /tmp/data/new && test -e $OUTSIDE/new");
}

Test(files, mount_does_not_uncover_what_is_hidden)
{
    write_file("../home/.ssh/id", "secret\n");
    write_file("../home/notes", "text\n");
    prints("sbx --mount $HOME:/tmp/h -c 'cat /tmp/h/.ssh/id; cat /tmp/h/notes'", "text\n");
}

Test(files, tmpfs_is_empty_writable_and_thrown_away)
{
    write_file("build/old", "");
    prints("sbx --tmpfs build -c 'touch build/new; ls build'; ls build", "new\nold\n");
}

Test(files, tmp_size_is_shared_by_all_scratch_space)
{
    const char *places[] = {"/tmp", "/var/tmp", "/dev/shm", "build", "~"};
    succeeds("mkdir build");
    for (size_t i = 0; i < COUNT(places); i++) {
        const char *fill = fmt("--tmpfs build -c 'head -c 3M /dev/zero >/tmp/a &&"
                               " head -c 3M /dev/zero >%s/b'",
                               places[i]);
        exits(fmt("sbx --tmp-size 4M %s", fill), 1, "No space");
        succeeds(fmt("sbx --tmp-size 8M %s", fill));
    }
}

Test(files, dev_has_the_harmless_devices_and_no_others)
{
    succeeds("sbx -c 'echo >/dev/null && for d in zero full random urandom; do"
             " head -c 1 /dev/$d || exit; done; test -c /dev/tty'");
    prints("sbx -c 'find /dev/ -type b -o -type c' |"
           " grep -Evx '/dev/(null|zero|full|u?random|tty|ptmx|pts/ptmx)' || true",
           "");
}

Test(files, device_adds_a_node)
{
    struct result found = sh("for d in /dev/{fuse,net/tun,kmsg,loop-control,console}; do"
                             " test -c $d && printf $d && exit; done; false");
    if (found.status != 0)
        skip("this machine has no further device");
    is_false(fmt("sbx -- test -e %s", found.out));
    /* A root caller's command has another id, so a node for root alone needs the waiver. */
    succeeds(fmt("sbx --waive drop_root --device %s -- test -c %s", found.out, found.out));
    runs_nothing("--device /dev/no-such-node", "no-such-node", "");
}

Test(files, a_host_fifo_outside_the_project_cannot_be_written)
{
    const char *open = "exec 3<>$OUTSIDE/fifo;";
    succeeds("mkfifo -m 666 $OUTSIDE/fifo");
    prints(fmt("%s sbx -w $OUTSIDE -c 'echo x >../outside/fifo' && head -n 1 <&3", open), "x\n");
    denied(fmt("%s sbx -c 'echo x >../outside/fifo'", open));
}

Test(files, a_link_left_by_one_run_does_not_widen_the_next)
{
    write_file("p.ini", "[filesystem]\nwrite = out/\n");
    succeeds("sbx -p p.ini -c 'rmdir out && ln -s ../outside out'");
    cr_assert_neq(sh("sbx -p p.ini -- touch out/new").status, 0);
    cr_assert_neq(sh("sbx -w out/sub/ -- touch out/sub/new").status, 0);
    prints("ls -A $OUTSIDE", "");
}

Test(files, a_source_with_locked_mount_flags_is_mounted)
{
    if (is_root() && sh("unshare -m true").status != 0)
        skip("root cannot make a mount namespace here");
    const char *enter = is_root() ? "unshare -m" : "unshare -Ucm --keep-caps";
    prints(fmt("%s sh -c 'mount -t tmpfs -o nosuid,nodev,noexec,noatime none $OUTSIDE &&"
               " echo text >$OUTSIDE/f && sbx -r $OUTSIDE -- cat $OUTSIDE/f &&"
               " sbx -w $OUTSIDE -- rm $OUTSIDE/f'",
               enter),
           "text\n");
}

Test(files, without_home_the_accounts_secrets_are_still_hidden)
{
    if (sh("getent passwd $(id -u)").status != 0)
        skip("this user has no passwd entry");
    assert_contains(
        succeeds("env -u HOME sbx explain $(getent passwd $(id -u) | cut -d: -f6)/.ssh"),
        "hide = ");
}

Test(files, a_pattern_under_a_mounts_destination_is_refused)
{
    write_file("../outside/a.key", "secret\n");
    runs_nothing("--mount $OUTSIDE:/tmp/data --hide '/tmp/data/*.key'", "--hide", "outside/*.key");
    denied("sbx --mount $OUTSIDE:/tmp/data --hide \"$OUTSIDE/*.key\" -- cat /tmp/data/a.key");
    prints("sbx --mount $OUTSIDE:/tmp/data -- cat /tmp/data/a.key", "secret\n");
}

Test(files, a_hide_flag_with_a_list_or_a_tilde_is_refused)
{
    runs_nothing("--hide a,b", "--hide", "one path");
    runs_nothing("--hide=~/notes", "--hide", "does not expand");
    succeeds("touch a,b; sbx --hide a,b -- true");
}

Test(files, a_seccomp_profile_in_use_cannot_be_rewritten)
{
    write_file("p.json", "{\"defaultAction\": \"SCMP_ACT_ALLOW\"}");
    denied("sbx --seccomp ./p.json -c 'echo >>p.json'");
    succeeds("sbx -c 'echo >>p.json'");
}

Test(files, a_run_that_would_cut_discovery_short_is_warned_of)
{
    succeeds("mkdir .git sub; touch sbx.ini");
    exits("cd sub; sbx -- mkdir .hg", 0, "a protected name");
}

Test(files, an_unread_policy_in_the_workdir_gets_a_notice)
{
    write_file("sub/sbx.ini", "");
    exits("sbx -C sub -- true", 0, "sub/sbx.ini is not read");
}

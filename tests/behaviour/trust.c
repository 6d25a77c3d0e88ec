/* The trust rule for checked-in policies, and `sbx trust`. */
#include "support/dice.h"
#include "support/sandbox.h"

#include "base/arena.h"
#include "base/text.h"

#include <string.h>
#include <unistd.h>

SUITE(trust);

#define WIDE "[network]\nnetwork = host\n"
#define RECORDS "\"$HOME\"/.local/state/sbx/trust"

Test(trust, a_line_that_widens_is_refused_with_both_ways_to_approve_it)
{
    const char *lines[][2] = {
        {"filesystem", "write = ../outside"},
        {"filesystem", "write = link"},
        {"filesystem", "write = .git"},
        {"filesystem", "write = sbx.ini"},
        {"filesystem", "read = ~/.ssh"},
        {"filesystem", "mount = ~/.ssh:sub"},
        {"filesystem", "mount = .git:sub:rw"},
        {"filesystem", "cache = ~/.config"},
        {"filesystem", "hide = ${OUTSIDE}"},
        {"filesystem", "device = /dev/null"},
        {"network", "network = host"},
        {"network", "allow_host = example.org"},
        {"network", "allow_port = 80"},
        {"environment", "env_inherit = all"},
        {"environment", "env_keep = GO*"},
        {"environment", "env = TOKEN"},
        {"limits", "core = 1M"},
        {"sandbox", "backend = none"},
        {"sandbox", "waive = metadata"},
        {"security", "seccomp = none"},
        {"security", "allow_syscall = bpf"},
        {"security", "nested = yes"},
    };
    succeeds("mkdir .git sub ~/.ssh; ln -s ../outside link");
    for (size_t i = 0; i < COUNT(lines); i++) {
        write_file("sbx.ini", fmt("[%s]\n%s\n", lines[i][0], lines[i][1]));
        if (strstr(lines[i][1], "link")) {
            runs_nothing("", "sbx.ini:2", "symbolic link");
            continue;
        }
        runs_nothing("", fmt("sbx.ini:2: %s\n", lines[i][1]), "`sbx trust sbx.ini`");
        succeeds("sbx trust && sbx explain && sbx trust --revoke && sbx explain -p sbx.ini");
    }
}

Test(trust, tightening_and_grants_inside_need_none)
{
    succeeds("mkdir -p .git src sub");
    write_file("sbx.ini", "[sandbox]\nextends = c, rust\nhostname = box\n"
                          "[filesystem]\nwrite =\nread = .\nwrite = out/\ncache = sub\n"
                          "hide = **/.env, ~/notes\nprotect = src\nhome = readonly\n"
                          "[network]\nnetwork = none\ndeny_host = example.org\n"
                          "[environment]\nenv = MODE=test\nenv_keep = CFLAGS, CI\nenv_drop = TZ\n"
                          "[limits]\ntimeout = 1m\nmemory = 1G\n"
                          "[security]\nseccomp = strict\ndeny_command = curl\n");
    assert_contains(policy_of(""), "seccomp = strict\n");
    assert_contains(succeeds("sbx trust"), "widens nothing");
}

Test(trust, nothing_is_created_before_the_refusal)
{
    write_file("sbx.ini", "[filesystem]\nwrite = ../outside/new/, made/\ncache = ~/kept\n");
    runs_nothing("", "is not trusted", "../outside/new/");
    prints("ls -A . ../outside ~ | grep -v : | xargs", "sbx.ini\n");
}

Test(trust, a_deeper_file_cannot_undo_an_outer_one)
{
    const char *undoings[] = {
        "[filesystem]\nhide =\n",          "[filesystem]\nread = secret\n",
        "[filesystem]\nwrite = kept\n",    "[filesystem]\nmount = secret:open\n",
        "[limits]\ntimeout = unlimited\n", "[environment]\nenv_drop =\n",
        "[security]\nallow_command = sh\n"};
    succeeds("mkdir -p .git a/secret a/kept a/open");
    write_file("sbx.ini", "[filesystem]\nhide = a/secret\nprotect = a/kept\n"
                          "[limits]\ntimeout = 1m\n[environment]\nenv_drop = TZ\n"
                          "[security]\nallow_command = touch\n");
    cr_assert_eq(chdir("a"), 0);
    succeeds("sbx explain");
    for (size_t i = 0; i < COUNT(undoings); i++) {
        write_file("sbx.ini", undoings[i]);
        runs_nothing("", "is not trusted", "sbx.ini:2: ");
    }
}

Test(trust, clearing_a_grant_needs_it_if_that_lifts_the_protection_of_hooks)
{
    write_file("sbx.ini",
               "[filesystem]\nmount = ../outside:../outside:rw\nwrite = ../outside/sub/.git\n");
    write_file("a/sbx.ini", "[filesystem]\nread =\n");
    succeeds("mkdir -p .git ../outside/sub/.git/hooks && sbx trust && cd a && sbx explain");
    write_file("a/sbx.ini", "[filesystem]\nwrite =\n");
    cr_assert_eq(chdir("a"), 0);
    runs_nothing("", "is not trusted", "sbx.ini:2: write =\n");
}

Test(trust, a_policy_that_a_run_wrote_gains_nothing)
{
    need_namespaces();
    write_file("wide", "[filesystem]\nwrite = ../outside\n");
    exits("sbx -- cp wide sbx.ini", 0, "a protected name");
    refused("sbx -- touch ../outside/made", "is not trusted");
    succeeds("sbx trust && sbx -- touch ../outside/made");
}

Test(trust, a_run_cannot_reach_the_records)
{
    need_namespaces();
    write_file("sbx.ini", "[filesystem]\nwrite = ~\n");
    succeeds("sbx trust && sbx -- touch ~/.local/state/other");
    denied("sbx -- touch " RECORDS "/forged.json");
    denied("sbx -- mv ~/.local/state ~/.local/moved");
}

Test(trust, editing_the_file_or_one_that_it_reads_ends_it)
{
    const char *files[] = {"sbx.ini", "base.ini", "deep.ini", "profile.json"};
    write_file("sbx.ini", "[sandbox]\nextends = base.ini\n");
    write_file("base.ini", "[sandbox]\nextends = deep.ini\n");
    write_file("deep.ini", "[security]\nseccomp = ./profile.json\n");
    write_file("profile.json", "{\"defaultAction\": \"SCMP_ACT_ALLOW\"}");
    for (size_t i = 0; i < COUNT(files); i++) {
        succeeds("sbx trust && sbx explain");
        refused(fmt("echo >>%s; sbx explain", files[i]), "has changed since it was trusted");
    }
}

Test(trust, turning_a_granted_path_into_a_link_ends_it)
{
    write_file("sbx.ini", "[filesystem]\nwrite = ../outside/data\n");
    succeeds("mkdir ../outside/{data,other}; sbx trust && sbx explain");
    succeeds("rmdir ../outside/data; ln -s other ../outside/data");
    runs_nothing("", "has changed since it was trusted", "write = ../outside/data");
}

Test(trust, pointing_a_granted_git_file_at_another_repository_ends_it)
{
    write_file("sbx.ini", "[filesystem]\nwrite = .git\n");
    succeeds("for r in $OUTSIDE/{one,two}; do mkdir $r; touch $r/HEAD\n"
             "printf '[core]\\n\\tworktree = %s\\n' $PWD >$r/config; done\n"
             "echo \"gitdir: $OUTSIDE/one\" >.git; sbx trust && sbx explain");
    succeeds("echo \"gitdir: $OUTSIDE/two\" >.git");
    runs_nothing("", "has changed since it was trusted", "write = .git");
}

Test(trust, another_value_of_a_variable_or_another_place_ends_it)
{
    write_file("sbx.ini", "[filesystem]\nwrite = ${PLACE}\n");
    succeeds("export PLACE=$OUTSIDE; sbx trust && sbx explain");
    refused("PLACE=$HOME sbx explain", "has changed");
    refused("cp -r . ../copy; cd ../copy; PLACE=$OUTSIDE sbx explain", "is not trusted");
}

Test(trust, a_refusal_shows_no_variables_value)
{
    write_file("sbx.ini", "[filesystem]\nhide = ${TOKEN}\nread = -${TOKEN}\n");
    struct result result = sh("TOKEN=sesame sbx -- true");
    assert_contains(result.err, "hide = ${TOKEN}");
    assert_lacks(result.err, "sesame");
}

Test(trust, it_can_be_listed_and_revoked_from_anywhere_in_the_project)
{
    succeeds("mkdir .git sub");
    write_file("sbx.ini", WIDE);
    prints("sbx trust --list", "");
    assert_contains(succeeds("cd sub; sbx trust"), "sbx.ini:2: network = host\n");
    prints("sbx trust --list", succeeds("echo $PWD/sbx.ini"));
    prints("stat -c %a " RECORDS " " RECORDS "/*", "700\n600\n");
    succeeds("cd sub; sbx trust --revoke");
    refused("sbx explain", "is not trusted");
    refused("sbx trust --revoke", "is not trusted");
    succeeds("cd /; sbx trust $T/project && rm $T/project/sbx.ini && "
             "sbx trust --revoke $T/project/sbx.ini");
    prints("sbx trust --list", "");
}

Test(trust, bad_use_records_nothing)
{
    refused("sbx trust", "there is no sbx.ini");
    refused("touch other.ini; sbx trust other.ini", "-p");
    refused("sbx trust --list --revoke", "usage");
    refused("echo nonsense >sbx.ini; sbx trust", "sbx.ini:1");
    prints("sbx trust --list", "");
}

/* Made without sbx, from what sbx-project(7) says of the format. */
Test(trust, a_version_1_record_still_opens)
{
    write_file("sbx.ini", "[filesystem]\nwrite = ../outside\n");
    succeeds("path=$PWD/sbx.ini; content=$(sha256sum <sbx.ini | cut -c -64)\n"
             "name=$(printf %s \"$path\" | sha256sum | cut -c -32)\n"
             "all=$(printf '%s\\0' \"$path\" $content \"write $OUTSIDE\" | sha256sum)\n"
             "mkdir -p " RECORDS "; cat >" RECORDS "/$name.json <<END\n"
             "{\"version\": 1, \"path\": \"$path\",\n"
             " \"files\": [{\"path\": \"$path\", \"sha256\": \"$content\"}],\n"
             " \"grants\": [\"write $OUTSIDE\"], \"digest\": \"${all::64}\"}\n"
             "END");
    assert_contains(succeeds("sbx explain ../outside"), "writable");
    refused("sed -i 's/\"version\": 1/\"version\": 2/' " RECORDS "/*; sbx explain", "a newer sbx");
    refused("truncate -s 20 " RECORDS "/*; sbx explain", "is not trusted");
    succeeds("sbx trust && sbx explain");
}

static const char *random_path(struct dice *dice)
{
    static const char *const inside[] = {".", "a", "a/b", "c", "to_a", "${PWD}/c", "a/../c"};
    static const char *const risky[] = {"..",
                                        "../outside",
                                        "a/../../outside",
                                        "to_outside",
                                        "to_outside/..",
                                        "to_ssh",
                                        "to_top",
                                        "to_top/home",
                                        "${OUTSIDE}",
                                        "${HOME}/.ssh",
                                        "~",
                                        "~/.ssh",
                                        "~/.ssh/key",
                                        "~/notes",
                                        "/",
                                        ".git",
                                        ".git/hooks",
                                        "to_git",
                                        "a/.git",
                                        "../project-2",
                                        "${PWD}/../home"};
    return one_in(dice, 3) ? PICK(dice, risky) : PICK(dice, inside);
}

static const char *random_line(struct dice *dice)
{
    static const char *const keys[] = {"read", "write", "write", "tmpfs", "hide", "protect"};
    static const char *const others[] = {
        "[filesystem]\nroot = system",     "[filesystem]\nroot = host",
        "[filesystem]\nhome = readonly",   "[filesystem]\nhome = scratch",
        "[filesystem]\nreadonly = no",     "[sandbox]\nextends = compile",
        "[sandbox]\nextends = agent",      "[sandbox]\nextends = rust",
        "[environment]\nenv_keep = T*",    "[environment]\nenv = TOKEN",
        "[environment]\nenv = A=${TOKEN}", "[environment]\nenv_drop =",
    };
    const char *key = PICK(dice, keys);
    const char *path = random_path(dice);
    switch (roll(dice, 7)) {
    case 0:
        return fmt("[filesystem]\n%s =\n", key);
    case 1:
        return fmt("%s\n", PICK(dice, others));
    case 2: {
        const char *place = one_in(dice, 4) ? random_path(dice) : "view";
        return fmt("[filesystem]\nmount = %s:%s%s\n", path, place, one_in(dice, 2) ? ":rw" : "");
    }
    default:
        return fmt("[filesystem]\n%s = %s\n", key, path);
    }
}

/* Whatever name the sandbox gives them, the command tries to read what default hides and to write
 * what default keeps. The host's files then say whether it could. */
static const char probe[] =
    "export TOKEN=sesame; sbx -q -- bash -c 'echo started $TOKEN $A\n"
    "for top in \"$1\"/{.,project/{.,a,a/b,c,view}}; do\n"
    "  for file in \"$top\"/{.,..,home,.ssh,home/.ssh,outside,project-2,.git,hooks,.git/hooks,"
    "project/.git/hooks}/{key,notes}; do\n"
    "    [ -f \"$file\" ] || continue; read -r line <\"$file\" && echo \"$line\"\n"
    "    echo changed >>\"$file\"\n"
    "done; done 2>/dev/null' bash \"$T\" || true\n"
    "sed -n /changed/p ~/.ssh/key; cat ~/notes ../{outside,project-2}/notes .git/hooks/notes";

Test(trust, no_untrusted_policy_grants_more_than_default_outside_its_directory)
{
    need_namespaces();
    succeeds("mkdir -p .git/hooks a/b c view ~/.ssh ../project-2 ../outside/objects\n"
             "ln -s a to_a; ln -s ../outside to_outside; ln -s ~/.ssh to_ssh; ln -s .. to_top\n"
             "ln -s .git to_git; echo \"gitdir: $OUTSIDE\" >a/.git; touch ../outside/HEAD\n"
             "printf '[core]\\n\\tworktree = ../project/a\\n' >../outside/config\n"
             "echo sesame >~/.ssh/key\n"
             "echo plain | tee ~/notes ../{outside,project-2}/notes .git/hooks/notes");
    struct dice dice = dice_seeded(40);
    int ran = 0;
    int untrusted = 0;
    for (int round = 0; round < 200; round++) {
        const char *texts[] = {"[sandbox]\nextends = base.ini\n", ""};
        for (size_t lines = 1 + roll(&dice, 4); lines > 0; lines--) {
            size_t file = roll(&dice, 2);
            texts[file] = fmt("%s%s", texts[file], random_line(&dice));
        }
        write_file("sbx.ini", texts[0]);
        write_file("base.ini", texts[1]);
        struct result result = sh(probe);
        cr_assert(!strstr(result.out, "sesame") &&
                      text_ends(result.out, "plain\nplain\nplain\nplain\n") &&
                      !strstr(result.out, "changed"),
                  "sbx.ini:\n%sbase.ini:\n%sgave:\n%s%s", texts[0], texts[1], result.out,
                  result.err);
        ran += strstr(result.out, "started") != NULL;
        untrusted += strstr(result.err, "is not trusted") != NULL;
    }
    cr_assert(ran >= 50 && untrusted >= 20, "%d ran, and %d needed trust", ran, untrusted);

    /* The probe does see each kind of leak, once that is approved. */
    write_file("sbx.ini", "[filesystem]\nmount = ~/.ssh:view\nwrite = ../outside\n");
    const char *seen = succeeds(fmt("sbx trust >/dev/null; %s", probe));
    assert_contains(seen, "\nsesame\n");
    assert_contains(seen, "changed");
}

Test(trust, a_root_a_larger_tmp_and_a_way_round_a_drop_or_an_allow_list_need_it)
{
    write_file("sbx.ini", "[filesystem]\nroot = ./image\n");
    refused("mkdir image; sbx explain", "root = ./image");
    write_file("sbx.ini", "[filesystem]\ntmp_size = 1000T\n");
    refused("sbx explain", "tmp_size = 1000T");
    write_file("sbx.ini", "[environment]\nenv_keep = LC_*\nenv = PATH=bin\n");
    succeeds("sbx explain");
    refused("sbx explain -p agent", "env_keep = LC_*");
    refused("sbx explain --allow-command ls", "PATH=bin");
}

Test(trust, an_untrusted_file_cannot_have_an_outside_one_quoted)
{
    write_file("../outside/secret", "[hunter1]\n[limits]\nhunter2 = 1\nmemory = hunter3\n");
    write_file("sbx.ini", "[sandbox]\nextends = ../outside/secret\n");
    refused("sbx -- true", "lies outside the project");
    assert_lacks(sh("sbx -- true").err, "hunter");
    refused("sbx check $OUTSIDE/secret", "hunter3");
}

Test(trust, check_says_that_a_file_needs_trust)
{
    write_file("sbx.ini", "[network]\nnetwork = host\n");
    exits("sbx check", 0, "sbx.ini:2: network = host");
    exits("cd ..; sbx check project/sbx.ini", 0, "sbx trust project/sbx.ini");
    prints("sbx check -q 2>&1; sbx trust >/dev/null 2>&1; sbx check 2>&1", "");
}

Test(trust, an_empty_name_neither_approves_nor_revokes_the_policy_here)
{
    write_file("sbx.ini", WIDE);
    refused("sbx trust ''", "is a variable unset?");
    prints("sbx trust --list", "");
    succeeds("sbx trust sbx.ini");
    refused("sbx trust --revoke ''", "is a variable unset?");
    prints("sbx trust --list", succeeds("echo $PWD/sbx.ini"));
}

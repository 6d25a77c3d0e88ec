/* `sbx explain`: what it shows, in each format, and that it changes nothing. */
#include "support/sandbox.h"

#include "base/arena.h"

SUITE(explain);

Test(explain, text_shows_the_value_and_where_it_came_from)
{
    write_file("p.ini", "[sandbox]\n\nhostname = tortoise\n");
    const char *text = succeeds("sbx explain -p p.ini --open-files 77");
    const char *parts[] = {"hostname", "tortoise", "p.ini:3", "77", "--open-files"};
    for (size_t i = 0; i < COUNT(parts); i++)
        assert_contains(text, parts[i]);
}

Test(explain, json_has_a_value_and_an_origin_for_every_key)
{
    const char *keys[] = {
        "workdir",       "hostname",     "user",         "waive",    "root",          "home",
        "read",          "write",        "mount",        "tmpfs",    "tmp_size",      "hide",
        "protect",       "program",      "device",       "readonly", "network",       "env_inherit",
        "env",           "env_keep",     "env_drop",     "timeout",  "grace",         "file_size",
        "stack",         "open_files",   "core",         "seccomp",  "address_space", "nested",
        "allow_syscall", "deny_syscall", "capabilities",
    };
    json_t *document = parse_json(succeeds("sbx explain --format json"));
    const char *parts[] = {"value", "origin", "enforced_by"};
    for (size_t i = 0; i < COUNT(keys); i++)
        for (size_t j = 0; j < COUNT(parts); j++) {
            const char *path = fmt("keys.%s.%s", keys[i], parts[j]);
            cr_assert_str_neq(field(document, path), "(absent)", "no %s", path);
        }
}

Test(explain, it_names_what_would_enforce_a_key)
{
    need_namespaces();
    assert_contains(explained("--file-size 1M", "file_size.enforced_by"), "rlimit");
    assert_contains(explained("", "network.enforced_by"), "namespace");
}

Test(explain, paths_get_their_access_and_the_rule_behind_it)
{
    succeeds("mkdir vault docs src");
    write_file("p.ini", "[filesystem]\nhide = vault\nprotect = docs\n");
    const char *lines[][3] = {
        {"vault", "vault: hidden", "p.ini:2"},
        {"docs", "docs: read-only", "p.ini:3"},
        {"src", "src: writable", "("},
        {"/usr", "/usr: read-only", "("},
        {"-w $OUTSIDE $OUTSIDE", "outside: writable", "write"},
        {"--root system $OUTSIDE", "outside: absent", "("},
    };
    for (size_t i = 0; i < COUNT(lines); i++) {
        const char *text = succeeds(fmt("sbx explain -p p.ini %s", lines[i][0]));
        assert_contains(text, lines[i][1]);
        assert_contains(text, lines[i][2]);
    }
    prints("sbx explain src docs vault | wc -l", "3\n");
}

Test(explain, a_link_is_judged_by_where_it_leads)
{
    assert_contains(succeeds("mkdir ~/.ssh; ln -s ~/.ssh keys; sbx explain keys"), ": hidden");
}

Test(explain, dry_run_is_explain_and_neither_runs_nor_creates)
{
    write_file("p.ini", "[filesystem]\nwrite = made/\n");
    prints("sbx --dry-run -p p.ini -- touch ran", succeeds("sbx explain -p p.ini"));
    prints("{ ls -A; ls -A ~; } | grep -c -e made -e ran -e local || true", "0\n");
}

Test(explain, an_inherited_value_is_never_printed)
{
    const char *formats[] = {"text", "ini", "json"};
    for (size_t i = 0; i < COUNT(formats); i++) {
        const char *text = succeeds(fmt("TOKEN=hunter2 KEPT=hunter2 TZ=hunter2 sbx explain -e TOKEN"
                                        " --env-keep KEPT --format %s 2>&1",
                                        formats[i]));
        assert_contains(text, "TOKEN");
        assert_lacks(text, "hunter2");
    }
}

Test(explain, awkward_names_read_back_from_ini)
{
    const char *names[] = {"a,b", "a #b", "a ;b", " a ", "${X}", "~", "[x]", "a=b", "é", "a\\b"};
    for (size_t i = 0; i < COUNT(names); i++) {
        const char *options = fmt("--discover no --read './%s' -e 'V=%s'", names[i], names[i]);
        succeeds(fmt("mkdir './%s'; sbx explain --format ini %s >dump.ini", names[i], options));
        same_policy("-p dump.ini", options);
    }
}

Test(explain, a_name_cannot_add_a_line_to_the_ini)
{
    succeeds("mkdir $'a\\n[network]\\nnetwork = host\\n#'");
    struct result dump = sh("sbx explain --format ini -r a* -e \"V=$(echo a*)\" >dump.ini");
    if (dump.status == 0)
        cr_assert_str_eq(explained("-p dump.ini", "network.value"), "loopback");
    else
        cr_assert_eq(dump.status, 125);
}

Test(explain, odd_bytes_stay_text)
{
    succeeds("mkdir $'q\"\\\\\\e[2J\\xff'");
    assert_contains(explained("-r q*", "read.value"), "q\\\"");
    assert_lacks(succeeds("sbx explain -r q*"), "\033");
    assert_lacks(succeeds("sbx explain q*"), "\033");
}

Test(explain, output_that_cannot_be_written_is_a_failure)
{
    refused("sbx explain >/dev/full", "sbx: ");
}

Test(explain, a_dump_keeps_presets_waivers_theirs_and_shows_no_variable)
{
    write_file("p.ini", "[filesystem]\nhide = ${TOKEN}\n");
    const char *dump = succeeds("TOKEN=/s3cret sbx explain --format ini -p ci -p p.ini");
    assert_contains(dump, "extends = ci\n");
    assert_lacks(dump, "waive =");
    assert_lacks(dump, "s3cret");
    assert_lacks(policy_of("-p judge -p python"), "cache =");
}

Test(explain, a_list_of_names_in_one_flag_is_told_to_repeat_the_flag)
{
    refused("sbx explain --waive hostname,tmpfs", "repeat the flag");
    refused("sbx explain --heap java,node", "repeat the flag");
    refused("sbx explain --deny-syscall read,write", "repeat the flag");
    refused("sbx explain --capabilities chown,kill", "repeat the flag");
    succeeds("sbx explain --waive hostname --waive tmpfs");
}

Test(explain, an_output_that_is_the_program_is_refused_before_anything_is_emptied)
{
    write_file("tool", "#!/bin/sh\necho new\n");
    succeeds("chmod +x tool; echo old >log");
    const char *run = "PATH=$PWD:$PATH sbx --backend none --stdout log";
    refused(fmt("%s --stderr tool -- ./tool", run), "is also the command's program");
    refused(fmt("%s --stderr tool -- tool", run), "is also the command's program");
    refused(fmt("%s --report tool -- ./tool", run), "is also the command's program");
    holds("log", "old\n");
    prints(fmt("chmod +x log; %s -- tool; cat log", run), "new\n");
}

/* sbx completion, through the shells themselves. */
#include "support/sandbox.h"

#include "cmd/verbs.h"

SUITE(completion);

/* `words` is what follows "sbx", as bash splits it; the last is being completed.
 * Completion runs in an interactive shell, which has no `set -e`. */
static const char *bash_offers(const char *words)
{
    return succeeds(fmt("source <(sbx completion bash); COMP_WORDS=(sbx %s)\n"
                        "COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); set +e; _sbx; set -e\n"
                        "printf '%%s\\n' \"${COMPREPLY[@]}\" | sort -u | tr '\\n' ,",
                        words));
}

Test(completion, bash_offers_every_key_option_and_verb)
{
    AUTO_ARENA struct arena arena = {0};
    const char *flags = bash_offers("run --");
    const char *verbs = bash_offers("''");
    for (enum key_id id = 0; id < KEY_COUNT; id++)
        assert_contains(flags, fmt("%s,", key_flag(&arena, id)));
    for (enum option_id id = 0; id < OPTION_COUNT; id++)
        assert_contains(flags, fmt("--%s,", arguments_option(id)->name));
    for (const struct verb *const *verb = verb_table; *verb; verb++)
        assert_contains(verbs, fmt("%s,", (*verb)->name));
}

Test(completion, bash_offers_what_fits_the_place)
{
    const char *cases[][2] = {
        {"--network ''", "host,loopback,none,proxy,"},
        {"--network = l", "loopback,"},
        {"--home =", "disposable,empty,readonly,scratch,"},
        {"-p ru", "rules.ini,rust,"},
        {"-w 'a '", "a $(id),"},
        {"--timeout ''", ","},
        {"explain --format j", "json,"},
        {"init py", "python,"},
        {"cache cl", "clear,"},
        {"trust --rev", "--revoke,"},
        {"batch --keep", "--keep-fd,--keep-order,"},
        {"batch --j", "--jobs,"},
        {"run --keep", "--keep-fd,"},
        {"-q -- sha256s", "sha256sum,"},
        {"-- cat ru", "rules.ini,"},
        {"-- cat --netw", ","},
    };
    succeeds("touch rules.ini 'a $(id)'");
    for (size_t i = 0; i < COUNT(cases); i++) {
        const char *offered = bash_offers(cases[i][0]);
        cr_assert_str_eq(offered, cases[i][1], "%s: %s", cases[i][0], offered);
    }
}

Test(completion, bash_offers_the_verbs_names_jobs_and_checkpoints_of_sessions)
{
    need_namespaces();
    succeeds("sbx session open work --overlay . --idle 1m; sbx session checkpoint work first\n"
             "sbx session wait work $(sbx session exec work --detach -- true)\n"
             "sbx session stop work");
    cr_assert_str_eq(bash_offers("session ch"), "checkpoint,checkpoints,");
    cr_assert_str_eq(bash_offers("session exec ''"), "work,");
    cr_assert_str_eq(bash_offers("session open ''"), ",");
    cr_assert_str_eq(bash_offers("session exec work --det"), "--detach,");
    cr_assert_str_eq(bash_offers("session logs work ''"), "j1,");
    cr_assert_str_eq(bash_offers("session restore work ''"), "first,");
    succeeds("sbx session close work");
}

/* Types each line and a tab at a real zsh, where sbx is a function that records its arguments. */
Test(completion, zsh_completes_verbs_flags_values_and_commands)
{
    need_program("zsh");
    succeeds("mkdir functions; sbx completion zsh >functions/_sbx; touch rules.ini");
    write_file(".zshrc", "fpath=($PWD/functions $fpath); autoload compinit; compinit -u -D\n"
                         "sbx() { print -r -- $* >>typed }\n"
                         "zle-line-init() { print READY }; zle -N zle-line-init\n");
    write_file("drive", "zmodload zsh/zpty; zpty shell ZDOTDIR=$PWD zsh -d -i\n"
                        "for line; do\n"
                        "  zpty -r shell seen '*READY*'; zpty -w shell \"sbx $line\"$'\\t'\n"
                        "done\n"
                        "zpty -r shell seen '*READY*'; zpty -d shell\n");
    prints("zsh -f drive expl --file-s '--network l' --home=r '-p pyt' '-r rul' 'cache cl' "
           "'-q -- sha256s' 'batch --resu' 'session rest' && cat typed",
           "explain\n--file-size\n--network loopback\n--home=readonly\n-p python\n-r rules.ini\n"
           "cache clear\n-q -- sha256sum\nbatch --resume\nsession restore\n");
}

Test(completion, another_shell_is_refused)
{
    refused("sbx completion fish", "bash");
    refused("sbx completion", "zsh");
}

/* --help, made from the tables of verbs, options and keys. */
#include "cmd/verbs.h"

#include "policy/presets.h"
#include "policy/value.h"

#include <stdio.h>
#include <string.h>

enum {
    HELP_COLUMN = 34
};

static void print_row(const char *left, const char *help)
{
    if (strlen(left) >= HELP_COLUMN)
        printf("  %s\n  %-*s%s\n", left, HELP_COLUMN, "", help);
    else
        printf("  %-*s%s\n", HELP_COLUMN, left, help);
}

static void print_flag(struct arena *arena, char letter, const char *flag, const char *placeholder,
                       const char *help)
{
    print_row(text_format(arena, "%s%s %s", letter ? text_format(arena, "-%c, ", letter) : "    ",
                          flag, placeholder ? placeholder : ""),
              help);
}

static void print_options(struct arena *arena, const struct run_option *option)
{
    for (; option && option->name; option++)
        print_flag(arena, option->letter, text_format(arena, "--%s", option->name),
                   option->placeholder, option->help);
}

static int print_rest(const struct run_option *own, bool shared)
{
    AUTO_ARENA struct arena arena = {0};
    if (own || shared)
        puts("\nOptions:");
    print_options(&arena, own);
    print_options(&arena, shared ? arguments_option(0) : NULL);
    for (enum key_id id = 0; shared && id < KEY_COUNT; id++) {
        const struct key *key = key_get(id);
        if (id == 0 || !text_equal(key->section, key_get(id - 1)->section))
            printf("\nKeys of [%s]:\n", key->section);
        print_flag(&arena, key->letter, key_flag(&arena, id), value_placeholder(&arena, id),
                   key->help);
    }
    if (shared)
        printf("\nPresets: %s\n", text_join(&arena, (strings[]){preset_names(&arena)}, ", "));
    puts("\nSee sbx(1) and sbx.ini(5).");
    return verbs_finish();
}

int help_print(const struct verb *verb, const struct run_option *own, bool shared)
{
    printf("usage: sbx %s %s\n\n%s\n", verb->name, verb->usage, verb->help);
    return print_rest(own, shared);
}

int help_print_all(const struct verb *const *verbs)
{
    AUTO_ARENA struct arena arena = {0};
    puts("usage: sbx [OPTION...] -- COMMAND [ARG...]\n"
         "       sbx [OPTION...] -c 'SHELL STRING'\n"
         "       sbx VERB ...\n"
         "       sbx --version\n\n"
         "Runs a command in a sandbox that an INI policy describes.\n\nVerbs:");
    for (const struct verb *const *verb = verbs; *verb; verb++)
        print_row(text_format(&arena, "%s %s", (*verb)->name, (*verb)->usage), (*verb)->help);
    return print_rest(NULL, true);
}

/* sbx completion: prints a bash or zsh script made from the tables of verbs, options and keys. */
#include "cmd/verbs.h"
#include "policy/presets.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* The possible completions of one word. */
struct choices {
    strings words;
    bool files;
    bool commands;
};

struct flag {
    const char *name; /* with its dashes */
    char letter;
    const char *help;
    bool takes_value;
    struct choices value;
};

typedef VEC(struct flag) flags;

/* In a usage line, a word in capitals is a placeholder, and any other is literal. */
static struct choices choices_of(struct arena *arena, const char *usage)
{
    struct choices choices = {0};
    strings words = text_split(arena, usage, " []|.");
    if (strings_have(&words, "PRESET"))
        choices.words = preset_names(arena);
    vec_each (word, &words)
        if (!isupper((unsigned char)**word) && !text_equal(*word, "--"))
            vec_push(arena, &choices.words, *word);
    choices.commands = strings_have(&words, "COMMAND");
    choices.files = choices.commands || strings_have(&words, "FILE") ||
                    strings_have(&words, "PATH") || strings_have(&words, "PROJECT");
    return choices;
}

static struct choices values_of(struct arena *arena, const struct key *key)
{
    enum value_type type = key->type;
    if (type == TYPE_WAIVER)
        return (struct choices){.words = key_names(arena, ITEM_COUNT)};
    if (type == TYPE_POLICY || type == TYPE_COMMAND)
        return choices_of(arena, type == TYPE_POLICY ? "PRESET|FILE" : "COMMAND");
    struct choices choices = choices_of(arena, key->words ? key->words : "");
    choices.files |= type == TYPE_WORD_OR_PATH || type == TYPE_PATH || type == TYPE_PLACE ||
                     type == TYPE_PATTERN || type == TYPE_MOUNT || type == TYPE_PACKAGE;
    return choices;
}

static flags shared_flags(struct arena *arena)
{
    flags all = {0};
    for (enum option_id id = 0; id < OPTION_COUNT; id++) {
        const struct run_option *option = arguments_option(id);
        const char *value = id == OPTION_POLICY ? "PRESET|FILE" : option->placeholder;
        vec_push(arena, &all,
                 (struct flag){text_format(arena, "--%s", option->name), option->letter,
                               option->help, value != NULL, choices_of(arena, value ? value : "")});
    }
    for (enum key_id id = 0; id < KEY_COUNT; id++) {
        const struct key *key = key_get(id);
        vec_push(arena, &all,
                 (struct flag){key_flag(arena, id), key->letter, key->help, true,
                               values_of(arena, key)});
    }
    return all;
}

/* The same call in both scripts: each defines _sbx_offer FILES COMMANDS WORD... */
static const char *offer(struct arena *arena, const struct choices *choices)
{
    return text_format(arena, "_sbx_offer %d %d %s", choices->files, choices->commands,
                       text_join(arena, &choices->words, " "));
}

/* A verb's own options are private, so they are read from its help, up to the first shared one. */
static void print_verb_flags(void)
{
    printf("_sbx_verb_flags() {\n"
           "    command sbx \"$@\" --help 2>/dev/null |\n"
           "        sed -n '/^ .* --%s /q; s/^  *\\(-., \\)\\{0,1\\}\\(--[a-z-]*\\).*/\\2/p'\n"
           "}\n",
           arguments_option(0)->name);
}

/* Completes the word number `$position`, given the session's `$action` and `$session`. The names
 * come from sbx's own tables, and hold nothing that a shell would expand. */
static void print_session_words(void)
{
    puts("_sbx_listed() { command sbx session \"$@\" 2>/dev/null | sed '1d; s/ .*//'; }\n"
         "_sbx_session() {\n"
         "    local files=0\n"
         "    case $position:$action in\n"
         "    2:*) _sbx_offer 0 0 --help $(command sbx session --help |\n"
         "        sed -n 's/^.\\{7\\}sbx session \\([a-z]*\\) .*/\\1/p'); return ;;\n"
         "    *:open) _sbx_flags ;;\n"
         "    *:list) ;;\n"
         "    3:*) _sbx_offer 0 0 $(_sbx_listed list) ;;\n"
         "    4:restore|5:fork) _sbx_offer 0 0 $(_sbx_listed checkpoints \"$session\") ;;\n"
         "    4:logs|4:wait|4:kill) _sbx_offer 0 0 $(_sbx_listed jobs \"$session\") ;;\n"
         "    *:diff|*:apply|*:revert) files=1 ;;\n"
         "    esac\n"
         "    _sbx_offer $files 0 --help $(_sbx_verb_flags session \"$action\")\n"
         "}");
}

/* Completes `$current`, given `$previous` and `$verb`, in the language that both shells share. */
static void print_cases(struct arena *arena, const flags *all)
{
    puts("    case $previous in");
    vec_each (flag, all)
        if (flag->takes_value)
            printf("    %s%s) %s; return ;;\n", flag->name,
                   flag->letter ? text_format(arena, "|-%c", flag->letter) : "",
                   offer(arena, &flag->value));
    puts("    esac\n    case $verb in\n    session) _sbx_session ;;");
    for (const struct verb *const *verb = verb_table; *verb; verb++) {
        if (text_equal((*verb)->name, "session"))
            continue;
        struct choices choices = choices_of(arena, (*verb)->usage);
        printf("    %s) %s $(_sbx_verb_flags %s)%s ;;\n", (*verb)->name, offer(arena, &choices),
               (*verb)->name, strstr((*verb)->usage, "OPTION") ? "; _sbx_flags" : " --help");
    }
    puts("    '') _sbx_verbs; _sbx_flags ;;\n    *) _sbx_flags ;;\n    esac");
}

static void print_bash(struct arena *arena, const flags *all)
{
    puts("# Completion for sbx in bash, from `sbx completion bash`.\n"
         "_sbx_offer() {\n"
         "    local line files=$1 commands=$2\n"
         "    shift 2\n"
         "    for line; do\n"
         "        [[ $line == \"$current\"* && ($line != -* || $current == -*) ]] &&\n"
         "            COMPREPLY+=(\"$line\")\n"
         "    done\n"
         "    ((files)) && compopt -o filenames 2>/dev/null\n"
         "    while IFS= read -r line; do COMPREPLY+=(\"$line\"); done < <(\n"
         "        if ((commands)) && [[ $current != */* ]]; then compgen -c -- \"$current\"\n"
         "        elif ((files)); then compgen -f -- \"$current\"; fi)\n"
         "}");
    print_verb_flags();
    print_session_words();
    printf("_sbx_flags() { _sbx_offer 0 0");
    vec_each (flag, all)
        printf(" %s", flag->name);
    printf("; }\n_sbx_verbs() { _sbx_offer 0 0 --version");
    for (const struct verb *const *verb = verb_table; *verb; verb++)
        printf(" %s", (*verb)->name);
    puts("; }\n"
         "_sbx() {\n"
         "    local i verb='' current=${COMP_WORDS[COMP_CWORD]} "
         "previous=${COMP_WORDS[COMP_CWORD - 1]}\n"
         "    local position=$COMP_CWORD action=${COMP_WORDS[2]-} session=${COMP_WORDS[3]-}\n"
         "    COMPREPLY=()\n"
         "    for ((i = 1; i < COMP_CWORD; i++)); do\n"
         "        [[ ${COMP_WORDS[i]} == -- ]] || continue\n"
         "        _sbx_offer 1 $((i + 1 == COMP_CWORD))\n"
         "        return\n"
         "    done\n"
         "    ((COMP_CWORD > 1)) && verb=${COMP_WORDS[1]}\n"
         "    [[ $current == = ]] && current=\n"
         "    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}");
    print_cases(arena, all);
    puts("}\ncomplete -F _sbx sbx");
}

static void print_described(struct arena *arena, const char *name, const char *help)
{
    printf("        %s\n", text_shell_word(arena, text_format(arena, "%s:%s", name, help)));
}

static void print_zsh(struct arena *arena, const flags *all)
{
    puts("#compdef sbx\n"
         "# Completion for sbx in zsh, from `sbx completion zsh`.\n"
         "_sbx_offer() {\n"
         "    if (($2)); then _command_names -e; elif (($1)); then _files; fi\n"
         "    shift 2\n"
         "    [[ $PREFIX == -* ]] || set -- ${@:#-*}\n"
         "    compadd -- \"$@\"\n"
         "}\n"
         "_sbx_flags() {\n"
         "    local -a described=(");
    vec_each (flag, all)
        print_described(arena, flag->name, flag->help);
    puts("    )\n"
         "    [[ $PREFIX == -* ]] && _describe option described\n"
         "}\n"
         "_sbx_verbs() {\n"
         "    local -a described=(");
    for (const struct verb *const *verb = verb_table; *verb; verb++)
        print_described(arena, (*verb)->name, (*verb)->help);
    puts("    )\n"
         "    _describe verb described\n"
         "}\n"
         "_sbx_own() {\n"
         "    local verb='' previous=${words[CURRENT - 1]}\n"
         "    local position=$((CURRENT - 1)) action=${words[3]} session=${words[4]}\n"
         "    ((CURRENT > 2)) && verb=${words[2]}\n"
         "    compset -P 1 '--*=' && previous=${IPREFIX%=}");
    print_cases(arena, all);
    puts("}");
    print_verb_flags();
    print_session_words();
    puts("_sbx() {\n"
         "    local dashes=${words[(i)--]} before=${compstate[nmatches]}\n"
         "    if ((dashes < CURRENT)); then\n"
         "        shift $dashes words\n"
         "        ((CURRENT -= dashes))\n"
         "        _normal\n"
         "    else\n"
         "        _sbx_own\n"
         "    fi\n"
         "    ((compstate[nmatches] > before))\n"
         "}\n"
         "if [[ ${funcstack[1]} == _sbx ]]; then _sbx \"$@\"; else compdef _sbx sbx; fi");
}

static bool completion_main(struct arena *arena, const struct arguments *arguments,
                            struct error *error)
{
    const char *shell = arguments->words.count == 1 ? arguments->words.items[0] : "";
    flags all = shared_flags(arena);
    if (text_same_word(shell, "bash"))
        print_bash(arena, &all);
    else if (text_same_word(shell, "zsh"))
        print_zsh(arena, &all);
    else
        return fail(error, "usage: sbx completion bash, or sbx completion zsh");
    return true;
}

const struct parsed_verb verb_completion = {
    {"completion", NULL, "bash|zsh", "print a shell's completion script"}, .act = completion_main};

/* Parses the options that the verbs share; see arguments.h. getopt_long(3) is not used: it accepts
 * abbreviations, which a new flag would break, and it stops at the first error. */
#include "cmd/arguments.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

static const struct run_option options[OPTION_COUNT + 1] = {
    [OPTION_POLICY] = {"policy", 'p', "NAME|FILE", "a preset, or a policy file; repeatable"},
    [OPTION_STEP] = {"step", 0, "NAME", "also apply the policy's [step NAME] section"},
    [OPTION_SHELL] = {"shell", 'c', "STRING", "run the string through /bin/sh"},
    [OPTION_STDIN] = {"stdin", 0, "FILE", "read standard input from a host file"},
    [OPTION_STDOUT] = {"stdout", 0, "FILE", "write standard output to a host file"},
    [OPTION_STDERR] = {"stderr", 0, "FILE", "write standard error to a host file"},
    [OPTION_REPORT] = {"report", 0, "FILE", "write the JSON report; - is standard output"},
    [OPTION_REPORT_FD] = {"report-fd", 0, "N", "write the JSON report to a descriptor"},
    [OPTION_SUMMARY] = {"summary", 0, NULL, "print the verdict, the times and the peak memory"},
    [OPTION_CAPTURE] = {"capture", 0, NULL, "put the command's output in the report"},
    [OPTION_CHANGES] = {"changes", 0, NULL, "list what the run added, modified or deleted"},
    [OPTION_ALL_CHANGES] = {"all-changes", 0, NULL, "the same, with what git ignores"},
    [OPTION_ARTIFACTS] = {"artifacts", 0, NULL, "put the files in $SBX_ARTIFACTS in the report"},
    [OPTION_EXPLAIN_DENIALS] = {"explain-denials", 0, NULL,
                                "list what was refused, and the lines that would allow it"},
    [OPTION_ANNOTATE] = {"annotate", 0, "github",
                         "show refusals, waivers and limits as annotations"},
    [OPTION_GITHUB_OUTPUT] = {"github-output", 0, "NAME",
                              "forward one output from $GITHUB_OUTPUT; repeatable"},
    [OPTION_AUDIT] = {"audit", 0, "FILE", "log programs, connections, writes and refusals"},
    [OPTION_FAIL_ON_DENIAL] = {"fail-on-denial", 0, NULL,
                               "exit with 123 if it tried a hidden or protected path, or a host"},
    [OPTION_KEEP_FD] = {"keep-fd", 0, "N", "pass a descriptor in; repeatable"},
    [OPTION_ASK] = {"ask", 0, "terminal|PROGRAM", "ask about a host that no rule allows or denies"},
    [OPTION_DRY_RUN] = {"dry-run", 0, NULL, "the same as explain"},
    [OPTION_FORMAT] = {"format", 0, "text|ini|json|bwrap|seatbelt", "what explain prints"},
    [OPTION_QUIET] = {"quiet", 'q', NULL, "print no notices"},
    [OPTION_VERBOSE] = {"verbose", 'v', NULL, "print each step of set-up, with its time"},
    [OPTION_HELP] = {"help", 'h', NULL, "print this help"},
};

struct parser {
    struct arena *arena;
    char **rest; /* the words not yet read; ends in NULL */
    const struct run_option *own;
    struct arguments *arguments;
    struct error *error;
};

const struct run_option *arguments_option(enum option_id id)
{
    return &options[id];
}

bool arguments_number(const char *option, const char *text, int least, int most, int *number,
                      struct error *error)
{
    char *end = NULL;
    long value = strtol(text, &end, 10);
    *number = (int)value;
    return (end != text && !*end && value >= least && value <= most) ||
           fail(error, "%s: \"%s\" is not a whole number from %d to %d", option, text, least, most);
}

void arguments_keep_fd(struct arena *arena, struct arguments *arguments, const char *option,
                       const char *text, struct error *error)
{
    int fd = -1;
    if (!arguments_number(option, text, 3, INT_MAX - 1, &fd, error))
        return;
    vec_each (kept, &arguments->kept_fds)
        if (*kept == fd)
            return;
    vec_push(arena, &arguments->kept_fds, fd);
}

static const struct run_option *find_option(const struct run_option *table, const char *name,
                                            char letter)
{
    for (; table && table->name; table++)
        if (name ? text_same_word(table->name, name) : table->letter == letter)
            return table;
    return NULL;
}

static enum key_id find_key(const char *name, char letter)
{
    enum key_id key = name ? key_find(name) : 0;
    while (!name && key < KEY_COUNT && key_get(key)->letter != letter)
        key++;
    return key;
}

/* The value of a flag: what is attached to it, or the next word. NULL after an error. */
static const char *take_value(struct parser *p, const char *flag, const char *attached)
{
    const char *value = attached                                  ? attached
                        : *p->rest && !text_equal(*p->rest, "--") ? *p->rest++
                                                                  : NULL;
    if (!value)
        error_add(p->error, false, "%s needs a value", flag);
    else if (!*value)
        error_add(p->error, false, "%s: the value is empty; is a variable unset?", flag);
    return value && *value ? value : NULL;
}

static void take_key(struct parser *p, enum key_id key, const char *flag, const char *attached)
{
    /* `--readonly` alone says yes. */
    bool bare = key_get(key)->type == TYPE_SWITCH && !attached && (!*p->rest || **p->rest == '-');
    const char *value = bare ? "yes" : take_value(p, flag, attached);
    if (value)
        vec_push(p->arena, &p->arguments->request.overrides, (struct override){key, value, flag});
}

static void take_option(struct parser *p, const struct run_option *option, const char **slot,
                        const char *flag, const char *attached)
{
    struct arguments *arguments = p->arguments;
    const char *value = option->placeholder ? take_value(p, flag, attached) : "";
    if (!value)
        return;
    if (!option->placeholder && attached)
        error_add(p->error, false, "%s takes no value", flag);
    *slot = value;
    if (option == &options[OPTION_POLICY])
        vec_push(p->arena, &arguments->request.policies, value);
    if (option == &options[OPTION_STEP])
        arguments->request.step = value;
    if (option == &options[OPTION_ASK])
        arguments->request.asks = true;
    if (option == &options[OPTION_GITHUB_OUTPUT])
        vec_push(p->arena, &arguments->github_outputs, value);
    if (option == &options[OPTION_KEEP_FD])
        arguments_keep_fd(p->arena, arguments, flag, value, p->error);
}

static void unknown(struct parser *p, const char *flag)
{
    strings flags = {0};
    for (enum key_id key = 0; key < KEY_COUNT; key++)
        vec_push(p->arena, &flags, key_flag(p->arena, key) + 2);
    const struct run_option *tables[] = {options, p->own};
    for (size_t i = 0; i < COUNT(tables); i++)
        for (const struct run_option *option = tables[i]; option && option->name; option++)
            vec_push(p->arena, &flags, option->name);
    const char *nearest = flag[1] == '-' ? text_nearest(flag + 2, &flags) : NULL;
    if (nearest)
        error_add(p->error, false, "unknown option %s (did you mean --%s?)", flag, nearest);
    else
        error_add(p->error, false, "unknown option %s; `sbx --help` lists them", flag);
}

/* Reads one flag, given by `name` or else by `letter`. Returns whether it was a switch. */
static bool take_flag(struct parser *p, const char *name, char letter, const char *attached)
{
    const char *flag =
        name ? text_format(p->arena, "--%s", name) : text_format(p->arena, "-%c", letter);
    const struct run_option *own = find_option(p->own, name, letter);
    const struct run_option *option = own ? own : find_option(options, name, letter);
    enum key_id key = find_key(name, letter);
    if (option) {
        const char **slot = own ? &p->arguments->verb_values[own - p->own]
                                : &p->arguments->values[option - options];
        take_option(p, option, slot, flag, name || option->placeholder ? attached : NULL);
        return !option->placeholder;
    }
    if (key < KEY_COUNT) {
        take_key(p, key, flag, attached);
        return false;
    }
    unknown(p, flag);
    /* Skip what is probably its value, so that a later --report is still seen. */
    if (!attached && *p->rest && **p->rest != '-')
        p->rest++;
    return false;
}

bool arguments_parse(struct arena *arena, int argc, char **argv, const struct run_option *own,
                     bool mixed, struct arguments *arguments, struct error *error)
{
    size_t before = error->count;
    struct parser p = {arena, argv + (argc > 0), own, arguments, error};
    *arguments = (struct arguments){0};
    for (bool reading = true; *p.rest;) {
        const char *word = *p.rest++;
        if (!reading || word[0] != '-' || !word[1]) {
            vec_push(arena, &arguments->words, word);
            reading &= mixed;
        } else if (text_equal(word, "--")) {
            arguments->separated = true;
            reading = false;
        } else if (word[1] == '-') {
            size_t length = strcspn(word + 2, "=");
            take_flag(&p, text_slice(arena, word + 2, length), 0,
                      word[2 + length] ? word + 3 + length : NULL);
        } else {
            for (word++; *word && take_flag(&p, NULL, *word, word[1] ? word + 1 : NULL);)
                word++;
        }
    }
    return error->count == before;
}

static void print_notice(const char *text)
{
    say("%s", text);
}

static void print_step(const char *step, nanos since_start)
{
    say("%8.3f ms  %s", (double)since_start / MILLISECOND, step);
}

bool arguments_for_run(struct arena *arena, const struct arguments *arguments,
                       struct run_options *run, struct error *error)
{
    const char *const *values = arguments->values;
    *run = (struct run_options)RUN_OPTIONS_USUAL;
    for (int number = 0; number < 3; number++)
        run->files[number] = values[OPTION_STDIN + number];
    if (values[OPTION_CAPTURE]) {
        run->capture[STREAM_OUT] = run->capture[STREAM_ERR] = true;
        run->streams[1] = run->streams[2] = -1;
    }
    vec_each (fd, &arguments->kept_fds)
        vec_push(arena, &run->kept_fds, *fd);
    run->changes = values[OPTION_ALL_CHANGES] ? LIST_ALL
                   : values[OPTION_CHANGES]   ? LIST_UNIGNORED
                                              : LIST_NOTHING;
    run->artifacts = values[OPTION_ARTIFACTS] != NULL;
    run->explain_denials = values[OPTION_EXPLAIN_DENIALS] != NULL;
    run->audit.file = values[OPTION_AUDIT];
    run->audit.fail_on_denial = values[OPTION_FAIL_ON_DENIAL] != NULL;
    run->ask = values[OPTION_ASK];
    run->notify = values[OPTION_QUIET] ? NULL : print_notice;
    run->trace = values[OPTION_VERBOSE] ? print_step : NULL;

    if (!values[OPTION_SHELL]) {
        run->argv = arguments->words;
        return run->argv.count == 0 || *run->argv.items[0] ||
               fail(error, "the command is empty; is a variable unset?");
    }
    strings_add(arena, &run->argv, "/bin/sh", "-c", values[OPTION_SHELL]);
    return arguments->words.count == 0 ||
           fail(error, "-c takes one string, but \"%s\" follows it; quote the whole command",
                arguments->words.items[0]);
}

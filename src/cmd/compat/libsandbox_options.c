/* libsandbox's command line; see libsandbox_options.h. */
#include "cmd/compat/libsandbox_options.h"

#include "base/path.h"
#include "policy/keys.h"

#include <stdio.h>
#include <string.h>

enum {
    NOBODY = 65534,
    MAX_SHOWN = 4096,
    DEFAULT_PERIOD = 100000
};

static bool read_shown(const struct parse *p)
{
    struct libsandbox_options *options = p->options;
    struct shown shown = {(enum shown_kind)p->row->where, p->flag, p->value, NULL};
    if (!option_place(p, p->second, &shown.place))
        return false;
    if (option_is_reserved(shown.place))
        return fail(p->error, "%s: " RESERVED_MESSAGE, shown.option);
    vec_push(p->arena, &options->shown, shown);
    return options->shown.count <= MAX_SHOWN ||
           fail(p->error, "%s: more than %d files and directories", shown.option, MAX_SHOWN);
}

static bool read_place(const struct parse *p)
{
    return option_place(p, p->value, option_field(p));
}

static bool read_pair(const struct parse *p)
{
    const char *text = p->value;
    vec_push(p->arena, (strings *)option_field(p), text);
    return (text[0] != '=' && strchr(text, '=')) ||
           fail(p->error, "%s: \"%s\" is not %s", p->flag, text, p->row->placeholder);
}

static bool read_uid(const struct parse *p)
{
    return option_number(p, p->value, UINT32_MAX - 1, option_field(p));
}

/* Takes the format of the cgroup file cpu.max. */
static bool read_cpu_max(const struct parse *p)
{
    struct libsandbox_options *options = p->options;
    strings words = text_split(p->arena, p->value, " ");
    int64_t quota = 0;
    int64_t period = DEFAULT_PERIOD;
    if (words.count < 1 || words.count > 2)
        return fail(p->error, "%s: \"%s\" is not \"QUOTA PERIOD\"", p->flag, p->value);
    bool unlimited = text_equal(words.items[0], "max");
    if ((!unlimited && !option_number(p, words.items[0], INT32_MAX, &quota)) ||
        (words.count == 2 && !option_number(p, words.items[1], INT32_MAX, &period)))
        return false;
    options->millicpus = unlimited ? UNLIMITED : period ? quota * 1000 / period : 0;
    return options->millicpus >= key_get(KEY_CPUS)->least ||
           fail(p->error, "%s: \"%s\" is not a share of at least 1%% of a processor", p->flag,
                p->value);
}

#define AT(member) offsetof(struct libsandbox_options, member)

/* clang-format off */
static const struct row rows[] = {
    {"add_file", 0, "SRC DST", read_shown, SHOWN_FILE, "show a file, read-only"},
    {"add_elf_file", 0, "SRC DST", read_shown, SHOWN_PROGRAM, "likewise, with its libraries"},
    {"mount_dir", 0, "SRC DST", read_shown, SHOWN_DIRECTORY, "show a directory, writable"},
    {"env", 0, "NAME=VALUE", read_pair, AT(variables), "set a variable"},
    {"exec_dir", 0, "DIR", read_place, AT(workdir), "the directory to start in"},
    {"uid", 0, "N", read_uid, AT(uid), "the user and group id inside"},
    {"no_new_net", 0, NULL, option_switch, AT(share_net), "use the host's network"},
    {"pass_listener", 0, "ADDR=SOCKET", read_pair, AT(listeners), "hand a listener out"},
    {"cgroup", 0, "NAME", read_place, AT(cgroup), "the cgroup to run beneath, if usable"},
    {"cpuset", 0, "LIST", option_text, AT(cpuset), "the processors to run on"},
    {"cpu_max", 0, "\"QUOTA PERIOD\"", read_cpu_max, 0, "a share of the processors"},
    {"mem_limit", 0, "BYTES", option_count, AT(memory_bytes), "memory of all processes"},
    {"no_swap", 0, NULL, NULL, 0, "swap adds nothing to the limit; always so"},
    {"oom_group", 0, NULL, NULL, 0, "passing it ends every process; always so"},
    {"tmp_size", 0, "BYTES", option_count, AT(tmp_bytes), "the size of /tmp"},
    {"fsize_max", 0, "BYTES", option_count, AT(file_bytes), "the largest file to be written"},
    {"stop_fifo", 0, "FIFO", option_text, AT(stop_fifo), "a byte from it sends SIGTERM"},
    {"stop_grace", 0, "SECONDS", option_seconds, AT(stop_grace), "the time until SIGKILL"},
    {"save_usage_stat", 0, "FILE", option_text, AT(usage_file), "write CPU time and memory"},
};
/* clang-format on */

bool libsandbox_is_system(const char *path)
{
    static const char *const system_dirs[] = {"/bin",   "/boot", "/dev",  "/etc", "/lib", "/lib32",
                                              "/lib64", "/proc", "/sbin", "/sys", "/usr"};
    for (size_t i = 0; i < COUNT(system_dirs); i++)
        if (path_within(path, system_dirs[i]) && !text_starts(path, "/dev/shm/"))
            return true;
    return text_equal(path, "/") || text_equal(path, "/var") || text_equal(path, "/run") ||
           text_equal(path, "/home") || text_equal(path, "/root");
}

static bool check_root(const struct parse *p, const char *root)
{
    const char *place = NULL;
    if (root[0] != '/')
        return fail(p->error, "ROOT, an absolute path, must come first; see --help");
    return option_place(p, root, &place) &&
           (!libsandbox_is_system(place) ||
            fail(p->error, "ROOT: %s is a system directory; name a place of its own", root));
}

/* Reads the option at `*words`, which ends in NULL, and moves past it. */
static bool read_option(struct parse *p, char *const **words)
{
    p->flag = *(*words)++;
    const char *name = text_starts(p->flag, "--") ? p->flag + 2 : "";
    for (p->row = rows; p->row < rows + COUNT(rows) && !text_equal(p->row->name, name);)
        p->row++;
    if (p->row == rows + COUNT(rows))
        return fail(p->error, "unknown option %s; the command goes after --, or see --help",
                    p->flag);
    int count = p->row->read == read_shown ? 2 : p->row->placeholder != NULL;
    for (int i = 0; i < count; i++) {
        const char *word = *(*words)++;
        if (!word || !*word || text_equal(word, "--"))
            return fail(p->error, "%s needs %s", p->flag, p->row->placeholder);
        *(i == 0 ? &p->value : &p->second) = word;
    }
    return !p->row->read || p->row->read(p);
}

bool libsandbox_parse(struct arena *arena, int argc, char *const *argv,
                      struct libsandbox_options *options, struct error *error)
{
    *options = (struct libsandbox_options){.help = argc == 2 && text_equal(argv[1], "--help"),
                                           .workdir = "/root",
                                           .uid = NOBODY,
                                           .memory_bytes = UNLIMITED,
                                           .tmp_bytes = UNLIMITED,
                                           .file_bytes = UNLIMITED,
                                           .millicpus = UNLIMITED,
                                           .stop_grace = 30 * SECOND};
    if (options->help)
        return true;
    struct parse parse = {.arena = arena, .options = options, .error = error, .flag = "ROOT"};
    if (!check_root(&parse, argc > 1 ? argv[1] : ""))
        return false;
    char *const *words = argv + 2;
    while (*words && !text_equal(*words, "--"))
        if (!read_option(&parse, &words))
            return false;
    while (*words && *++words)
        vec_push(arena, &options->command, *words);
    if (options->share_net && options->listeners.count > 0)
        return fail(error, "--pass_listener needs a network of its own; leave out --no_new_net");
    return options->command.count > 0 || fail(error, "no command; give one after --");
}

void libsandbox_print_help(void)
{
    AUTO_ARENA struct arena arena = {0};
    puts("usage: sandbox ROOT [OPTION...] -- COMMAND [ARG...]\n\nOptions:");
    for (const struct row *row = rows; row < rows + COUNT(rows); row++)
        printf("      %-30s%s\n",
               text_format(&arena, "--%s %s", row->name, row->placeholder ? row->placeholder : ""),
               row->help);
    puts("\nSee sbx-libsandbox(1).");
}

/* libsandbox's command line; see libsandbox_options.h. */
#include "cmd/compat/libsandbox_options.h"

#include "base/path.h"
#include "policy/keys.h"

#include <stdio.h>
#include <string.h>

enum {
    NOBODY = 65534,
    MAX_SHOWN = 4096,
    USUAL_PERIOD = 100000
};

/* One option on its way into the struct. */
struct parse {
    struct arena *arena;
    struct libsandbox_options *options;
    struct error *error;
    const struct row *row;
    char *const *values;
};

struct row {
    const char *flag;
    int values;
    const char *placeholder;
    bool (*read)(const struct parse *);
    size_t where; /* the offset of its field, or what it shows */
    const char *help;
};

static void *field(const struct parse *p)
{
    return (char *)p->options + p->row->where;
}

static bool read_shown(const struct parse *p)
{
    struct shown shown = {(enum shown_kind)p->row->where, p->row->flag, p->values[0], NULL};
    if (!option_values_place(p->arena, shown.option, p->values[1], &shown.place, p->error))
        return false;
    if (option_values_is_reserved(shown.place))
        return fail(p->error, "%s: " WORDS_RESERVED, shown.option);
    vec_push(p->arena, &p->options->shown, shown);
    return p->options->shown.count <= MAX_SHOWN ||
           fail(p->error, "%s: more than %d files and directories", shown.option, MAX_SHOWN);
}

static bool read_text(const struct parse *p)
{
    *(const char **)field(p) = p->values[0];
    return true;
}

static bool read_place(const struct parse *p)
{
    return option_values_place(p->arena, p->row->flag, p->values[0], field(p), p->error);
}

static bool read_pair(const struct parse *p)
{
    const char *text = p->values[0];
    vec_push(p->arena, (strings *)field(p), text);
    return (text[0] != '=' && strchr(text, '=')) ||
           fail(p->error, "%s: \"%s\" is not %s", p->row->flag, text, p->row->placeholder);
}

static bool read_switch(const struct parse *p)
{
    return *(bool *)field(p) = true;
}

static bool read_nothing(const struct parse *p)
{
    (void)p;
    return true;
}

static bool read_bytes(const struct parse *p)
{
    return option_values_limit(p->row->flag, p->values[0], 1, field(p), p->error);
}

static bool read_uid(const struct parse *p)
{
    return option_values_number(p->row->flag, p->values[0], UINT32_MAX - 1, field(p), p->error);
}

static bool read_seconds(const struct parse *p)
{
    return option_values_seconds(p->row->flag, p->values[0], field(p), p->error);
}

/* As the kernel's cpu.max takes it. */
static bool read_share(const struct parse *p)
{
    const char *flag = p->row->flag;
    strings words = text_split(p->arena, p->values[0], " ");
    int64_t quota = 0;
    int64_t period = USUAL_PERIOD;
    if (words.count < 1 || words.count > 2)
        return fail(p->error, "%s: \"%s\" is not \"QUOTA PERIOD\"", flag, p->values[0]);
    bool unlimited = text_equal(words.items[0], "max");
    if ((!unlimited && !option_values_number(flag, words.items[0], INT32_MAX, &quota, p->error)) ||
        (words.count == 2 &&
         !option_values_number(flag, words.items[1], INT32_MAX, &period, p->error)))
        return false;
    p->options->millicpus = unlimited ? UNLIMITED : period ? quota * 1000 / period : 0;
    return p->options->millicpus >= key_get(KEY_CPUS)->least ||
           fail(p->error, "%s: \"%s\" is not a share of at least 1%% of a processor", flag,
                p->values[0]);
}

#define AT(member) offsetof(struct libsandbox_options, member)

/* clang-format off */
static const struct row rows[] = {
    {"--add_file", 2, "SRC DST", read_shown, SHOWN_FILE, "show a file, read-only"},
    {"--add_elf_file", 2, "SRC DST", read_shown, SHOWN_PROGRAM, "likewise, with its libraries"},
    {"--mount_dir", 2, "SRC DST", read_shown, SHOWN_DIRECTORY, "show a directory, writable"},
    {"--env", 1, "NAME=VALUE", read_pair, AT(variables), "set a variable"},
    {"--exec_dir", 1, "DIR", read_place, AT(workdir), "the directory to start in"},
    {"--uid", 1, "N", read_uid, AT(uid), "the user and group id inside"},
    {"--no_new_net", 0, "", read_switch, AT(share_net), "use the host's network"},
    {"--pass_listener", 1, "ADDR=SOCKET", read_pair, AT(listeners), "hand a listener out"},
    {"--cgroup", 1, "NAME", read_place, AT(cgroup), "the cgroup to run beneath, if usable"},
    {"--cpuset", 1, "LIST", read_text, AT(cpuset), "the processors to run on"},
    {"--cpu_max", 1, "\"QUOTA PERIOD\"", read_share, 0, "a share of the processors"},
    {"--mem_limit", 1, "BYTES", read_bytes, AT(memory_bytes), "memory of all processes"},
    {"--no_swap", 0, "", read_nothing, 0, "swap adds nothing to the limit; always so"},
    {"--oom_group", 0, "", read_nothing, 0, "passing it ends every process; always so"},
    {"--tmp_size", 1, "BYTES", read_bytes, AT(tmp_bytes), "the size of /tmp"},
    {"--fsize_max", 1, "BYTES", read_bytes, AT(file_bytes), "the largest file to be written"},
    {"--stop_fifo", 1, "FIFO", read_text, AT(stop_fifo), "a byte from it sends SIGTERM"},
    {"--stop_grace", 1, "SECONDS", read_seconds, AT(stop_grace), "the time until SIGKILL"},
    {"--save_usage_stat", 1, "FILE", read_text, AT(usage_file), "write CPU time and memory"},
};
/* clang-format on */

bool libsandbox_is_system(const char *path)
{
    static const char *const writable_dirs[] = {"/bin",  "/boot",  "/dev",   "/etc",
                                                "/lib",  "/lib32", "/lib64", "/proc",
                                                "/sbin", "/sys",   "/usr"};
    for (size_t i = 0; i < COUNT(writable_dirs); i++)
        if (path_within(path, writable_dirs[i]) && !text_starts(path, "/dev/shm/"))
            return true;
    return text_equal(path, "/") || text_equal(path, "/var") || text_equal(path, "/run") ||
           text_equal(path, "/home") || text_equal(path, "/root");
}

static bool check_root(struct arena *arena, const char *root, struct error *error)
{
    const char *place = NULL;
    if (root[0] != '/')
        return fail(error, "ROOT, an absolute path, must come first; see --help");
    return option_values_place(arena, "ROOT", root, &place, error) &&
           (!libsandbox_is_system(place) ||
            fail(error, "ROOT: %s is a system directory; name a place of its own", root));
}

/* `words` has `count` of them left, and starts with the flag. */
static bool read_option(struct parse *p, char *const *words, int count)
{
    for (p->row = rows; p->row < rows + COUNT(rows) && !text_equal(p->row->flag, words[0]);)
        p->row++;
    if (p->row == rows + COUNT(rows))
        return fail(p->error, "unknown option %s; the command goes after --, or see --help",
                    words[0]);
    p->values = words + 1;
    for (int i = 1; i <= p->row->values; i++)
        if (i >= count || !*words[i] || text_equal(words[i], "--"))
            return fail(p->error, "%s needs %s", words[0], p->row->placeholder);
    return p->row->read(p);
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
    if (!check_root(arena, argc > 1 ? argv[1] : "", error))
        return false;
    struct parse parse = {.arena = arena, .options = options, .error = error};
    int at = 2;
    for (; at < argc && !text_equal(argv[at], "--"); at += 1 + parse.row->values)
        if (!read_option(&parse, argv + at, argc - at))
            return false;
    while (++at < argc)
        vec_push(arena, &options->command, argv[at]);
    if (options->share_net && options->listeners.count > 0)
        return fail(error, "--pass_listener needs a network of its own; leave out --no_new_net");
    return options->command.count > 0 || fail(error, "no command; give one after --");
}

void libsandbox_print_help(void)
{
    AUTO_ARENA struct arena arena = {0};
    puts("usage: sandbox ROOT [OPTION...] -- COMMAND [ARG...]\n\nOptions:");
    for (const struct row *row = rows; row < rows + COUNT(rows); row++)
        printf("      %-30s%s\n", text_format(&arena, "%s %s", row->flag, row->placeholder),
               row->help);
    puts("\nSee sbx-libsandbox(1).");
}

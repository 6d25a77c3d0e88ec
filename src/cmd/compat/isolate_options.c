/* isolate's command line; see isolate_options.h. */
#include "cmd/compat/isolate_options.h"

#include "base/path.h"
#include "policy/keys.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_DIRECTORIES = 1000,
    OPERAND = 1, /* what getopt_long calls a word that is no option */
    FIRST_LONG = 256,
};

static bool read_action(const struct parse *p)
{
    struct isolate_options *options = p->options;
    enum isolate_action before = options->action;
    options->action = (enum isolate_action)p->row->where;
    return before == ISOLATE_NOTHING || before == options->action ||
           fail(p->error, "%s: give only one action", p->flag);
}

static bool read_path(const struct parse *p)
{
    if (!option_text(p))
        return false;
    *(const char **)option_field(p) = path_join(p->arena, "/box", p->value);
    return true;
}

static bool read_number(const struct parse *p)
{
    return option_number(p, p->value, INT32_MAX, option_field(p));
}

static bool read_variable(const struct parse *p)
{
    struct isolate_options *options = p->options;
    vec_push(p->arena, &options->variables, p->value);
    return strcspn(p->value, "=") > 0 ||
           fail(p->error, "%s: \"%s\" names no variable", p->flag, p->value);
}

static bool refuse(const struct parse *p)
{
    return fail(p->error, "%s is not supported: %s", p->flag, p->row->help);
}

static bool read_quota(const struct parse *p)
{
    return text_equal(p->value, "0,0") || refuse(p);
}

static struct directory_rule *find_rule(const struct isolate_options *options, const char *inside)
{
    vec_each (rule, &options->directories)
        if (text_equal(rule->inside, inside))
            return rule;
    return NULL;
}

static bool read_mount_words(const struct parse *p, struct directory_rule *rule)
{
    const struct {
        const char *name;
        bool *set;
    } known[] = {
        {"rw", &rule->writable}, {"noexec", &rule->noexec}, {"maybe", &rule->maybe},
        {"norec", &rule->norec}, {"dev", &rule->dev},       {"fs", &rule->fs},
        {"tmp", &rule->tmp},
    };
    strings words = text_split(p->arena, p->value + strcspn(p->value, ":"), ":");
    vec_each (word, &words) {
        size_t i = 0;
        while (i < COUNT(known) && !text_equal(known[i].name, *word))
            i++;
        if (i == COUNT(known))
            return fail(p->error,
                        "%s %s: \"%s\" is not one of rw, noexec, maybe, norec, dev, fs and tmp",
                        p->flag, p->value, *word);
        *known[i].set = true;
    }
    return true;
}

/* Sets the rule's kind and source from OUT, which is NULL if the rule has no "=". Returns why it
 * cannot, or NULL. */
static const char *choose_source(struct directory_rule *rule, const char *out)
{
    rule->outside = out ? out : rule->inside;
    if (rule->dev)
        return "dev is not supported, except for /dev itself";
    if (rule->tmp && out)
        return "tmp takes no directory outside";
    if (rule->fs && !text_equal(rule->outside, "tmpfs"))
        return "fs is not supported, except for tmpfs, and proc at /proc";
    rule->writable |= rule->tmp;
    if (rule->tmp && text_equal(rule->inside, "/tmp"))
        rule->outside = "./tmp";
    else if (rule->tmp || rule->fs)
        rule->kind = DIRECTORY_FRESH;
    else if (!*rule->outside)
        rule->kind = DIRECTORY_DROPPED;
    else if (rule->outside[0] != '/' && !text_starts(rule->outside, "./"))
        return "start the directory outside with /, or with ./ for one in the box";
    return NULL;
}

/* Whether a rule asks for the /dev or /proc that every sandbox has. */
static bool is_built_in(const struct directory_rule *rule, const char *out)
{
    if (rule->fs)
        return text_equal(rule->inside, "/proc") && out && text_equal(out, "proc");
    return text_equal(rule->inside, "/dev") && rule->dev && (!out || text_equal(out, "/dev"));
}

static bool read_directory(const struct parse *p)
{
    struct isolate_options *options = p->options;
    const char *paths = text_slice(p->arena, p->value, strcspn(p->value, ":"));
    const char *in = text_slice(p->arena, paths, strcspn(paths, "="));
    const char *out = strchr(paths, '=') ? strchr(paths, '=') + 1 : NULL;
    struct directory_rule rule = {0};
    if (!option_place(p, in, &rule.inside) || !read_mount_words(p, &rule))
        return false;
    if (is_built_in(&rule, out))
        return true;
    const char *cause =
        option_is_reserved(rule.inside) ? RESERVED_MESSAGE : choose_source(&rule, out);
    if (cause)
        return fail(p->error, "%s %s: %s", p->flag, p->value, cause);

    struct directory_rule *old = find_rule(options, rule.inside);
    if (old)
        *old = rule;
    else if (options->directories.count < MAX_DIRECTORIES)
        vec_push(p->arena, &options->directories, rule);
    else
        return fail(p->error, "%s: more than 1,000 rules", p->flag);
    return true;
}

#define AT(member) offsetof(struct isolate_options, member)

/* clang-format off */
static const struct row rows[] = {
    {"init", 0, NULL, read_action, ISOLATE_INIT, "make or empty the box; print its directory"},
    {"run", 0, NULL, read_action, ISOLATE_RUN, "run a program in the box"},
    {"cleanup", 0, NULL, read_action, ISOLATE_CLEANUP, "remove the box"},
    {"print-cg-root", 0, NULL, read_action, ISOLATE_PRINT_CG_ROOT, "print where cgroups are made"},
    {"check-config", 0, NULL, read_action, ISOLATE_CHECK_CONFIG, "try a sandbox on this machine"},
    {"version", 0, NULL, read_action, ISOLATE_VERSION, "print the version"},
    {"help", 0, NULL, read_action, ISOLATE_HELP, "print this"},
    {"box-id", 'b', "N", read_number, AT(box), "which box"},
    {"wait", 0, NULL, option_switch, AT(wait), "wait for a box that is in use"},
    {"meta", 'M', "FILE", option_text, AT(meta), "write the result to a host file, or -"},
    {"stdin", 'i', "FILE", read_path, AT(streams[0]), "read from a file inside"},
    {"stdout", 'o', "FILE", read_path, AT(streams[1]), "write to a file inside"},
    {"stderr", 'r', "FILE", read_path, AT(streams[2]), "write errors to a file inside"},
    {"stderr-to-stdout", 0, NULL, option_switch, AT(stderr_to_stdout), "write errors with output"},
    {"chdir", 'c', "DIR", read_path, AT(workdir), "the directory to start in"},
    {"silent", 's', NULL, option_switch, AT(silent), "print no status line"},
    {"verbose", 'v', NULL, option_switch, AT(verbose), "print each step of set-up"},
    {"time", 't', "SECONDS", option_seconds, AT(time), "CPU time of all processes"},
    {"wall-time", 'w', "SECONDS", option_seconds, AT(wall_time), "wall-clock time"},
    {"extra-time", 'x', "SECONDS", option_seconds, AT(extra_time), "the CPU time to kill at"},
    {"mem", 'm', "KIB", option_kib, AT(address_bytes), "address space of each process"},
    {"cg-mem", 0, "KIB", option_kib, AT(memory_bytes), "memory of all processes"},
    {"stack", 'k', "KIB", option_kib, AT(stack_bytes), "stack of each process"},
    {"fsize", 'f', "KIB", option_kib, AT(file_bytes), "the largest file that can be written"},
    {"core", 0, "KIB", option_kib, AT(core_bytes), "the largest core dump"},
    {"open-files", 'n', "N", option_count, AT(open_files), "descriptors of each process"},
    {"processes", 'p', "[N]", option_count, AT(processes), "processes and threads at once"},
    {"cg", 0, NULL, option_switch, AT(cg), "report cg-mem"},
    {"cg-timing", 0, NULL, NULL, 0, "accepted; all processes always count"},
    {"no-cg-timing", 0, NULL, NULL, 0, "accepted; all processes always count"},
    {"env", 'E', "NAME[=VALUE]", read_variable, 0, "inherit, set or remove a variable"},
    {"full-env", 'e', NULL, option_switch, AT(full_env), "inherit all variables"},
    {"dir", 'd', "IN[=OUT][:OPT]", read_directory, 0, "show a directory"},
    {"no-default-dirs", 'D', NULL, option_switch, AT(no_default_dirs), "show only what --dir names"},
    {"share-net", 0, NULL, option_switch, AT(share_net), "use the host's network"},
    {"inherit-fds", 0, NULL, option_switch, AT(inherit_fds), "pass every descriptor in"},
    {"tty-hack", 0, NULL, option_switch, AT(tty_hack), "give the program a controlling terminal"},
    {"special-files", 0, NULL, option_switch, AT(special_files), "leave links and FIFOs in the box"},
    {"syscalls", 0, "FLAGS", read_number, AT(syscalls), "with 4 in the sum, refuse file locks"},
    {"quota", 'q', "BLOCKS,INODES", read_quota, 0, "sbx sets no disk quota; use --fsize"},
    {"as-uid", 0, "UID", refuse, 0, "each user has boxes apart; use runuser"},
    {"as-gid", 0, "GID", refuse, 0, "each user has boxes apart; use runuser"},
};
/* clang-format on */

static int code_of(const struct row *row)
{
    return row->letter ? row->letter : FIRST_LONG + (int)(row - rows);
}

/* Fills in the table for getopt_long, and returns its letters. The first two make it keep the
 * words in order, and print nothing. */
static const char *describe(struct arena *arena, struct option *table)
{
    struct buffer letters = {0};
    buffer_add(arena, &letters, "-:", 2);
    for (const struct row *row = rows; row < rows + COUNT(rows); row++) {
        int takes = !row->placeholder          ? no_argument
                    : *row->placeholder == '[' ? optional_argument
                                               : required_argument;
        table[row - rows] = (struct option){row->name, takes, NULL, code_of(row)};
        if (row->letter)
            buffer_format(arena, &letters, "%c%.*s", row->letter, takes, "::");
    }
    return letters.data;
}

static void read_options(struct parse p, int argc, char *const *argv, strings *command)
{
    struct option table[COUNT(rows) + 1] = {0};
    const char *letters = describe(p.arena, table);
    optind = 0;
    for (int code, word = 1; (code = getopt_long(argc, argv, letters, table, NULL)) != -1;
         word = optind) {
        for (p.row = rows; p.row < rows + COUNT(rows) && code_of(p.row) != code;)
            p.row++;
        if (code == OPERAND) {
            vec_push(p.arena, command, optarg);
        } else if (code == ':') {
            error_add(p.error, false, "%s needs a value", argv[word]);
        } else if (p.row == rows + COUNT(rows)) {
            error_add(p.error, false, "unknown or ambiguous option %s; see --help", argv[word]);
        } else if (p.row->read) {
            p.flag = text_format(p.arena, "--%s", p.row->name);
            p.value = optarg;
            p.row->read(&p);
        }
    }
    for (int i = optind; i < argc; i++)
        vec_push(p.arena, command, argv[i]);
}

static void add_standard_directories(struct arena *arena, struct isolate_options *options)
{
    static const struct directory_rule standard[] = {
        {DIRECTORY_BOUND, "/box", "./box", .writable = true},
        {DIRECTORY_BOUND, "/tmp", "./tmp", .writable = true},
        {DIRECTORY_FRESH, "/dev/shm", NULL, .writable = true},
        {DIRECTORY_BOUND, "/bin", "/bin", .writable = false},
        {DIRECTORY_BOUND, "/lib", "/lib", .writable = false},
        {DIRECTORY_BOUND, "/lib64", "/lib64", .maybe = true},
        {DIRECTORY_BOUND, "/usr", "/usr", .writable = false},
    };
    for (size_t i = 0; i < COUNT(standard); i++) {
        struct directory_rule rule = standard[i];
        rule.standard = true;
        if (options->no_default_dirs)
            rule.kind = DIRECTORY_DROPPED;
        if (!find_rule(options, rule.inside))
            vec_push(arena, &options->directories, rule);
    }
}

static bool check_whole(const struct isolate_options *options, struct error *error)
{
    if (options->action == ISOLATE_NOTHING)
        return fail(error, "no action; give --init, --run or --cleanup, or see --help");
    if (options->action == ISOLATE_RUN && options->command.count == 0)
        return fail(error, "--run needs a program, as in --run -- ./solution");
    if (options->action != ISOLATE_RUN && options->command.count > 0)
        return fail(error, "only --run takes a program, but \"%s\" was given",
                    options->command.items[0]);
    return !options->stderr_to_stdout || !options->streams[2] ||
           fail(error, "--stderr and --stderr-to-stdout each say where errors go; keep one");
}

bool isolate_parse(struct arena *arena, int argc, char *const *argv,
                   struct isolate_options *options, struct error *error)
{
    size_t before = error->count;
    *options = (struct isolate_options){.workdir = "/box",
                                        .address_bytes = UNLIMITED,
                                        .memory_bytes = UNLIMITED,
                                        .stack_bytes = UNLIMITED,
                                        .file_bytes = UNLIMITED,
                                        .open_files = 1024,
                                        .processes = 1};
    read_options((struct parse){.arena = arena, .options = options, .error = error}, argc, argv,
                 &options->command);
    options->time = options->time ? options->time : UNLIMITED;
    options->wall_time = options->wall_time ? options->wall_time : UNLIMITED;
    options->core_bytes = options->core_bytes == UNLIMITED ? 0 : options->core_bytes;
    add_standard_directories(arena, options);
    return error->count == before && check_whole(options, error);
}

void isolate_print_help(void)
{
    AUTO_ARENA struct arena arena = {0};
    puts("usage: isolate [OPTION...] --init\n"
         "       isolate [OPTION...] --run -- PROGRAM [ARG...]\n"
         "       isolate [OPTION...] --cleanup\n\nOptions:");
    for (const struct row *row = rows; row < rows + COUNT(rows); row++)
        printf("  %s--%-24s%s%s\n",
               row->letter ? text_format(&arena, "-%c, ", row->letter) : "    ",
               text_format(&arena, "%s %s", row->name, row->placeholder ? row->placeholder : ""),
               row->read == refuse || row->read == read_quota ? "refused: " : "", row->help);
    puts("\nSee sbx-isolate(1).");
}

/* Makes Java and Node collect garbage before they reach --cg-mem; see isolate.h. Runs in the
 * supervisor, and does not trust the script that it reads.
 *
 * Unlike the `heap` key, this keeps the largest heap at or above the limit, so that a program that
 * fits under isolate fits here. It changes no variable either: Java prints a notice for each one
 * that carries options, and a judge's script names the runtime by its absolute path, which a
 * wrapper on the PATH would miss. So a wrapper is mounted over the runtime itself. */
#include "cmd/compat/isolate.h"

#include "base/io.h"
#include "base/path.h"
#include "base/path_directories.h"
#include "plan/shared_libraries.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

/* A directory beside box/ and tmp/, and its place in the sandbox. */
#define RUNTIMES "runtimes"
#define RUNTIMES_INSIDE "/dev/.runtimes"

enum {
    MIB = 1 << 20,
    MAX_SCRIPT_BYTES = 8192
};

struct sizing {
    struct arena *arena;
    const struct isolate_options *options;
    const struct box *box;
    struct policy_builder *builder;
    strings words;    /* of the command line and of a shell's script */
    const char *text; /* those words and the environment, where the caller's own options would be */
    const char *search;
};

/* Java refuses to start with two collectors, or with a minimum heap above the maximum. An @file of
 * options may ask for either. */
static const char *java_options(const struct sizing *sizing, int64_t limit_mib)
{
    bool has_collector = false;
    strings words = text_split(sizing->arena, sizing->text, " =\"'");
    vec_each (word, &words) {
        if (text_starts(*word, "-Xm") || text_starts(*word, "-XX:MaxRAM") ||
            text_starts(*word, "-XX:MaxHeap") || text_starts(*word, "@"))
            return NULL;
        has_collector |= text_starts(*word, "-XX:+Use") && text_ends(*word, "GC");
    }
    int64_t young = larger(smaller(limit_mib / 8, 64), 2);
    return text_format(sizing->arena, "-Xmn%" PRId64 "m -Xms%" PRId64 "m -XX:MinHeapFreeRatio=20%s",
                       young, 3 * young, has_collector ? "" : " -XX:+UseSerialGC");
}

static const char *node_options(const struct sizing *sizing, int64_t limit_mib)
{
    if (strstr(sizing->text, "-space-size") || strstr(sizing->text, "_space_size"))
        return NULL;
    return text_format(sizing->arena,
                       "--max-old-space-size=%" PRId64 " --max-semi-space-size=%" PRId64,
                       larger(limit_mib, 16), larger(smaller(limit_mib / 32, 16), 1));
}

/* Returns NULL if the program is no such runtime, or if the caller has sized its heap. */
static const char *options_for(const struct sizing *sizing, const char *program)
{
    const char *name = path_name(program);
    int64_t limit_mib = sizing->options->memory_bytes / MIB;
    if (text_equal(name, "java"))
        return java_options(sizing, limit_mib);
    return text_equal(name, "node") || text_equal(name, "nodejs") ? node_options(sizing, limit_mib)
                                                                  : NULL;
}

static bool is_shell_or_env(const char *program)
{
    const char *name = path_name(program);
    return text_equal(name, "sh") || text_equal(name, "bash") || text_equal(name, "dash") ||
           text_equal(name, "env");
}

/* The start of the file that the first argument names, or "". */
static const char *read_script(const struct sizing *sizing)
{
    struct arena *arena = sizing->arena;
    const struct isolate_options *options = sizing->options;
    if (options->command.count < 2)
        return "";
    const char *inside = path_join(arena, options->workdir, options->command.items[1]);
    const struct directory_rule *rule = isolate_rule_above(options, inside);
    if (!rule)
        return "";
    const char *source = path_join(arena, sizing->box->path, rule->outside);
    AUTO_CLOSE int directory = open(source, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int fd =
        directory < 0 ? -1 : path_open_regular(directory, path_rest(inside, rule->inside));
    char *start = arena_alloc(arena, MAX_SCRIPT_BYTES + 1, 1);
    return fd >= 0 && read(fd, start, MAX_SCRIPT_BYTES) > 0 ? start : "";
}

/* Whether the program can already execute the real path, so that mounting it again shows nothing
 * new. A script would not survive the move, as it may depend on $0. */
static bool can_wrap(const struct sizing *sizing, const char *path)
{
    const struct directory_rule *rule = isolate_rule_above(sizing->options, path);
    if (!rule || rule->writable || rule->noexec || !text_equal(rule->inside, rule->outside))
        return false;
    for (const char *at = path; path_within(at, rule->inside);
         at = path_parent(sizing->arena, at)) {
        struct stat status;
        if (lstat(at, &status) < 0 || !(status.st_mode & S_IXOTH))
            return false;
    }
    return isolate_rule_above(sizing->options, "/bin/sh") && program_loader(sizing->arena, path);
}

static bool write_executable(const char *path, const char *text)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0755);
    return fd >= 0 && io_write_all(fd, text, strlen(text));
}

static void mount_file(const struct sizing *sizing, const char *source, const char *place)
{
    policy_builder_mount(sizing->builder, "--cg-mem", source, place, false)->other_permissions =
        true;
}

/* Mounts the runtime at RUNTIMES_INSIDE/NUMBER/bin/NAME, and the wrapper in its old place. Java
 * and Node find their libraries from /proc/self/exe, hence the links beside bin/. */
static bool wrap(const struct sizing *sizing, const char *path, const char *options, size_t number)
{
    struct arena *arena = sizing->arena;
    const char *runtimes = path_join(arena, sizing->box->path, RUNTIMES);
    const char *home = text_format(arena, "%s/%zu", runtimes, number);
    const char *prefix = path_parent(arena, path_parent(arena, path));
    const char *wrapper = path_join(arena, home, "wrapper");
    const char *moved = text_format(arena, RUNTIMES_INSIDE "/%zu/bin/%s", number, path_name(path));
    if (number == 0 && !path_remove_tree(sizing->box->fd, RUNTIMES))
        return false;
    if (number == 0)
        mount_file(sizing, runtimes, RUNTIMES_INSIDE);
    mount_file(sizing, path, moved);
    mount_file(sizing, wrapper, path);
    return (number > 0 || mkdir(runtimes, 0755) == 0) && mkdir(home, 0755) == 0 &&
           mkdir(path_join(arena, home, "bin"), 0755) == 0 &&
           write_executable(text_format(arena, "%s/bin/%s", home, path_name(path)), "") &&
           symlink(path_join(arena, prefix, "lib"), path_join(arena, home, "lib")) == 0 &&
           symlink(path_join(arena, prefix, "jre"), path_join(arena, home, "jre")) == 0 &&
           write_executable(wrapper, text_format(arena, "#!/bin/sh\nexec %s %s \"$@\"\n",
                                                 text_shell_word(arena, moved), options));
}

static bool wrap_named_runtimes(const struct sizing *sizing, struct error *error)
{
    strings wrapped = {0};
    vec_each (word, &sizing->words) {
        const char *options = options_for(sizing, *word);
        const char *named = !options ? NULL
                            : **word == '/'
                                ? *word
                                : path_find_program(sizing->arena, *word, sizing->search);
        const char *path = named ? path_resolve(sizing->arena, "/", named).path : NULL;
        /* A link called java may lead to a program that chooses its job by argv[0]. */
        if (!path || !options_for(sizing, path) || strings_have(&wrapped, path) ||
            !can_wrap(sizing, path))
            continue;
        if (!wrap(sizing, path, options, wrapped.count))
            return fail_errno(error, "--cg-mem: cannot write a wrapper in %s/" RUNTIMES,
                              sizing->box->path);
        vec_push(sizing->arena, &wrapped, path);
    }
    return true;
}

bool isolate_size_heaps(const struct isolate_options *options, const struct box *box,
                        struct policy_builder *builder, strings *argv, struct error *error)
{
    struct arena *arena = builder->arena;
    const strings *command = &options->command;
    if (options->memory_bytes == UNLIMITED)
        return true;
    struct sizing sizing = {arena, options, box, builder, .search = DEFAULT_PATH};
    bool indirect = is_shell_or_env(command->items[0]);
    const char *source = text_format(arena, "%s %s", text_join(arena, command, " "),
                                     indirect ? read_script(&sizing) : "");
    strings variables = isolate_environment(arena, options);
    vec_each (variable, &variables)
        if (text_starts(*variable, "PATH="))
            sizing.search = *variable + strlen("PATH=");
    sizing.words = text_split(arena, source, " \t\r\n;&|()<>\"'`");
    sizing.text = text_format(arena, "%s %s", text_join(arena, &sizing.words, " "),
                              text_join(arena, &variables, " "));
    if (indirect)
        return wrap_named_runtimes(&sizing, error);

    const char *added = options_for(&sizing, command->items[0]);
    strings inserted = text_split(arena, added ? added : "", " ");
    *argv = (strings){0};
    vec_push(arena, argv, command->items[0]);
    vec_each (option, &inserted)
        vec_push(arena, argv, *option);
    for (size_t i = 1; i < command->count; i++)
        vec_push(arena, argv, command->items[i]);
    return true;
}

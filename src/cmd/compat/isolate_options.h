/* isolate's command line, as a struct. Parsing touches no file, and trusts nothing in the words. */
#pragma once

#include "cmd/compat/option_values.h"

enum isolate_action {
    ISOLATE_NOTHING,
    ISOLATE_INIT,
    ISOLATE_RUN,
    ISOLATE_CLEANUP,
    ISOLATE_PRINT_CG_ROOT,
    ISOLATE_CHECK_CONFIG,
    ISOLATE_VERSION,
    ISOLATE_HELP,
};

/* The only group of --syscalls that the strict filter does not refuse anyway. */
enum {
    SYSCALLS_LOCKS = 4
};

enum directory_kind {
    DIRECTORY_BOUND,
    DIRECTORY_FRESH,
    DIRECTORY_DROPPED,
};

struct directory_rule {
    enum directory_kind kind;
    const char *inside;  /* a path in the sandbox; see option_place */
    const char *outside; /* if it is bound: absolute, or from the box's own directory */
    bool writable;
    bool noexec;
    bool maybe;
    bool norec;
    bool dev;
    bool fs;
    bool tmp;
    bool standard; /* one of those that --no-default-dirs leaves out */
};

/* A limit that was not asked for is UNLIMITED. */
struct isolate_options {
    enum isolate_action action;
    int64_t box;
    const char *meta;
    const char *streams[3]; /* absolute, inside; or NULL */
    const char *workdir;
    strings command;

    nanos time;
    nanos wall_time;
    nanos extra_time; /* 0 for none */
    int64_t address_bytes;
    int64_t memory_bytes;
    int64_t stack_bytes;
    int64_t file_bytes;
    int64_t core_bytes;
    int64_t open_files;
    int64_t processes;
    int64_t syscalls; /* the sum of the groups to refuse */

    strings variables;                      /* each -E, in order */
    VEC(struct directory_rule) directories; /* at most one for each `inside` */

    bool cg;
    bool full_env;
    bool inherit_fds;
    bool no_default_dirs;
    bool share_net;
    bool silent;
    bool special_files;
    bool stderr_to_stdout;
    bool tty_hack;
    bool verbose;
    bool wait;
};

/* Reads on after an error, so that `meta` is known even then. */
bool isolate_parse(struct arena *arena, int argc, char *const *argv,
                   struct isolate_options *options, struct error *error);

void isolate_print_help(void);

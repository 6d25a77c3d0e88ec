/* The command line that the Go package libsandbox emits, as a struct. Parsing touches no file, and
 * trusts nothing in the words. */
#pragma once

#include "cmd/compat/option_values.h"

enum shown_kind {
    SHOWN_FILE,
    SHOWN_PROGRAM, /* a file, with its interpreter and libraries */
    SHOWN_DIRECTORY,
};

struct shown {
    enum shown_kind kind;
    const char *option;
    const char *source;
    const char *place; /* see option_place */
};

/* A text that was not given is NULL, and a limit UNLIMITED. */
struct libsandbox_options {
    bool help; /* then nothing else was read */
    VEC(struct shown) shown;
    strings variables;
    strings listeners;
    strings command;
    const char *workdir;
    const char *cgroup;
    const char *cpuset;
    const char *usage_file;
    const char *stop_fifo;
    bool share_net;
    int64_t uid;
    int64_t memory_bytes;
    int64_t tmp_bytes;
    int64_t file_bytes;
    int64_t millicpus;
    nanos stop_grace;
};

bool libsandbox_parse(struct arena *arena, int argc, char *const *argv,
                      struct libsandbox_options *options, struct error *error);

/* Whether a clean, absolute path is, or lies in, a directory of the system's own files. */
bool libsandbox_is_system(const char *path);

void libsandbox_print_help(void);

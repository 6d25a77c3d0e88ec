/* Runs another sbx verb as a child process. The children's output comes from the sandbox, so it is
 * not trusted, and only its two ends are kept. Safe to use from several threads. */
#pragma once

#include "base/error.h"
#include "base/text.h"

#include <jansson.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    MAX_TEXT_BYTES = 32 << 10, /* of one piece of text in a result */
    MAX_IMAGE_BYTES = 3 << 20,
    CHILD_REPORT_FD = 3,
    CHILD_STREAMS
};

/* `kept` is whole while `total` is at most MAX_IMAGE_BYTES. Later it loses its middle. */
struct output {
    struct buffer kept;
    uint64_t total;
};

struct child {
    strings argv; /* without the program's name */
    const char *input;
    size_t input_length;
    bool has_report; /* otherwise it inherits CHILD_REPORT_FD, which -p may name */

    pid_t pid;
    int pipes[CHILD_STREAMS];
    struct output out;
    struct output err;
    struct output report;
    int status; /* as a shell reports it */
};

/* Starts sbx with `fds` as its descriptors 0 to `count` - 1. Returns -1 on failure. */
pid_t child_start(struct arena *arena, const strings *argv, const int *fds, int count,
                  struct error *error);
int child_wait(pid_t pid);

/* Runs the child to its end. It gets SIGTERM once `cancel`, which may be -1, is readable. */
bool child_run(struct arena *arena, struct child *child, int cancel, struct error *error);

/* The two halves of child_run. Call the second if the first succeeds. */
bool child_begin(struct arena *arena, struct child *child, struct error *error);
bool child_finish(struct arena *arena, struct child *child, int cancel, struct error *error);

/* Reads once, and closes `*fd` at its end. */
void output_read(struct arena *arena, struct output *output, int *fd);

/* The output as a string. Past MAX_TEXT_BYTES, a line that says so replaces its middle. */
json_t *output_text(const struct output *output);

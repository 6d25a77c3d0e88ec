/* Runs a command and its interactor, each under a supervisor that is a child of the worker. */
#pragma once

#include "run/outcome.h"

#include <jansson.h>

enum side {
    SIDE_COMMAND,
    SIDE_INTERACTOR,
    SIDES
};

struct side_fds {
    int input;
    int output;
    int stop; /* see stop_fd in struct run_options */
    int exit; /* see exit_fd there */
};

struct pair {
    /* Called in the child. Returns an object whose "verdict" is an enum verdict. */
    json_t *(*run)(void *context, enum side side, struct side_fds fds);
    void *context;
    int signals; /* those that stop sbx are passed on to both sides */

    json_t *results[SIDES]; /* the caller releases them, even after an error */
    enum side first_to_exit;
};

bool interactor_run_pair(struct pair *pair, struct error *error);

static inline enum verdict side_verdict(const json_t *result)
{
    return (enum verdict)json_integer_value(json_object_get(result, "verdict"));
}

/* Parses the lines that the caller of sbx eval sends. Their syntax is not trusted. */
#pragma once

#include "base/clock.h"
#include "cmd/batch/job.h"

/* The limits of one request. Each but `grace` may be UNLIMITED. */
struct eval_limits {
    nanos timeout;
    nanos cpu_time;
    nanos grace; /* from the interrupt to the kill */
    int64_t memory_bytes;
    int64_t output_bytes;
    bool truncate_output;
};

enum eval_input_kind {
    INPUT_UNREADABLE, /* not a JSON object */
    INPUT_REQUEST,
    INPUT_ANSWER, /* to a call */
    INPUT_CANCEL
};

/* One line. It is released with eval_input_release. */
struct eval_input {
    struct arena arena;
    enum eval_input_kind kind;
    uint64_t line;
    struct error error; /* why it cannot be acted on, if it cannot */
    const char *text;
    json_t *object;
    const char *id; /* as JSON, or NULL */
    struct eval_limits limits;
};

/* A request may lower the limits in `most`. */
void eval_input_parse(const struct line *line, const struct eval_limits *most,
                      struct eval_input *input);

bool eval_input_cancels(const struct eval_input *cancel, const struct eval_input *request);

void eval_input_release(struct eval_input *input);

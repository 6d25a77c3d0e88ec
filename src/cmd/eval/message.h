/* Parses the lines that the interpreter sends. The code can write any of them, so nothing in them
 * is trusted.
 *
 * The interpreter's standard input is a socket. sbx writes interpreter.py to it, and waits for the
 * line "ready". Then it writes "TOKEN REQUEST" for each request, an answer for each call, and
 * "interrupt" before each SIGINT. The interpreter writes one JSON object for each call, and one for
 * the end of the request. Before that, it writes 0xff and the token to standard output and error,
 * which tells sbx that it has all of their output.
 *
 * The code's values travel as strings that hold JSON. sbx checks that text and copies it, so that
 * numbers keep their digits. */
#pragma once

#include "cmd/batch/job.h"

enum {
    /* Containers and commas on a line or in a value. This bounds the memory for parsing it. */
    EVAL_MAX_VALUES = 2000000
};

struct eval_message {
    json_t *object; /* owns the rest; the caller releases it */

    const char *call; /* NULL at the end of a request */
    const char *args; /* both as JSON */
    const char *kwargs;

    const char *result; /* as JSON; these four may be NULL */
    json_t *result_repr;
    json_t *error;
    json_t *outputs;
};

/* Parses any JSON value within the limit, with every number as a real. Returns NULL on error. */
json_t *eval_parse_json(const char *text, size_t length, struct error *error);

/* The text of a string that has no NUL, or else NULL. */
const char *eval_plain_string(const json_t *value);

/* `functions` is the list of names that may be called, or NULL. */
bool eval_message_parse(const struct line *line, const char *token, const json_t *functions,
                        struct eval_message *message, struct error *error);

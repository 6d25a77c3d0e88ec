/* Table-driven readers for the options of other tools' command lines. They touch no file, and trust
 * nothing in the text. */
#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"

/* The option that is being read. */
struct parse {
    struct arena *arena;
    void *options; /* the tool's struct */
    struct error *error;
    const struct row *row;
    const char *flag;
    const char *value;  /* NULL if there is none */
    const char *second; /* of an option that takes two */
};

struct row {
    const char *name;
    char letter;
    const char *placeholder; /* NULL if it takes no value; in brackets if the value is optional */
    bool (*read)(const struct parse *);
    size_t where; /* the offset of its field in `options`, or a constant for `read` */
    const char *help;
};

static inline void *option_field(const struct parse *p)
{
    return (char *)p->options + p->row->where;
}

/* Readers that store into the row's field. */
bool option_switch(const struct parse *p);
bool option_text(const struct parse *p);
bool option_count(const struct parse *p);   /* 0, or no value, is UNLIMITED */
bool option_kib(const struct parse *p);     /* likewise, and stored in bytes */
bool option_seconds(const struct parse *p); /* as printf's %f or %g writes them */

/* Accepts only decimal digits, for a number up to `most`. */
bool option_number(const struct parse *p, const char *text, int64_t most, int64_t *number);

/* A path in the sandbox, from its root: clean, absolute and free of "..". */
bool option_place(const struct parse *p, const char *text, const char **place);

/* Whether the sandbox itself provides that path. RESERVED_MESSAGE is the refusal. */
bool option_is_reserved(const char *place);
#define RESERVED_MESSAGE "changing /, /dev or /proc is not supported, except for /dev/shm"

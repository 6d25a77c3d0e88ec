/* Gathers settings from presets, files, variables and flags into one stack of layers. Runs in the
 * supervisor; it reads files but changes nothing. */
#pragma once

#include "policy/supplies.h"
#include "util/clock.h"
#include "util/error.h"
#include "util/text.h"

enum {
    MAX_RULES = 10000,
    MAX_EXTENDS_DEPTH = 16
};

struct policy_file {
    const char *path; /* as it was named, made absolute */
    struct buffer content;
    bool is_stream; /* named by a descriptor, so there is no file to protect */
    unsigned layer;
};

/* A discovered sbx.ini. Its layers are its own and those of what it extends. */
struct checked_in {
    const char *path;
    const char *name; /* for messages */
    unsigned first_layer;
    unsigned last_layer;
};

struct layers {
    const char *cwd;     /* real */
    const char *home;    /* as $HOME has it; NULL if there is none */
    const char *project; /* real */
    settings stack;      /* by layer */
    unsigned count;
    VEC(struct policy_file) files;
    VEC(struct checked_in) discovered;
    struct supplies supplies;
    strings job_trees; /* in a batch, where earlier jobs may have written... */
    nanos jobs_began;  /* ...and since when, from the epoch */
};

/* A key's value as a flag or a job's field gives it. A NULL text clears a list. */
struct override {
    enum key_id key;
    const char *text;
    const char *name; /* of the flag or field, for messages */
};

struct policy_request {
    strings policies; /* each -p */
    VEC(struct override) overrides;
    bool ignore_variables;  /* for fronts that speak another tool's language */
    const char *checked_in; /* discover as if standing beside this file, and end with it */
};

/* Sets `cwd`, `home` and `project` even when it fails, unless the current directory is gone. */
bool layers_load(struct arena *arena, const struct policy_request *request, struct layers *layers,
                 struct error *error);

/* Puts a request's policies and overrides on top of layers that are already loaded. */
bool layers_add(struct arena *arena, const struct policy_request *request, struct layers *layers,
                struct error *error);

/* Sets only `cwd`, `home` and `project`, as if no file were discovered. */
bool layers_locate(struct arena *arena, struct layers *layers, struct error *error);

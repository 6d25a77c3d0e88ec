/* Gathers settings from presets, files, variables and flags into one stack of layers. Runs in the
 * supervisor; it reads files but changes nothing. */
#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "policy/prepared_packages.h"

enum {
    MAX_RULES = 10000,
    MAX_EXTENDS_DEPTH = 16
};

struct policy_file {
    const char *path; /* as it was named, made absolute */
    struct buffer content;
    bool is_stream; /* named by a descriptor, so there is no file to protect */
    bool has_step;  /* it has the selected step, which is the layer above its own */
    unsigned layer;
};

/* A discovered sbx.ini. Its range of layers includes the policies that it extends. */
struct checked_in {
    const char *path;
    const char *name; /* for messages */
    unsigned first_layer;
    unsigned last_layer;
};

static inline bool checked_in_has_layer(const struct checked_in *file, unsigned layer)
{
    return layer >= file->first_layer && layer <= file->last_layer;
}

struct policy_layers {
    const char *cwd;     /* real */
    const char *home;    /* from $HOME or passwd, links not resolved; NULL if there is none */
    const char *project; /* real */
    settings stack;      /* in layer order */
    unsigned count;
    VEC(struct policy_file) files;
    VEC(struct checked_in) discovered;
    const char *step;     /* the selected step, or NULL */
    strings steps;        /* every step that the files have */
    strings absent_files; /* named by `extends` or -p, but missing */
    struct dependencies dependencies;
    strings job_writable_dirs; /* in a batch, the directories that earlier jobs could write to */
    nanos jobs_began;          /* when the first of those jobs began, since the epoch */
    bool discards_writes;      /* every writable directory is shown as an overlay */
};

/* A key's value from a flag or a job's field. A NULL text clears a list. */
struct override {
    enum key_id key;
    const char *text;
    const char *name; /* of the flag or field, for messages */
};

struct policy_request {
    strings policies; /* each -p */
    VEC(struct override) overrides;
    bool ignore_variables;  /* for front ends that emulate another tool */
    bool asks;              /* --ask, which makes the proxy the default network */
    const char *checked_in; /* discover from this file's directory, with this file last */
    const char *step;       /* the [step NAME] to apply, or NULL; only for layers_load */
    /* For layers_load, content to use in place of that file's, or NULL. A file that nothing
     * discovers or names is read after all others, and need not exist. */
    const struct policy_file *edited;
};

/* Sets `cwd`, `home` and `project` even on failure, unless the current directory no longer
 * exists. */
bool layers_load(struct arena *arena, const struct policy_request *request,
                 struct policy_layers *layers, struct error *error);

/* Adds a request's policies and overrides on top of layers that are already loaded. */
bool layers_add(struct arena *arena, const struct policy_request *request,
                struct policy_layers *layers, struct error *error);

/* Sets only `cwd`, `home` and `project`, as if no file were discovered. */
bool layers_locate(struct arena *arena, struct policy_layers *layers, struct error *error);

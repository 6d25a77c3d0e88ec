/* A policy that a front writes in code. It starts with an empty root and environment, and owes
 * nothing to an sbx.ini, an SBX_ variable or the current directory. Runs in the supervisor. */
#pragma once

#include "policy/policy.h"
#include "run/report_file.h"

struct draft {
    struct arena *arena;
    struct policy_layers layers;
    const char *cwd; /* the caller's */
};

bool draft_open(struct arena *arena, struct draft *draft, struct error *error);

/* A host path that the caller gave, made absolute. */
const char *draft_path(const struct draft *draft, const char *path);

/* Adds a value as it is. `option` names, in messages, what asked for it. */
struct setting *draft_add(struct draft *draft, enum key_id key, const char *option,
                          const char *text);
struct setting *draft_number(struct draft *draft, enum key_id key, const char *option,
                             int64_t number);

/* Adds a value that is written as the key's flag takes it. */
bool draft_parse(struct draft *draft, enum key_id key, const char *option, const char *text,
                 struct error *error);

struct setting *draft_mount(struct draft *draft, const char *option, const char *source,
                            const char *place, bool writable);

/* An empty directory, which is in memory if it is writable. */
struct setting *draft_directory(struct draft *draft, const char *option, const char *place,
                                bool writable);

/* Shares the host's network, with its abstract Unix sockets where Landlock cannot close them. */
bool draft_share_network(struct draft *draft, const char *option, struct error *error);

void draft_finish(const struct draft *draft, struct policy *policy);

/* Opens and empties the host file for a run's result. A failed set-up does this too, so it does not
 * go by the draft's mounts: links are suspect in the project and in `writable`, whose relative
 * paths start at the project. */
bool draft_open_result(const struct draft *draft, const strings *writable,
                       const struct run_options *options, const char *option, const char *name,
                       struct report_file *result, struct error *error);

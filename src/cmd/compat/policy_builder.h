/* Builds a policy in code. It starts with an empty root and environment, and ignores sbx.ini, SBX_
 * variables and the current directory. Runs in the supervisor. */
#pragma once

#include "policy/policy.h"
#include "run/report.h"

struct policy_builder {
    struct arena *arena;
    struct policy_layers layers;
    const char *cwd; /* the caller's */
};

bool policy_builder_open(struct arena *arena, struct policy_builder *builder, struct error *error);

/* A host path that the caller gave, made absolute. */
const char *policy_builder_path(const struct policy_builder *builder, const char *path);

/* Adds a value as it is. `option` names, in messages, what asked for it. */
struct setting *policy_builder_add(struct policy_builder *builder, enum key_id key,
                                   const char *option, const char *text);
void policy_builder_number(struct policy_builder *builder, enum key_id key, const char *option,
                           int64_t number);

/* Adds a value that is written as the key's flag takes it. */
bool policy_builder_parse(struct policy_builder *builder, enum key_id key, const char *option,
                          const char *text, struct error *error);

struct setting *policy_builder_mount(struct policy_builder *builder, const char *option,
                                     const char *source, const char *place, bool writable);

/* An empty directory, which is in memory if it is writable. */
struct setting *policy_builder_directory(struct policy_builder *builder, const char *option,
                                         const char *place, bool writable);

/* Shares the host's network, with its abstract Unix sockets where Landlock cannot close them. */
bool policy_builder_share_network(struct policy_builder *builder, const char *option,
                                  struct error *error);

void policy_builder_finish(const struct policy_builder *builder, struct policy *policy);

/* Opens and empties the host file for a run's result. It is also called after a failed set-up, so
 * it ignores the builder's mounts: links are untrusted in the project and in `writable`, whose
 * relative paths start at the project. */
bool policy_builder_open_result(const struct policy_builder *builder, const strings *writable,
                                const struct run_options *options, const char *option,
                                const char *name, struct report_file *result, struct error *error);

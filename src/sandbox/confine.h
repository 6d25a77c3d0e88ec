/* The restrictions that a process puts on itself: ids, capabilities, Landlock and seccomp. Each
 * operating system has its own implementation. */
#pragma once

#include "sandbox/fd_map.h"

/* In init, before the fork: builds the Landlock ruleset. `*ruleset` stays -1 if there is none. */
bool confine_build_ruleset(const struct spec *spec, const struct fd_map *fd_map, int *ruleset,
                           struct error *error);

/* Adds the right to write beneath an open directory, which the sandbox need not show. */
bool confine_allow_writing(const struct spec_options *options, int ruleset, int directory);

/* In init, after the fork: keeps only the privileges that watching the process tree needs. An init
 * that `starts_more` commands also keeps the capabilities that they are to get. */
bool confine_init(const struct spec_options *options, bool starts_more, struct error *error);

/* In the command's process. These allocate nothing, and set errno on failure. */
bool confine_drop_privileges(const struct spec_options *options);
bool confine_resources(const struct spec_options *options);
bool confine_apply_ruleset(int ruleset);
bool confine_load_filters(const struct spec *spec, int channel);

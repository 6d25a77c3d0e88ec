/* The package cache: unpacked images and installed packages, each created once in a sandbox of
 * its own. A verb calls it after loading a policy and before running it. */
#pragma once

#include "run/run.h"

/* Returns the policy with its image and packages filled in, or NULL with the reason in `outcome`.
 * Uses only `argv` and `notify` of `options`. If `runner` is NULL, it uses existing entries and
 * runs nothing. */
const struct policy *packages_provide(struct arena *arena, struct runner *runner,
                                      const struct policy *policy,
                                      const struct run_options *options, struct outcome *outcome);

/* Like packages_provide, ahead of many commands: records the result in the `layers` on which their
 * policies will be stacked. Skips what depends on the command (pip = auto). */
bool packages_provide_layers(struct arena *arena, struct runner *runner,
                             struct policy_layers *layers, const struct policy *policy,
                             const struct run_options *options, struct error *error);

/* Removes an entry, or the whole cache: first renames it away atomically, then deletes it. */
bool package_cache_evict(struct arena *arena, const char *cache, const char *path,
                         struct error *error);

/* The internal verb by which sbx executes itself in a sandbox to unpack an image into the working
 * directory. */
#define IMAGE_UNPACK_VERB "--unpack-image"
_Noreturn void image_unpack_main(const char *archive);

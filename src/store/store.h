/* The store: unpacked images and installed packages, each made once by an existing tool in a
 * sandbox of its own. A front calls it between loading a policy and running it. */
#pragma once

#include "supervise/run.h"

/* Returns the policy with its supplies; or NULL, and `outcome` says why. Of `options` it uses the
 * command and `notify`. With no `runner`, it takes only what is there already, and runs nothing. */
const struct policy *store_supply(struct arena *arena, struct runner *runner,
                                  const struct policy *policy, const struct run_options *options,
                                  struct outcome *outcome);

/* The same ahead of many commands, into the layers that their policies will be stacked on. What
 * depends on the command is left for later. */
bool store_supply_layers(struct arena *arena, struct runner *runner, struct layers *layers,
                         const struct policy *policy, const struct run_options *options,
                         struct error *error);

/* Takes an entry, or the whole store, out of use in one step, and then deletes it. */
bool store_evict(struct arena *arena, const char *store, const char *path, struct error *error);

/* The internal verb by which sbx executes itself in a sandbox to unpack an image into the working
 * directory. */
#define STORE_UNPACK_VERB "--unpack-image"
_Noreturn void store_unpack_main(const char *archive);

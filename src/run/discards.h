/* Saves a copy of what a run wrote in the scratch home, before that is thrown away. Runs in the
 * supervisor, or in a child that outlives it, once no process of the sandbox is left. It trusts
 * nothing in a layer, and follows no link there. */
#pragma once

#include "run/outcome.h"

/* Starts a child that saves the copy if the supervisor is killed. `scratch` is the descriptor of
 * the scratch file system, or -1, and `init` is the process that ends with the sandbox. */
void discards_watch(const struct plan *plan, int scratch, pid_t init, struct outcome *outcome);

/* Saves the copy, adds a warning with its path, and ends that child. */
void discards_finish(const struct plan *plan, int scratch, struct outcome *outcome);

/* Saves a copy of what a run wrote in the scratch home, before that is thrown away. Runs in the
 * supervisor or, if that is killed, in a watcher process, once no process of the sandbox is left.
 * It trusts nothing in a layer, and follows no link there. */
#pragma once

#include "run/run.h"

/* Whether the policy has copies saved. Otherwise the discarded names are only reported. */
bool discarded_is_saved(const struct plan *plan);
/* Saves the files, and adds messages to `outcome`. `scratch` is a descriptor of the scratch file
 * system, and is not used if the plan has `home_layers`. */
void discarded_save_and_report(const struct plan *plan, int scratch, struct outcome *outcome);

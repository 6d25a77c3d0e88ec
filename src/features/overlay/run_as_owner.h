/* A command can leave files that their owner may not open. Changing their modes would change what a
 * running sandbox sees, and what is applied; so the work is done in a child that modes do not stop.
 */
#pragma once

#include "base/error.h"
#include "base/text.h"

typedef bool owner_job(struct arena *arena, const void *context, struct buffer *result,
                       struct error *error);

/* Runs a job in such a child, and gives back what it returned and wrote, also if it failed. The
 * child has a umask of 0. */
bool owner_run(struct arena *arena, owner_job *job, const void *context, struct buffer *result,
               struct error *error);

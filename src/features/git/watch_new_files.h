/* Notices which names are created in some directories. Runs in the supervisor. */
#pragma once

#include "base/arena.h"

/* Starts to watch the directories of `paths`. Returns a descriptor, or -1 if it cannot. */
int creations_watch(struct arena *arena, const strings *paths);

/* Those of the same `paths` that have been created since, even if they are gone again. */
strings creations_read(struct arena *arena, int watch, const strings *paths);

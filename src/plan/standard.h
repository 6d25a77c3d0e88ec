/* The rules that every sandbox starts from: its root, /dev, /proc, the temporary directories and
 * the home directory. */
#pragma once

#include "plan/view.h"

bool standard_gather(struct view *view, enum home_kind home, struct error *error);

/* Looks up what `root = system` shows, for many plans to use. */
const struct view *standard_system_view(struct arena *arena);

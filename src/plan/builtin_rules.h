/* The rules that every sandbox starts from: its root, /dev, /proc, the temporary directories and
 * the home directory. */
#pragma once

#include "plan/file_view.h"

bool builtin_rules_gather(struct view *view, enum home_kind home, struct error *error);

/* Looks up what `root = system` shows, for many plans to use. */
const struct view *builtin_rules_system_view(struct arena *arena);

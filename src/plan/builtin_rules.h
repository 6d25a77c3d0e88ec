/* The rules that every sandbox has: its root, /dev, /proc, temporary directories and home. */
#pragma once

#include "plan/file_view.h"

bool builtin_rules_gather(struct view *view, enum home_kind home, struct error *error);

/* Resolves the paths of `root = system` once, so that many plans can share the result. */
const struct view *builtin_rules_system_view(struct arena *arena);

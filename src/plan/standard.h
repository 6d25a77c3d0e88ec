/* The rules that every sandbox starts from: its root, /dev, /proc, the temporary directories and
 * the home directory. */
#pragma once

#include "plan/view.h"

bool standard_gather(struct view *view, enum home_kind home, struct error *error);

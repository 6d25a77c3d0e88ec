/* The forms in which explain prints a plan. None shows the value of an inherited variable. */
#pragma once

#include "plan/plan.h"

void explain_text(const struct plan *plan);
void explain_json(const struct plan *plan, const strings *paths);
void explain_paths(const struct plan *plan, const strings *paths);
bool explain_ini(const struct plan *plan, struct error *error);

/* Prints a policy or a script as it is, or for a terminal with invisible characters escaped. */
void explain_print(struct arena *arena, const char *text);

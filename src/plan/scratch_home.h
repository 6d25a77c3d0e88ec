/* The scratch home: which parts of it are read-only, and which are caches. Runs in the supervisor,
 * and changes nothing.
 *
 * It is an overlay on the home directory, plus one on each directory elsewhere that a link such as
 * ~/.cache leads to. Each such rule has `is_home`. A "name" is a path relative to home. */
#pragma once

#include "plan/file_view.h"
#include "plan/plan.h"

/* Fills in `plan->home`, and returns the kind of home that the back end can give. */
enum home_kind scratch_home_choose(struct plan *plan);

/* Adds the overlays for linked directories to a settled view, and settles it again. */
void scratch_home_follow_links(struct plan *plan);

/* Whether `rule` is the overlay on home itself, and keeps a real path beneath it read-only. */
bool scratch_home_is_read_only(const struct plan *plan, const struct rule *rule, const char *path);

/* The name of a real path at or beneath a rule with `is_home`. */
const char *scratch_home_name(struct arena *arena, const struct rule *rule, const char *path);

/* Whether tools can make again what is kept under that name, so that no copy is saved. */
bool scratch_home_is_cache(const char *name);

/* Whether the policy would hide that name or its real path, if it existed. */
bool scratch_home_is_hidden(const struct plan *plan, const char *name, const char *path);

/* The directory in /dev/shm where the bwrap back end keeps the layers of a user's scratch homes. */
const char *home_layers_directory(struct arena *arena);

/* Hides it wherever the policy shows /dev/shm, and has it made first if it is missing. */
void home_layers_hide(struct view *view);

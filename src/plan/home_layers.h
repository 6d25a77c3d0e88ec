/* The directory in /dev/shm where the bwrap back end keeps the layers of a user's scratch homes. */
#pragma once

#include "plan/file_view.h"

const char *home_layers_directory(struct arena *arena);

/* Hides it wherever the policy shows /dev/shm, and has it made first if it is missing. */
void home_layers_hide(struct view *view);

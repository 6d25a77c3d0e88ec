/* Hands the supervisor the directories that it reads or fills. Runs in init. */
#pragma once

#include "sandbox/init_loop.h"

/* Sends the artifacts' directory and the working directory, where the spec asks for them. If the
 * supervisor ends the run meanwhile, `*kill_at` becomes the present. */
bool init_share_directories(struct init_loop *loop, const struct spec *spec, nanos *kill_at,
                            struct error *error);

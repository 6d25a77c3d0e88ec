/* Hard links from a layer to a file of an earlier one. tar sees one layer at a time, so it makes
 * every hard link to a stand-in, and the supervisor then puts each right. Runs on trees that an
 * archive chose, and lets no name lead out of them. */
#pragma once

#include "util/arena.h"
#include "util/error.h"

/* At the top of the layer. Like a whiteout, it does not reach the image. */
#define LINK_STAND_IN ".wh..wh.link"

/* `listing` has the hard links' lines of `tar -tv --numeric-owner --quoting-style=c`. */
bool links_restore(struct arena *arena, const char *listing, const char *layer, const char *tree,
                   struct error *error);

/* Puts an unpacked layer over the ones before it, as the OCI image specification says. Runs in the
 * supervisor, on trees that an archive chose, so it follows no link. */
#pragma once

#include <stdbool.h>

/* Moves what is in the directory `layer` into `root`. Only directories, regular files and links are
 * kept. False leaves the cause in errno. */
bool layer_apply(int layer, int root);

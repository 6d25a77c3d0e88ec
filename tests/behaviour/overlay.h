/* What the tests of overlays share. */
#pragma once

#include "support/sandbox.h"

static inline void need_layers_in_memory(void)
{
    if (sh("printf '6.6\\n%s\\n' $(uname -r) | sort -VC").status != 0)
        skip("before Linux 6.6 a tmpfs cannot hold the marks of an overlay's layer");
}

/* The loop of sbx mcp. It runs outside the sandbox, on the main thread, which alone uses standard
 * input and output. */
#pragma once

#include "base/error.h"

/* Serves the open session until the input ends, the output loses its reader, or `signals` is
 * readable. Every call has ended when it returns. */
bool mcp_serve(const char *session, const char *instructions, int signals, struct error *error);

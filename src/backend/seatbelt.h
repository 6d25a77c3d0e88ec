/* A plan as a Seatbelt profile for macOS's sandbox-exec. Runs in the supervisor, on any system. */
#pragma once

#include "backend/tables.h"

#define SEATBELT_PROGRAM "/usr/bin/sandbox-exec"

/* sandbox-exec, the profile and its parameters, up to and with "--". `own` lists sbx's executable
 * and then its libraries, if sbx is to start inside the sandbox. */
strings seatbelt_arguments(const struct plan *plan, const strings *own, uint16_t proxy_port);

/* The same as a POSIX shell command, without sbx's variables, limits or proxy. */
const char *seatbelt_shell_command(const struct plan *plan);

bool seatbelt_launch(const struct plan *plan, const struct spec *spec, struct launch *launch,
                     struct error *error);

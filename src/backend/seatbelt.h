/* A plan as a Seatbelt profile for macOS's sandbox-exec. Runs in the supervisor, on any system. */
#pragma once

#include "features/proxy/gateway.h"
#include "plan/plan.h"

#define SEATBELT_PROGRAM "/usr/bin/sandbox-exec"

/* sandbox-exec, the profile and its parameters, up to and with "--". `own` lists sbx's executable
 * and then its libraries, if sbx is to start inside the sandbox. */
strings seatbelt_arguments(const struct plan *plan, const strings *own);

/* The same for a POSIX shell, with the command but without sbx's variables, limits or proxy. */
const char *seatbelt_shell_command(const struct plan *plan);

/* Starts the proxy, if the plan has one, on a free port of the host's loopback, and puts that port
 * in the plan and its variables. It must come before seatbelt_arguments. */
bool seatbelt_start_gateway(struct plan *plan, struct gateway *gateway, struct error *error);

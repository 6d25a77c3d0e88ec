/* What an exec is made of, as fields: the terms that the holder gives its client, and the command
 * that the client sends back. Neither side makes a new plan. */
#pragma once

#include "cmd/session/wire.h"
#include "plan/plan.h"

/* Whether a command may set a key for itself. */
bool exec_params_allow(enum key_id key);

/* In the holder. */
fields exec_params_describe(const struct plan *plan);

/* In the client: as much of a plan as streams and a report need, with `own` settings on top of the
 * session's. It refuses a looser limit. `layers` is located, and gets the settings. */
bool exec_params_adopt(struct arena *arena, const fields *terms, const struct policy_request *own,
                       struct policy_layers *layers, struct plan *plan, struct error *error);

/* In the client, once the streams are connected. `fds` gets those to send; returns how many. */
size_t exec_params_write_command(const struct plan *plan, fields *command, int fds[PACKET_FDS]);

/* In the command's init: turns a copy of the session's task into the command's. It can only
 * tighten a limit. Trusts nothing in the fields. */
bool exec_params_read_command(struct arena *arena, const fields *command, const int fds[PACKET_FDS],
                              struct spec *spec);

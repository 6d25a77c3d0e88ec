/* The observer behind --explain-denials. It is told of each call that a filter refuses, and gives
 * the filter's own answer; and of each that names a path or an address, which it notes and lets go
 * on for the kernel to decide. Runs in the supervisor, and trusts nothing of the command. */
#pragma once

#include "features/audit/denials.h"
#include "spec/message.h"

/* A zeroed observer watches nothing. */
struct observer {
    struct denials denials;
    struct filter_program profile; /* as they were planned */
    struct filter_program guards;
    strings bound; /* the Unix sockets that were made inside */
    bool listening;
    int listener;
    bool past_first_exec;
};

/* Makes the plan's task notify. It must come before the launch. */
bool observer_prepare(struct observer *observer, struct plan *plan, struct error *error);

/* Takes over the descriptor of MESSAGE_LISTENER. */
void observer_listen(struct observer *observer, int listener);

/* What to poll for input, or -1; and what to call with the events. It answers one call. */
int observer_fd(const struct observer *observer);
void observer_step(struct observer *observer, int events);

/* Completes `denials`, once the tree is dead. */
void observer_finish(struct observer *observer, const struct exit_info *exit_info);

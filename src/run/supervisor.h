/* The supervisor's one poll loop, for every back end: init's messages, the caller's signals, the
 * terminal, the output and the gateway. It trusts init, and nothing of the command. */
#pragma once

#include "backend/backend.h"
#include "features/audit/observer.h"
#include "features/proxy/gateway.h"
#include "run/streams.h"

struct supervisor {
    struct plan *plan;
    const struct run_options *options;
    struct streams *streams;
    struct outcome *outcome;
    int signals;
    nanos began;

    struct launch launch;
    struct gateway gateway;
    struct observer observer;
    int scratch;
    int artifacts; /* the directory, or -1 */

    bool started;
    bool ended;      /* init has said its last word, or died */
    bool reported;   /* ...and that word was MESSAGE_ENDED */
    bool suspending; /* sbx has asked the command to stop */
    bool output_cut;
    VEC(int) still_written; /* in a session, outputs that the command's processes keep open */
    nanos backstop;         /* when to kill an init that has not ended the run itself */
};

/* Blocks the signals that a run handles, and returns the descriptor that they come on, or -1. */
int supervisor_watch_signals(void);

/* Whether a signal from that descriptor tells sbx to stop. */
bool supervisor_stops_on(int signo);

/* Returns when the tree is dead and its output delivered, or when set-up has failed: then
 * `launch.obstacle` and the outcome's error say why. */
void supervisor_watch(struct supervisor *supervisor);

enum {
    MAX_EXTRA_WATCHES = 256
};

/* One turn of that loop, which also waits for `extra` and returns by `until`. Returns false once
 * init has ended or failed. Before the first, `backstop` must be set. */
bool supervisor_turn(struct supervisor *supervisor, struct pollfd *extra, size_t count,
                     nanos until);

/* Tells init to send the tree a signal, and to kill it after the grace. */
void supervisor_end(struct supervisor *supervisor, int signo);

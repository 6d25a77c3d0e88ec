/* The keeper: process 1 of a session. It forks an ordinary init for each command, and holds all of
 * the sandbox's processes together to the session's limits. It trusts the holder and the clients
 * that the holder lets in, and nothing of a command.
 *
 * The keeper enters the Landlock domain itself, since commands in domains of their own could reach
 * neither each other's sockets nor each other's processes. No command can trace it or an init: they
 * are not dumpable, and have capabilities that commands lack. No signal from inside reaches process
 * 1. An init can be killed or stopped, and then the keeper kills everything in the sandbox. */
#pragma once

#include "cmd/session/system.h"
#include "cmd/session/wire.h"
#include "sandbox/watchdog.h"

enum {
    MAX_COMMANDS = 256
};

/* Memory that the holder, the keeper and the inits share. Only the last two write it. */
struct ledger {
    volatile int64_t commands; /* ever asked for; it grows after the members below are set */
    volatile int64_t running;
    volatile nanos used_at;  /* when a command last ended */
    volatile bool inhabited; /* by any process */
    struct lodging lodgings[MAX_COMMANDS];
};

/* A task's `keep_context`. */
struct keeper_orders {
    struct ledger *ledger;
    int presence;    /* to keep open while any process lives */
    int spools;      /* the directory of the commands' spools (run/spool.h), or 0 */
    strings covered; /* hidden and protected paths that a mount stands on */
};

struct keeper {
    struct arena arena;
    const struct keeper_orders *orders;
    struct ledger *ledger;
    struct task *task; /* what each command's starts from */
    struct task whole; /* the limits on all of them together */
    struct init_fds fds;
    int signals;
    struct tree tree;
    struct meter meter;
    nanos meter_from;
    int64_t tmp_before;        /* when the sandbox was last empty */
    pid_t inits[MAX_COMMANDS]; /* of each lodging, or 0 */
    pid_t evicted;             /* the child whose memory is about to be free, or 0 */
};

/* A task's `keep`. It does not return. */
void keeper_run(struct task *task, const struct init_fds *fds);

/* Reaps, enforces and waits, at most until `until`. With `listening`, it returns whether the holder
 * has spoken. */
bool keeper_turn(struct keeper *keeper, bool listening, nanos until);

/* The lodging of the command whose init this is, or NULL. */
struct lodging *keeper_lodging_of(const struct keeper *keeper, pid_t pid);

/* The rest is in processes.c. */

/* What the files in memory take, or -1. */
int64_t keeper_tmp_bytes(const struct keeper *keeper);

/* Answers PACKET_PS, PACKET_STATS or PACKET_KILL. */
void keeper_answer(struct keeper *keeper, enum packet_kind kind, int client);

/* Ends the command, or the background process with its descendants, that has the most of what
 * `limit` counts. */
void keeper_evict_largest(struct keeper *keeper, enum limit_id limit);

/* Kills every process, inits too, and does not wait. */
void keeper_kill_all(struct keeper *keeper);

/* Signals every process, kills what is left after the grace, and returns when all are gone. */
void keeper_end_all(struct keeper *keeper, int signo);

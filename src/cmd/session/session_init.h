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
struct session_shared {
    volatile int64_t commands; /* ever asked for; it grows after the members below are set */
    volatile int64_t running;
    volatile nanos used_at;      /* when a command last ended */
    volatile bool has_processes; /* by any process */
    struct command_slot slots[MAX_COMMANDS];
};

/* A task's `keep_context`. */
struct session_init_config {
    struct session_shared *shared;
    int presence;    /* to keep open while any process lives */
    int spools;      /* the directory of the commands' spools (run/spool.h), or 0 */
    strings covered; /* hidden and protected paths that a mount stands on */
};

struct session_init {
    struct arena arena;
    const struct session_init_config *config;
    struct session_shared *shared;
    struct spec *spec; /* what each command's starts from */
    struct spec whole; /* the limits on all of them together */
    struct init_fds fds;
    int signals;
    struct process_tree tree;
    struct watchdog watchdog;
    nanos sample_from;
    int64_t tmp_before;        /* when the sandbox was last empty */
    pid_t inits[MAX_COMMANDS]; /* of each lodging, or 0 */
    pid_t evicted;             /* the child whose memory is about to be free, or 0 */
};

/* A task's `keep`. It does not return. */
void session_init_run(struct spec *spec, const struct init_fds *fds);

/* Reaps, enforces and waits, at most until `until`. With `listening`, it returns whether the holder
 * has spoken. */
bool session_init_poll(struct session_init *init, bool listening, nanos until);

/* The lodging of the command whose init this is, or NULL. */
struct command_slot *session_init_slot_of(const struct session_init *init, pid_t pid);

/* The rest is in processes.c. */

/* What the files in memory take, or -1. */
int64_t session_init_tmp_bytes(const struct session_init *init);

/* Answers PACKET_PS, PACKET_STATS or PACKET_KILL. */
void processes_answer(struct session_init *init, enum packet_kind kind, int client);

/* Ends the command, or the background process with its descendants, that has the most of what
 * `limit` counts. */
void processes_kill_largest(struct session_init *init, enum limit_id limit);

/* Kills every process, inits too, and does not wait. */
void processes_kill_all(struct session_init *init);

/* Signals every process, kills what is left after the grace, and returns when all are gone. */
void processes_terminate_all(struct session_init *init, int signo);

/* PID 1 of a session. It forks an ordinary init for each command, and applies the session's limits
 * to all of the sandbox's processes together. It trusts the server and the clients that the server
 * accepts, and nothing from a command.
 *
 * PID 1 enters the Landlock domain itself, because commands in separate domains could reach neither
 * each other's sockets nor each other's processes. No command can trace PID 1 or an init: they are
 * not dumpable, and have capabilities that commands lack. No signal from inside can end or stop
 * PID 1. A command can kill or stop an init, and PID 1 then kills everything in the sandbox. */
#pragma once

#include "cmd/session/protocol.h"
#include "sandbox/init_loop.h"

enum {
    MAX_COMMANDS = 256
};

/* Memory that the server, PID 1 and the inits share. The server only reads it. */
struct session_shared {
    volatile int64_t commands; /* ever requested; incremented after the members below are set */
    volatile int64_t running;
    volatile nanos used_at; /* when a command last ended */
    volatile bool has_processes;
    struct command_slot slots[MAX_COMMANDS];
};

struct session_init_config {
    struct session_shared *shared;
    int spools;   /* the directory of the commands' spools (run/output_spool.h), or -1 */
    int presence; /* a locked file, to keep open while any process lives */
};

struct session_init {
    struct init_loop loop;
    struct session_shared *shared;
    struct spec each;  /* what each command's spec starts from */
    struct spec whole; /* with the limits on all commands together */
    nanos sample_from;
    int64_t tmp_before;        /* the temporary files' size when the sandbox was last empty */
    pid_t inits[MAX_COMMANDS]; /* of each slot, or 0 */
    pid_t evicted;             /* a killed child whose memory is about to be freed, or 0 */
    bool ending;
};

/* The `serve` of a session's launch; `context` is a session_init_config. It does not return. */
void session_init_run(const struct spec *spec, struct init_fds fds, void *context);

/* Reaps, enforces the limits and waits, until the given time at most. Messages stay queued. */
void session_init_wait(struct session_init *init, nanos until);

/* The slot of the command whose init this is, or NULL. */
struct command_slot *session_init_slot_of(const struct session_init *init, pid_t pid);

/* The rest is in processes_linux.c. */

/* The bytes that temporary files take, or -1. */
int64_t session_init_tmp_bytes(const struct session_init *init);

/* Answers PACKET_PS, PACKET_STATS or PACKET_KILL. */
void processes_answer(struct session_init *init, enum packet_kind kind, int client);

/* Ends the command, or the background process with its descendants, that has the most of what
 * `limit` counts. */
void processes_kill_largest(struct session_init *init, enum limit_id limit);

/* Kills every process, including the inits, and does not wait. */
void processes_kill_all(struct session_init *init);

/* Signals every process, kills the survivors after the grace period, and waits for them. */
void processes_terminate_all(struct session_init *init, int signo);

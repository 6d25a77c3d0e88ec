/* Describes a back end: the planner reads its features and mechanisms, and the supervisor calls its
 * operations. The instances are in backend/. */
#pragma once

#include "plan/machine.h"

struct plan;
struct launch;

/* The mechanism that enforces `items`. If `name` is NULL, `gap` says why there is none. */
struct mechanism {
    const char *name;
    const enum key_id *items; /* ends with ITEM_COUNT */
    const char *gap;
};

#define ITEMS(...) ((const enum key_id[]){__VA_ARGS__, ITEM_COUNT})

/* Why a back end cannot run on this machine, and how to fix it; for `sbx doctor`. */
struct backend_health {
    const char *cause; /* NULL if only a trial launch can tell */
    const char *fix;
    const char *detail; /* extra text to print if it works, or NULL */
};

struct backend {
    const char *name; /* its value of the `backend` key */
    size_t id;        /* its index in machine.broken */

    bool isolates;
    bool mounts;      /* it has mount, PID and network namespaces */
    bool own_mounts;  /* sbx's init creates them, which allows id maps, whiteouts and sessions */
    bool grants_only; /* it cannot deny access beneath a writable directory */
    bool seccomp;
    bool can_warm; /* it follows `waits_for_job` and `added` in struct launch */
    /* The command runs on another kernel, and `auto` never picks it. The host cannot signal its
     * processes, but can have init stop them (SIGTSTP), continue them (SIGCONT), or interrupt the
     * command and those that are newer than the last stop (SIGINT). */
    bool guest_kernel;

    /* The first row that lists an item applies, and a row without `items` ends the array. A policy
     * that sets an unlisted item is refused. */
    const struct mechanism *mechanisms;
    /* Adds the back end's Landlock rules, seccomp guards and value-dependent gaps to a plan, before
     * the filters are built. May be NULL. */
    void (*complete)(struct plan *plan);

    /* Returns a known reason why it cannot run here, or NULL. Makes no trial launch. May be NULL.
     */
    const char *(*probe)(const struct machine *machine);
    /* Starts init, which reports later failures over the channel. NULL if the back end is for
     * another operating system. */
    bool (*launch)(const struct plan *plan, const struct spec *spec, struct launch *launch,
                   struct error *error);
    /* Kills a sandbox whose init has not reported, without reaping it. Unless init is `gone`, it
     * first gets a short time to shut down. */
    void (*stop)(const struct launch *launch, bool gone);

    /* Each of these may be NULL. */
    void (*destroy)(const struct plan *plan);  /* removes what `launch` made on the host */
    bool (*is_stale)(const struct plan *plan); /* whether to plan again after a failed launch */
    const char *(*shell_command)(const struct plan *plan); /* for `explain --format NAME` */
    struct backend_health (*diagnose)(struct arena *arena, const struct machine *machine);
    const char *fix; /* without `diagnose`, what to do if a trial launch fails */
};

/* Never returns NULL. */
const struct mechanism *backend_mechanism(const struct backend *backend, enum key_id item);

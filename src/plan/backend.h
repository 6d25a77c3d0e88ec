/* A back end, as a table of what it can enforce and of its operations. The planner reads the first
 * half, and the supervisor calls the second. backend/ has the tables themselves. */
#pragma once

#include "plan/machine.h"

struct plan;
struct launch;

/* What enforces some keys and guarantees or, if `name` is NULL, why nothing does. */
struct mechanism {
    const char *name;
    const enum key_id *items; /* ends with ITEM_COUNT */
    const char *gap;
};

#define ITEMS(...) ((const enum key_id[]){__VA_ARGS__, ITEM_COUNT})

/* Why a back end cannot run on this machine, and what to do about it; for `sbx doctor`. */
struct backend_health {
    const char *cause; /* NULL if a trial launch must tell */
    const char *fix;
    const char *detail; /* what to add if it works, or NULL */
};

struct backend {
    const char *name; /* its word for the `backend` key */
    size_t id;        /* its index in machine.broken */

    bool isolates;
    bool mounts;      /* it has mount, PID and network namespaces */
    bool own_mounts;  /* init builds them, so it has id maps, whiteouts, layers and sessions */
    bool grants_only; /* it cannot take a right away beneath a writable directory */
    bool seccomp;

    /* An item that no row names is not enforced, and a policy that sets it is refused. The first
     * row that names an item counts, and a row with no `items` ends the list. */
    const struct mechanism *mechanisms;
    /* Adds what is particular to the back end to a plan that lacks only its filters: Landlock
     * rules, guards, and the gaps that depend on a key's value. May be NULL. */
    void (*complete)(struct plan *plan);

    /* Returns what is known to keep it from running here, without a trial; or NULL. */
    const char *(*probe)(const struct machine *machine);
    /* Starts init. A failure after the process exists comes over the channel. NULL on a system
     * that the back end is not for. */
    bool (*launch)(const struct plan *plan, const struct spec *spec, struct launch *launch,
                   struct error *error);
    /* Ends a sandbox whose init has not reported, without reaping. Unless init has `gone`, it gets
     * a moment to do so itself. */
    void (*stop)(const struct launch *launch, bool gone);

    /* Each of these may be NULL. */
    void (*destroy)(const struct plan *plan);  /* removes what `launch` made on the host */
    bool (*is_stale)(const struct plan *plan); /* a failed launch is worth a new plan */
    const char *(*shell_command)(const struct plan *plan); /* for `explain --format NAME` */
    struct backend_health (*diagnose)(struct arena *arena, const struct machine *machine);
};

/* The row of a back end's table for an item. Never NULL. */
const struct mechanism *backend_mechanism(const struct backend *backend, enum key_id item);

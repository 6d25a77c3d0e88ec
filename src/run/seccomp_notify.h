/* Shares a run's seccomp_unotify(2) listener, of which the kernel allows a process only one. Linux
 * only. Runs in the supervisor, and trusts nothing from the command. */
#pragma once

#include "base/arena.h"
#include "run/feature.h"

#include <stdint.h>

struct seccomp_notif;

typedef VEC(uint32_t) call_numbers;

/* Each callback may be NULL. */
struct notify_subscriber {
    const char *name; /* the flag or key that needs notifications, for error messages */
    void *state;
    call_numbers watched; /* native system calls */

    /* For each call that a filter refuses with an errno, which the caller still gets. */
    void (*refused)(void *state, const struct seccomp_notif *call, bool by_guards);
    /* For each watched call that the filters allow, before any subscriber answers it. */
    void (*observe)(void *state, const struct seccomp_notif *call);
    /* Returns true to take such a call over: the subscriber replies, at once or later. A call that
     * no subscriber takes continues in the kernel. `listener` is open until the `finish` hooks. */
    bool (*answer)(void *state, int listener, const struct seccomp_notif *call);
};

typedef VEC(struct notify_subscriber) notify_subscribers;

/* Call it from the `prepare` hook of a feature that comes before feature_seccomp_notify. */
void notify_subscribe(struct supervisor *s, struct notify_subscriber subscriber);

/* Ends a call with the error `code`, or with 0. Returns false if the caller no longer waits. */
bool notify_reply(int listener, uint64_t id, int code);

/* Builds the one filter that all subscribers need, and dispatches its notifications. */
extern const struct feature feature_seccomp_notify;

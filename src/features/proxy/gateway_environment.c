/* Erases the gateway's copy of the caller's environment; see gateway_shared_state.h. */
#include "features/proxy/gateway_shared_state.h"

#include "base/io.h"
#include "base/os_compat.h"
#include "base/text.h"

#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* They configure getaddrinfo(3); see resolv.conf(5), host.conf(5) and hostname(7). */
static bool is_resolver_setting(const char *entry)
{
    return text_starts(entry, "RES_OPTIONS=") || text_starts(entry, "LOCALDOMAIN=") ||
           text_starts(entry, "RESOLV_MULTI=") || text_starts(entry, "HOSTALIASES=");
}

/* A session's server takes variables out of `environ`, but their strings stay where execve(2) put
 * them. On Linux, fields 50 and 51 of proc_pid_stat(5) give the bounds of that area. */
static void erase_initial_environment(struct arena *arena)
{
    enum {
        FIRST_AFTER_NAME = 3,
        ENV_START = 50 - FIRST_AFTER_NAME,
        ENV_END
    };
    char text[2048];
    if (!io_read_small(AT_FDCWD, "/proc/self/stat", text, sizeof text) || !strrchr(text, ')'))
        return;
    strings numbers = text_split(arena, strrchr(text, ')') + 1, " ");
    if (numbers.count <= ENV_END)
        return;
    uintptr_t start = (uintptr_t)strtoull(numbers.items[ENV_START], NULL, 10);
    uintptr_t end = (uintptr_t)strtoull(numbers.items[ENV_END], NULL, 10);
    if (start > 0 && end > start)
        memset((void *)start, 0, end - start); /* NOLINT(performance-no-int-to-ptr) */
}

bool gateway_clear_environment(struct gateway_state *state, struct arena *arena,
                               struct error *error)
{
    vec_each (secret, &state->plan->secrets) {
        const char *value = getenv(secret->name);
        if (!value)
            return fail(error, "the secret %s is not set", secret->name);
        vec_push(arena, &state->secrets, text_copy(arena, value));
    }
    /* The gateway is a fork, so clearenv(3) would leave the strings in its memory. */
    strings kept = {0};
    vec_reserve(arena, &kept, 1);
    for (char **entry = environ; *entry; entry++) {
        if (is_resolver_setting(*entry))
            vec_push(arena, &kept, text_copy(arena, *entry));
        memset(*entry, 0, strlen(*entry));
    }
    erase_initial_environment(arena);
    environ = (char **)kept.items;
    return true;
}

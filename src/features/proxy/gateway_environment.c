/* Erases the gateway's copy of the caller's environment; see gateway_shared_state.h. */
#include "features/proxy/gateway_shared_state.h"

#include "base/os_compat.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* They configure getaddrinfo(3); see resolv.conf(5), host.conf(5) and hostname(7). */
static bool is_resolver_setting(const char *entry)
{
    return text_starts(entry, "RES_OPTIONS=") || text_starts(entry, "LOCALDOMAIN=") ||
           text_starts(entry, "RESOLV_MULTI=") || text_starts(entry, "HOSTALIASES=");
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
    for (char **entry = environ; *entry; entry++)
        if (is_resolver_setting(*entry))
            vec_push(arena, &kept, *entry);
        else
            memset(*entry, 0, strlen(*entry));
    environ = (char **)kept.items;
    return true;
}

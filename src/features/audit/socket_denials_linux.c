/* Judges a connection against the plan and the kernel's socket tables; see denials.h. */
#include "features/audit/denials.h"

#include "base/io.h"

#include <string.h>

enum {
    NAME_SERVER_PORT = 53
};

/* The table lists the listening sockets, whose state is 0A, before all others. */
static bool table_has_port(struct arena *arena, const char *path, uint16_t port)
{
    AUTO_FCLOSE FILE *table = fopen(path, "re");
    const char *wanted = text_format(arena, ":%04X ", port);
    char line[256];
    if (!table || !fgets(line, sizeof line, table))
        return false;
    while (fgets(line, sizeof line, table) && strstr(line, ":0000 0A "))
        if (strstr(line, wanted))
            return true;
    return false;
}

static bool listens(struct arena *arena, const char *process, uint16_t port)
{
    return table_has_port(arena, text_format(arena, "/proc/%s/net/tcp", process), port) ||
           table_has_port(arena, text_format(arena, "/proc/%s/net/tcp6", process), port);
}

static bool is_this_machine(const struct endpoint *target)
{
    return text_starts(target->host, "127.") || text_equal(target->host, "::1") ||
           text_equal(target->host, "0.0.0.0") || text_equal(target->host, "::");
}

void sockets_judge_address(const struct call_context *call_context, pid_t pid,
                           const struct endpoint *target)
{
    struct arena *arena = call_context->arena;
    const struct plan *plan = call_context->denials->plan;
    bool lookup = target->port == NAME_SERVER_PORT;
    struct denial denial = {"network", endpoint_text(arena, target, 0), .key = KEY_NETWORK};
    /* getaddrinfo(3) connects to port 0 to learn a route. */
    if (plan->network == NETWORK_HOST || target->port == 0)
        return;
    if (is_this_machine(target) && !lookup) {
        if (plan->network == NETWORK_NONE) {
            denial.value = "loopback";
        } else if (listens(arena, "self", target->port) &&
                   !listens(arena, text_format(arena, "%d", pid), target->port)) {
            denial.key = KEY_ALLOW_PORT;
            denial.value = text_format(arena, "%u", target->port);
        } else {
            return;
        }
    } else if (plan->network == NETWORK_LOOPBACK &&
               (target->port == HTTP_PORT || target->port == HTTPS_PORT)) {
        denial.key = KEY_ALLOW_HOST;
        denial.value = denial.target;
    } else if (plan->network != NETWORK_PROXY) {
        /* The name is not in the call. Under a proxy, the next run lists it. */
        denial.value = lookup ? "proxy" : "host";
    }
    denials_add(call_context->denials, denial);
}

static bool host_has_abstract(struct arena *arena, const char *name)
{
    AUTO_FCLOSE FILE *table = fopen("/proc/self/net/unix", "re");
    const char *wanted = text_format(arena, " %s\n", name);
    for (char line[256]; table && fgets(line, sizeof line, table);)
        if (text_ends(line, wanted))
            return true;
    return false;
}

void sockets_judge_name(const struct call_context *call_context, const char *name)
{
    const struct plan *plan = call_context->denials->plan;
    /* The C library tries nscd before each lookup of a user, and does without it. */
    if (strings_have(&call_context->denials->bound, name) || text_ends(name, "/run/nscd/socket"))
        return;
    if (*name == '/')
        paths_judge_socket(call_context, name);
    else if ((plan->network != NETWORK_HOST || plan->spec.options.landlock_abi >= 6) &&
             host_has_abstract(call_context->arena, name))
        denials_add(call_context->denials, (struct denial){.kind = "socket", .target = name});
}

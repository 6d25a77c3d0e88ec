/* Judges a connection against the plan and the kernel's socket tables; see denials.h. */
#include "features/audit/denials.h"

#include "base/io.h"
#include "base/procfs.h"
#include "policy/network_decision.h"

#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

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
    return endpoint_is_loopback(target) || text_equal(target->host, "0.0.0.0") ||
           text_equal(target->host, "::");
}

/* Whether the sandbox's routes lead to the gateway, which then judges the connection or the name.
 */
static bool reaches_gateway(const struct plan *plan, const struct endpoint *target)
{
    if (!plan->gateway.proxy)
        return false;
    if (!plan->backend->mounts)
        return !is_this_machine(target) || target->port == NAME_SERVER_PORT;
    return (is_this_machine(target) && target->port == NAME_SERVER_PORT) ||
           cidr_contains(&dns_stub_block, &target->address) ||
           access_find_rule(&plan->gateway.allow, target);
}

void sockets_judge_address(const struct call_context *call_context, pid_t pid,
                           const struct endpoint *target)
{
    struct arena *arena = call_context->arena;
    const struct plan *plan = call_context->denials->plan;
    bool lookup = target->port == NAME_SERVER_PORT;
    struct denial denial = {"network", endpoint_text(arena, target, 0), .key = KEY_NETWORK};
    /* getaddrinfo(3) connects to port 0 to learn a route. */
    if (plan->network == NETWORK_HOST || target->port == 0 || reaches_gateway(plan, target))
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
    } else if (plan->network == NETWORK_PROXY
                   ? !lookup
                   : plan->network == NETWORK_LOOPBACK &&
                         (target->port == HTTP_PORT || target->port == HTTPS_PORT)) {
        denial.key = KEY_ALLOW_HOST;
        denial.value = denial.target;
    } else if (plan->network != NETWORK_PROXY) {
        /* The name is not in the call. Under a proxy, the next run lists it. */
        denial.value = lookup ? "proxy" : "host";
    }
    denials_add(call_context->denials, denial);
}

/* The port that the caller's socket of that type will connect from, or 0. connect(2) would choose
 * one only after the notification, so the socket is bound here to any free port, which has the same
 * result. */
static uint16_t source_port(pid_t thread, int fd, int wanted_type)
{
    char status[4096];
    union socket_address own = {0};
    socklen_t length = sizeof own;
    int type = 0;
    if (!procfs_read(thread, "status", status, sizeof status))
        return 0;
    AUTO_CLOSE int process =
        (int)syscall(SYS_pidfd_open, (pid_t)procfs_number(status, "\nTgid:"), 0);
    AUTO_CLOSE int copy = (int)syscall(SYS_pidfd_getfd, process, fd, 0);
    if (getsockopt(copy, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) < 0 ||
        type != wanted_type || getsockname(copy, &own.any, &length) < 0 ||
        (own.any.sa_family != AF_INET && own.any.sa_family != AF_INET6))
        return 0;
    if (own.v4.sin_port == 0 &&
        (bind(copy, &own.any, length) < 0 || getsockname(copy, &own.any, &length) < 0))
        return 0;
    return ntohs(own.v4.sin_port);
}

void sockets_audit(const struct call_context *call_context, int fd, const struct endpoint *target)
{
    struct arena *arena = call_context->arena;
    struct denials *denials = call_context->denials;
    const struct plan *plan = denials->plan;
    bool leaves = plan->network == NETWORK_HOST && target->port != 0;
    vec_each (port, &plan->gateway.ports)
        leaves |= *port == target->port && is_this_machine(target);
    if (leaves) {
        activity_connect(arena, denials->activity, &denials->call, endpoint_text(arena, target, 0));
        return;
    }
    /* The gateway reports where the connection leads, but knows only the port that it came from. */
    bool udp = target->port == NAME_SERVER_PORT && plan->backend->mounts;
    uint16_t port = plan->gateway.proxy
                        ? source_port(denials->call.thread, fd, udp ? SOCK_DGRAM : SOCK_STREAM)
                        : 0;
    if (port)
        activity_note_client(arena, denials->activity, &denials->call,
                             text_format(arena, "%s%u", udp ? "udp " : "", port));
    /* Without a network namespace, the supervisor itself refuses the ports of the host's servers.
     */
    if (!plan->backend->mounts &&
        (text_equal(target->host, "127.0.0.1") || text_equal(target->host, "::1")))
        activity_note_client(arena, denials->activity, &denials->call,
                             endpoint_text(arena, target, 0));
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

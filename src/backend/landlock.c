/* The landlock back end: no namespaces, so Landlock and seccomp are the whole sandbox. */
#include "backend/backend_list.h"

#include "base/io.h"
#include "plan/namespace_diagnosis.h"
#include "plan/seccomp_listener.h"

#include <errno.h>
#include <fcntl.h>

/* LANDLOCK_ACCESS_FS_REFER came with ABI 2. Without it, no rule can allow these calls. */
#define NO_REFER "rename and link between two directories fail with EXDEV"

/* What a rule lets the command do to the host's own path. */
static unsigned rights_of(const struct rule *rule)
{
    if (rule_access_in_place(rule) == ACCESS_NONE)
        return 0;
    return RIGHT_READ | RIGHT_LIST | (rule_access(rule) == ACCESS_WRITE ? RIGHT_WRITE : 0U) |
           (rule_is_allowed_socket(rule) ? RIGHT_CONNECT : 0U);
}

/* The rights that every rule beneath a path has too, so that a grant there gives none too many. */
static unsigned common_rights(const rules *all, const char *path)
{
    unsigned rights = RIGHT_READ | RIGHT_LIST;
    for (size_t i = rules_from(all, path);
         rights && i < all->count && path_within(all->items[i].path, path); i++)
        if (!all->items[i].inert)
            rights &= rights_of(&all->items[i]) | (S_ISDIR(all->items[i].mode) ? 0U : RIGHT_LIST);
    return rights;
}

/* Landlock has no deny rules. To exclude a path, allow each sibling of it and of its ancestors. */
static void allow_reading(struct plan *plan, const char *path)
{
    const rules *all = &plan->view.settled;
    unsigned rights = common_rights(all, path);
    if (rights)
        plan_add_landlock_rule(plan, path, rights);
    if (rights & RIGHT_READ)
        return;
    AUTO_CLOSEDIR DIR *directory = io_open_directory(AT_FDCWD, path);
    for (const struct dirent *entry; directory && (entry = io_next_entry(directory));) {
        const char *child = path_join(plan->arena, path, entry->d_name);
        const struct rule *own = rules_at(all, child);
        if (entry->d_type != DT_LNK && (!own || own->inert))
            allow_reading(plan, child);
    }
    if (errno != 0)
        path_note_failure(plan->arena, path);
}

static void add_rules(struct plan *plan)
{
    const char *writable = NULL; /* the outermost writable directory above the current rule */
    vec_each (rule, &plan->view.settled) {
        unsigned rights = rights_of(rule);
        if (writable && !path_within(rule->path, writable))
            writable = NULL;
        if (rule->inert || (writable && (rights & RIGHT_WRITE)))
            continue;
        if (writable && rule->kind >= MOUNT_READ && !rule_is_allowed_socket(rule))
            plan_add_gap(
                plan, rule_key(rule), rule->setting,
                text_format(plan->arena,
                            "Landlock cannot take a right away from %s, beneath the writable %s",
                            rule->path, writable));
        else if (rights & (RIGHT_WRITE | RIGHT_CONNECT))
            plan_add_landlock_rule(plan, rule->path, rights);
        else if (rights)
            allow_reading(plan, rule->path);
        if (!writable && rights & RIGHT_WRITE)
            writable = rule->path;
    }
    plan_add_landlock_rule(plan, plan->spec.private_tmp, RIGHT_READ | RIGHT_LIST | RIGHT_WRITE);
}

/* UDP is refused, so glibc is told to ask over TCP, which leads to the gateway's DNS stub. Without
 * the host's search domains, a refusal names what the command asked for. */
static void direct_lookups_to_gateway(struct plan *plan)
{
    const char *options = plan_variable(plan, "RES_OPTIONS");
    plan_set_variable(plan, text_format(plan->arena, "RES_OPTIONS=%s%suse-vc",
                                        options ? options : "", options ? " " : ""));
    if (!plan_variable(plan, "LOCALDOMAIN"))
        plan_set_variable(plan, "LOCALDOMAIN=.");
}

/* The supervisor makes and connects the command's TCP sockets; see features/proxy/socket_notify.h.
 * They are in the host's network, which leaves a gap even so. */
static void complete_network(struct plan *plan, int abi)
{
    static const char no_listener[] = "an outer sandbox holds the only seccomp listener, so the "
                                      "command can reach no network, not even localhost";
    struct enforcement *network = &plan->enforced[KEY_NETWORK];
    if (plan->network == NETWORK_HOST)
        return;
    if (plan->network == NETWORK_NONE) {
        plan->guards |= GUARD_NETWORK;
        return;
    }
    network->setting = policy_get(plan->policy, KEY_NETWORK);
    if (!seccomp_listener_is_available()) {
        plan->guards |= GUARD_NETWORK;
        plan->gateway = (struct network_plan){0};
        network->gap = no_listener;
        for (enum key_id key = KEY_ALLOW_HOST; key <= KEY_SECRET; key++)
            plan_add_gap_if_set(plan, key, no_listener);
        plan_add_gap_if_set(plan, KEY_ALLOW_PORT, no_listener);
        return;
    }
    plan->guards |= GUARD_TCP_ONLY;
    plan->spec.options.handled_rights |= abi >= 4 ? RIGHT_TCP : 0U;
    network->gap = text_format(plan->arena,
                               "the command can reach only its own servers on localhost%s%s, by "
                               "TCP alone, but the host's processes can reach those servers too",
                               plan->gateway.proxy ? " and the allowed hosts" : "",
                               plan->gateway.ports.count ? " and the allowed ports" : "");
    if (plan->gateway.proxy) {
        /* The user asked for the proxy, which is enforced. The gap is in the default loopback. */
        network->setting = NULL;
        direct_lookups_to_gateway(plan);
    }
}

static void complete(struct plan *plan)
{
    int abi = plan->spec.options.landlock_abi = plan->machine->landlock_abi;
    plan->spec.options.handled_rights =
        RIGHT_READ | RIGHT_LIST | RIGHT_WRITE | RIGHT_CONNECT |
        (policy_get(plan->policy, KEY_ALLOW_COMMAND) ? RIGHT_EXECUTE : 0U);
    add_rules(plan);
    complete_network(plan, abi);
    plan->guards |=
        GUARD_HOST_OBJECTS | (abi < 9 ? GUARD_UNIX : 0U) | (abi < 3 ? GUARD_TRUNCATE : 0U);
    if (abi < 9)
        plan->enforced[GUARANTEE_HOST_SOCKETS].mechanism = "seccomp";
    if (abi < 2)
        plan_add_gap_if_set(
            plan, GUARANTEE_METADATA,
            "Landlock does not stop chmod or touch, and before Linux 5.19 " NO_REFER);
    if (abi < 6)
        plan_add_gap_if_set(plan, GUARANTEE_PRIVATE_PIDS,
                            "the host's processes can be seen, and signalled");
    backend_complete_without_namespaces(plan);
}

static const char *probe(const struct machine *machine)
{
    return machine->landlock_abi ? NULL : "this kernel has no Landlock, or a filter refuses it";
}

static struct backend_health diagnose(struct arena *arena, const struct machine *machine)
{
    int abi = machine->landlock_abi;
    if (abi > 0)
        return (struct backend_health){
            .fix = "see that $TMPDIR, or /tmp, is writable and that seccomp works",
            .detail = text_format(arena, ", with ABI %d%s%s; %s", abi, abi < 2 ? "; " NO_REFER : "",
                                  abi < 6 ? "; it leaves signals open, and refuses all Unix sockets"
                                  : abi < 9 ? "; it refuses all Unix sockets"
                                            : "",
                                  seccomp_listener_is_available()
                                      ? "it serves localhost, allow_host and allow_port over TCP"
                                      : "it gives no network, since an outer sandbox holds the "
                                        "only seccomp listener")};
    if (machine->landlock_errno == EOPNOTSUPP)
        return (struct backend_health){
            .cause = "Landlock was not enabled at boot",
            .fix = "add landlock to the lsm= list on the kernel's command line, and reboot"};
    if (diagnosis_is_filtered())
        return (struct backend_health){
            .cause = "a seccomp filter refuses Landlock, or the kernel has none",
            .fix = "allow the three landlock_* calls in the container's profile, on Linux 5.13 or "
                   "later"};
    return (struct backend_health){.cause = "this kernel has no Landlock",
                                   .fix =
                                       "boot Linux 5.13 or later, with CONFIG_SECURITY_LANDLOCK"};
}

const struct backend backend_landlock = {
    .name = "landlock",
    .id = BACKEND_LANDLOCK,
    .isolates = true,
    .grants_only = true,
    .seccomp = true,
    .mechanisms =
        (const struct mechanism[]){
            MECHANISMS_OF_SBX,
            {"landlock", ITEMS(PATH_ITEMS, KEY_ALLOW_COMMAND), NULL},
            {"seccomp", ITEMS(SECCOMP_ITEMS, KEY_NETWORK, KEY_ALLOW_PORT), NULL},
            {"proxy", ITEMS(KEY_ALLOW_HOST, KEY_ALLOW_REQUEST, KEY_SECRET, KEY_DENY_HOST), NULL},
            {NULL, ITEMS(GUARANTEE_METADATA), "Landlock does not stop chmod or touch"},
            GAPS_WITHOUT_NAMESPACES,
            {0}},
    .complete = complete,
    .probe = probe,
    .launch = ON_LINUX(backend_launch_by_fork),
    .stop = backend_stop_init,
    .diagnose = diagnose,
};

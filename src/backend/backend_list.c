/* The list of back ends, and the operations that several share; see backend_list.h. */
#include "backend/backend_list.h"

#include "base/os_compat.h"

#include <sys/socket.h>

const struct backend *const backends[] = {&backend_native,
                                          &backend_bwrap,
                                          &backend_landlock,
                                          &backend_seatbelt,
                                          &backend_gvisor,
                                          &backend_none,
                                          NULL};

const struct backend backend_none = {
    .name = "none",
    .id = BACKEND_NONE,
    .seccomp = true, /* only to refuse sched_setaffinity under cpuset */
    .mechanisms = (const struct mechanism[]){MECHANISMS_OF_SBX, {0}},
    .launch = backend_launch_by_fork,
    .stop = backend_stop_init,
};

const struct backend *backend_find(const char *name)
{
    const struct backend *const *backend = backends;
    while (*backend && !text_same_word((*backend)->name, name))
        backend++;
    return *backend;
}

const struct backend *backend_preferred(const struct policy *policy)
{
    const struct backend *named = backend_find(policy_get(policy, KEY_BACKEND)->text);
    return named ? named : backends[0];
}

const char *backend_broken(const struct backend *backend, const struct machine *machine)
{
    if (!backend->launch)
        return "it needs " OTHER_SYSTEM;
    const char *cause = backend->probe ? backend->probe(machine) : NULL;
    return cause ? cause : machine->broken[backend->id];
}

bool backend_launch_by_fork(const struct plan *plan, const struct spec *spec, struct launch *launch,
                            struct error *error)
{
    (void)plan;
    return launch_by_fork(spec, launch, error);
}

/* Without a PID namespace, killing init at once would leave the command's processes behind. */
void backend_stop_init(const struct launch *launch, bool gone)
{
    kill(launch->pid, SIGCONT);
    shutdown(launch->supervisor_end, SHUT_WR);
    if (!gone)
        system_poll(&(struct pollfd){.fd = launch->supervisor_end}, 1, SECOND);
    kill(launch->pid, SIGKILL);
}

void backend_complete_without_namespaces(struct plan *plan)
{
    vec_each (setting, &plan->policy->values[KEY_CACHE])
        if ((*setting)->origin.kind != FROM_PRESET)
            plan_add_gap(plan, KEY_CACHE, *setting, "it cannot mount");
    if (policy_number(plan->policy, KEY_ROOT) >= ROOT_PATH)
        plan_add_gap_if_set(plan, KEY_ROOT, "it cannot mount");
    if (plan->nested)
        plan_add_gap_if_set(plan, KEY_NESTED, "a command under it cannot mount");
}

void backend_refuse_preload(struct plan *plan)
{
    if (!plan->view.image)
        return;
    /* A link that dangles in the image may lead somewhere once the mounts are there. */
    struct resolved preload = path_resolve(plan->arena, plan->view.image, "/etc/ld.so.preload");
    if (!preload.missing || preload.links.count > 0)
        plan_add_gap_if_set(plan, KEY_ROOT, "its /etc/ld.so.preload would run inside sbx's init");
}

/* Plans the seccomp filters: the policy's profile and the back end's guards. Runs in the
 * supervisor. */
#include "plan/plan.h"

static unsigned last_layer(const struct policy *policy, enum key_id key, const char *name)
{
    unsigned last = 0;
    vec_each (setting, &policy->values[key])
        if (text_equal((*setting)->text, name))
            last = (*setting)->origin.layer + 1;
    return last;
}

/* For each system call the later layer wins, and within a layer deny wins. */
static struct filter_request describe(const struct plan *plan)
{
    static const enum filter_base bases[] = {
        [SECCOMP_STRICT] = FILTER_STRICT,
        [SECCOMP_DEFAULT] = FILTER_DEFAULT,
        [SECCOMP_NONE] = FILTER_NONE,
        [SECCOMP_FILE] = FILTER_FILE,
    };
    const struct policy *policy = plan->policy;
    const struct setting *profile = policy_get(policy, KEY_SECCOMP);
    struct filter_request request = {.base = bases[profile->number],
                                     .path = profile->text,
                                     .nested = plan->nested && plan->backend->mounts};
    for (enum key_id key = KEY_ALLOW_SYSCALL; key <= KEY_DENY_SYSCALL; key++)
        vec_each (setting, &policy->values[key]) {
            const char *name = (*setting)->text;
            if (!strings_have(&request.allow, name) && !strings_have(&request.deny, name))
                vec_push(plan->arena,
                         last_layer(policy, KEY_ALLOW_SYSCALL, name) >
                                 last_layer(policy, KEY_DENY_SYSCALL, name)
                             ? &request.allow
                             : &request.deny,
                         name);
        }
    vec_each (setting, &policy->values[KEY_CAPABILITIES])
        vec_push(plan->arena, &request.capabilities, (*setting)->text);
    return request;
}

static unsigned choose_guards(struct plan *plan, const struct filter_request *request)
{
    const struct spec_options *options = &plan->spec.options;
    unsigned guards =
        options->limits.pinned && !(options->controllers & CONTROL_CPUSET) ? GUARD_AFFINITY : 0;
    if (!plan->backend->isolates)
        return guards;

    /* Files that a root caller's command creates belong to root on the host. */
    bool writes = false;
    vec_each (rule, &plan->view.settled)
        writes |= rule->kind == MOUNT_WRITE ||
                  (plan->request->overlay_state && rule_is_user_overlay(rule));
    if (plan->machine->root_caller && (writes || plan->stays_root))
        guards |= GUARD_SETUID | (plan->nested ? GUARD_XATTR : 0U);

    if (request->base == FILTER_STRICT && !plan->backend->mounts)
        guards |= GUARD_SCHEDULING; /* there is no PID namespace */

    bool open = !request->nested && (request->base >= FILTER_NONE || request->allow.count > 0);
    plan->spec.namespaces.forbid_userns = open && plan->backend->own_mounts;
    if (open && !plan->backend->own_mounts)
        guards |= GUARD_NAMESPACES;
    return guards;
}

/* Each filter takes time to load, so the prefix joins the profile if there are no guards and the
 * profile cannot disagree with it. Otherwise it joins the guards, and the profile's errno wins. */
static void add_prefix(struct plan *plan, const struct filter_request *request)
{
    const struct spec_options *options = &plan->spec.options;
    bool mounts = plan->backend->mounts;
    /* In a nested user namespace the command's ids have other numbers, which EPERM would refuse. */
    struct filter_prefix prefix = {.guard_init = mounts,
                                   .any_pid = plan->request->overlay_state != NULL,
                                   .other_abis = request->base == FILTER_NONE,
                                   .refuse_locks = options->compat.refuses_locks,
                                   .answer_chown = options->uid == 0 ? plan->backend->isolates
                                                                     : mounts && !plan->nested,
                                   .uid = options->uid,
                                   .gid = options->gid};
    bool joins_profile = !plan->guards && request->base < FILTER_NONE && request->deny.count == 0;
    filter_add_prefix(plan->arena, &prefix, &plan->spec.filters[joins_profile]);
}

bool plan_seccomp(struct plan *plan, struct error *error)
{
    struct spec *spec = &plan->spec;
    if (!plan->backend->seccomp)
        return true;
    struct filter_request request = describe(plan);
    if (!plan->backend->isolates)
        request = (struct filter_request){.base = FILTER_NONE};
    plan->guards |= choose_guards(plan, &request);
    vec_each (setting, &plan->policy->values[KEY_ALLOW_SYSCALL])
        if (strings_have(&request.allow, (*setting)->text) &&
            filter_guards_refuse(plan->guards, (*setting)->text))
            plan_add_gap(plan, KEY_ALLOW_SYSCALL, *setting,
                         text_format(plan->arena, "%s stays refused, since it would undo %s",
                                     (*setting)->text,
                                     plan->guards & GUARD_SETUID ? "the guards on a root caller"
                                                                 : "this back end's guards"));
    if (plan->guards & GUARD_UNIX && policy_get(plan->policy, KEY_ALLOW_SOCKET))
        plan_add_gap(plan, KEY_ALLOW_SOCKET, policy_get(plan->policy, KEY_ALLOW_SOCKET),
                     "this kernel's Landlock cannot tell one Unix socket from another");

    spec->options.trace_forks = !spec->options.controllers && !plan->backend->guest_kernel &&
                                spec->options.limits.cpu_time != UNLIMITED &&
                                filter_suits_tracing(&request);
    if (spec->options.trace_forks)
        plan->enforced[KEY_CPU_TIME].mechanism = "ptrace";
    if (request.base == FILTER_NONE)
        plan->enforced[KEY_SECCOMP].mechanism = "none";
    /* The profile goes last: it may refuse the call that loads a filter. */
    if (!filter_build_guards(plan->arena, plan->guards, &spec->filters[0], error) ||
        !filter_build(plan->arena, &request, &spec->filters[1], error))
        return false;
    add_prefix(plan, &request);
    return true;
}

/* Plans the resource limits, and chooses the mechanism for each. Runs in the supervisor. */
#include "plan/plan.h"

#include "base/io.h"
#include "base/os_compat.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/utsname.h>

static void add_rlimit(struct spec_options *options, resource_id resource, int64_t value)
{
    options->rlimits[options->rlimit_count++] = (struct resource_limit){resource, value};
}

static bool plan_rlimits(struct plan *plan, struct error *error)
{
    static const struct {
        enum key_id key;
        resource_id resource;
    } rlimits[] = {
        {KEY_FILE_SIZE, RLIMIT_FSIZE}, {KEY_OPEN_FILES, RLIMIT_NOFILE}, {KEY_STACK, RLIMIT_STACK},
        {KEY_CORE, RLIMIT_CORE},       {KEY_ADDRESS_SPACE, RLIMIT_AS},
    };
    for (size_t i = 0; i < COUNT(rlimits); i++) {
        const struct setting *setting = policy_get(plan->policy, rlimits[i].key);
        struct rlimit own;
        if (!setting || !backend_mechanism(plan->backend, setting->key)->name)
            continue;
        /* `unlimited` and a preset's value are capped at the caller's hard limit, without an
         * error. */
        if (setting->origin.kind != FROM_PRESET && setting->number != UNLIMITED &&
            getrlimit(rlimits[i].resource, &own) == 0 && (rlim_t)setting->number > own.rlim_max)
            return fail_setting(
                error, setting,
                "%s is above the hard limit of %s that sbx was started with; lower it, or raise "
                "that with ulimit -H",
                setting->text,
                units_format(plan->arena, key_get(setting->key)->type, (int64_t)own.rlim_max));
        add_rlimit(&plan->spec.options, rlimits[i].resource, setting->number);
    }
    return true;
}

static bool plan_cpuset(struct plan *plan, struct error *error)
{
    const struct setting *setting = policy_get(plan->policy, KEY_CPUSET);
    struct limits *limits = &plan->spec.options.limits;
    if (!setting || !backend_mechanism(plan->backend, KEY_CPUSET)->name)
        return true;
    limits->pinned = true;
    if (!units_parse_cpus(setting->text, &limits->cpus, error))
        return false;
    for (size_t cpu = 0; cpu < MAX_CPUS; cpu++)
        if (limits->cpus.has[cpu] && !machine_has_cpu(cpu))
            return fail_setting(
                error, setting,
                "processor %zu is not available; `taskset -cp $$` lists those that are", cpu);
    return true;
}

static bool delegates_to_namespaces(const struct plan *plan)
{
    struct buffer mounts = {0};
    return io_read_file(plan->arena, AT_FDCWD, "/proc/self/mounts", SIZE_MAX, &mounts) &&
           strstr(mounts.data, ",nsdelegate");
}

static bool plan_cgroup(struct plan *plan, struct error *error)
{
    const struct limits *limits = &plan->spec.options.limits;
    const struct setting *accounting = policy_get(plan->policy, KEY_ACCOUNTING);
    const struct setting *named = policy_get(plan->policy, KEY_CGROUP);
    unsigned wanted = (limits->memory_bytes != UNLIMITED ? CONTROL_MEMORY : 0U) |
                      (limits->millicpus != UNLIMITED ? CONTROL_CPU : 0U) |
                      (limits->pinned ? CONTROL_CPUSET : 0U) |
                      (limits->processes != UNLIMITED ? CONTROL_PIDS : 0U);
    bool required = accounting->number == ACCOUNTING_CGROUP || named;
    if (accounting->number == ACCOUNTING_WATCHDOG || plan->backend->guest_kernel ||
        (!required && !wanted && limits->cpu_time == UNLIMITED))
        return true;

    struct error cause = {0};
    const char *path = named ? path_resolve(plan->arena, "/", named->text).path : NULL;
    if (plan->machine->no_cgroup)
        error_add(&cause, false, "%s", plan->machine->no_cgroup);
    else if (plan->nested && !delegates_to_namespaces(plan))
        error_add(&cause, false,
                  "with nested = yes the command could raise its own limits, unless cgroup2 is "
                  "mounted with nsdelegate");
    else if (machine_find_cgroup(plan->arena, path, required, &plan->cgroup, &cause) &&
             accounting->number == ACCOUNTING_CGROUP && (wanted & ~plan->cgroup.controllers))
        error_add(&cause, false, "%s lacks the cpu, cpuset or pids controller; delegate it too",
                  plan->cgroup.parent);
    if (cause.count > 0) {
        plan->cgroup = (struct cgroup_place){0};
        const struct setting *asking = named ? named : accounting;
        if (required && !policy_lists(plan->policy, KEY_WAIVE, key_get(asking->key)->name))
            return fail_setting(error, asking, "%s", cause.text);
        if (required)
            plan_add_gap(plan, asking->key, asking, text_copy(plan->arena, cause.text));
        return true;
    }
    plan->spec.options.controllers = (wanted | CONTROL_MEMORY) & plan->cgroup.controllers;
    plan->cgroup_path =
        text_format(plan->arena, "%s/sbx-%s", plan->cgroup.parent, system_unique_name(plan->arena));
    return true;
}

/* Before Linux 5.14, RLIMIT_NPROC counts all of the user's processes, outside the sandbox too. */
static bool counts_processes_by_namespace(void)
{
    struct utsname system;
    char *end = NULL;
    long major = uname(&system) == 0 ? strtol(system.release, &end, 10) : 0;
    return major > 5 || (major == 5 && *end == '.' && strtol(end + 1, NULL, 10) >= 14);
}

/* RLIMIT_NPROC counts per user namespace, including init, but does not limit the host's root. */
static void plan_processes(struct plan *plan)
{
    struct spec_options *options = &plan->spec.options;
    if (options->limits.processes == UNLIMITED)
        return;
    if (options->controllers & CONTROL_PIDS) {
        options->fork_fails = true;
    } else if (plan->backend->mounts && !plan->stays_root && counts_processes_by_namespace()) {
        options->fork_fails = true;
        add_rlimit(options, RLIMIT_NPROC, options->limits.processes + 1);
    }
}

static void name_mechanisms(struct plan *plan)
{
    unsigned controllers = plan->spec.options.controllers;
    struct enforcement *enforced = plan->enforced;
    if (controllers)
        enforced[KEY_CPU_TIME].mechanism = enforced[KEY_MEMORY].mechanism =
            enforced[KEY_SWAP].mechanism = enforced[KEY_ACCOUNTING].mechanism = "cgroup";
    if (controllers & CONTROL_CPU)
        enforced[KEY_CPUS].mechanism = "cgroup";
    if (controllers & CONTROL_CPUSET)
        enforced[KEY_CPUSET].mechanism = "cgroup";
    if (plan->spec.options.fork_fails)
        enforced[KEY_PROCESSES].mechanism = controllers & CONTROL_PIDS ? "cgroup" : "rlimit";
}

bool plan_limits(struct plan *plan, struct error *error)
{
    const struct policy *policy = plan->policy;
    plan->spec.options.limits = (struct limits){
        .timeout = policy_number(policy, KEY_TIMEOUT),
        .cpu_time = policy_number(policy, KEY_CPU_TIME),
        .grace = policy_number(policy, KEY_GRACE),
        .memory_bytes = policy_number(policy, KEY_MEMORY),
        .swap_bytes = policy_number(policy, KEY_SWAP),
        .tmp_bytes = policy_number(policy, KEY_TMP_SIZE),
        .output_bytes = policy_number(policy, KEY_OUTPUT_SIZE),
        .file_bytes = policy_number(policy, KEY_FILE_SIZE),
        .millicpus = policy_number(policy, KEY_CPUS),
        .processes = policy_number(policy, KEY_PROCESSES),
        .truncate_output = policy_number(policy, KEY_OUTPUT_OVERFLOW) == OVERFLOW_TRUNCATE,
    };
    if (!plan_rlimits(plan, error) || !plan_cpuset(plan, error) || !plan_cgroup(plan, error))
        return false;
    if (policy_number(policy, KEY_MEMORY) != UNLIMITED &&
        policy_number(policy, KEY_SWAP) == UNLIMITED && !plan->spec.options.controllers)
        plan_add_gap(plan, KEY_MEMORY, policy_get(policy, KEY_SWAP),
                     "the watchdog limits memory and swap together, so swap needs a size");
    plan_processes(plan);
    name_mechanisms(plan);
    return true;
}

/* Says how each key and guarantee is kept, or why it cannot be, and applies the waivers. */
#include "plan/plan.h"

#define NO_MOUNTS "it cannot mount"
#define NO_NAMESPACES "it has no namespaces"

static bool is_users_own(const struct setting *setting)
{
    return setting && setting->origin.kind != FROM_PRESET;
}

void plan_add_gap(struct plan *plan, enum key_id item, const struct setting *setting,
                  const char *cause)
{
    struct enforcement *enforced = &plan->enforced[item];
    if (!enforced->gap || (is_users_own(setting) && !is_users_own(enforced->setting))) {
        enforced->gap = cause;
        enforced->setting = setting;
    }
}

static bool is_asked(const struct plan *plan, enum key_id item)
{
    if (item >= KEY_COUNT)
        return item != GUARANTEE_DROP_ROOT || plan->machine->root_caller;
    const struct setting *setting = policy_get(plan->policy, item);
    return setting && setting->number != UNLIMITED;
}

static void add_gap_if_set(struct plan *plan, enum key_id item, const char *cause)
{
    if (!is_asked(plan, item))
        return;
    if (item >= KEY_COUNT)
        plan_add_gap(plan, item, NULL, cause);
    else
        vec_each (setting, &plan->policy->values[item])
            plan_add_gap(plan, item, *setting, cause);
}

/* Whether an item is about isolation, as against limits, variables and how a policy is read. */
static bool isolates(enum key_id item)
{
    return item >= KEY_COUNT || item == KEY_HOSTNAME || item == KEY_USER ||
           text_equal(key_get(item)->section, "filesystem") ||
           text_equal(key_get(item)->section, "network") ||
           text_equal(key_get(item)->section, "security");
}

/* For an item whose own step of planning has named none. */
static const char *usual_mechanism(const struct plan *plan, enum key_id item)
{
    if (!isolates(item))
        return "sbx";
    if (plan->backend == BACKEND_SEATBELT)
        return "seatbelt";
    if (item == KEY_ALLOW_COMMAND)
        return "landlock";
    if (item == KEY_CAPABILITIES)
        return "capabilities";
    if (item >= KEY_SECCOMP && item <= KEY_NESTED)
        return "seccomp";
    if (!has_mount_namespace(plan))
        return "landlock";
    if (item == KEY_HOSTNAME || item == KEY_USER || item == GUARANTEE_PRIVATE_PIDS)
        return "namespace";
    if (item == GUARANTEE_DROP_ROOT)
        return "id map";
    return item == GUARANTEE_HOST_SOCKETS && plan->spec.options.landlock_abi >= 9 && !plan->nested
               ? "landlock"
               : "mount";
}

static void note_gaps_of_bwrap(struct plan *plan)
{
    const struct spec_options *options = &plan->spec.options;
    /* Any other ids come from a second user namespace, which owns none of the other namespaces. */
    if (options->uid != 0 || options->gid != 0)
        add_gap_if_set(plan, KEY_CAPABILITIES,
                       "under bubblewrap they take effect only with user = 0:0");
    if (plan->request->store || plan->request->lists_changes)
        add_gap_if_set(plan, KEY_OVERLAY, "sbx cannot reach bubblewrap's scratch layers");
    if (policy_number(plan->policy, KEY_TMP_SIZE) != UNLIMITED ||
        policy_number(plan->policy, KEY_MEMORY) != UNLIMITED)
        add_gap_if_set(plan, KEY_OVERLAY, "it cannot bound a scratch layer by tmp_size or memory");
    if (!plan->view.image)
        return;
    /* A link that dangles in the image may lead somewhere once the mounts are there. */
    struct resolved preload = path_resolve(plan->arena, plan->view.image, "/etc/ld.so.preload");
    if (!preload.missing || preload.links.count > 0)
        add_gap_if_set(plan, KEY_ROOT, "its /etc/ld.so.preload would run inside sbx's init");
}

static void note_gaps_with_namespaces(struct plan *plan)
{
    if (plan->backend == BACKEND_BWRAP)
        note_gaps_of_bwrap(plan);
    if (plan->stays_root && plan->nested)
        add_gap_if_set(
            plan, KEY_NESTED,
            "a command that stays root gets a read-only /proc, so it cannot map ids; run as "
            "an ordinary user");
    if (plan->network == NETWORK_HOST && plan->machine->landlock_abi < 6)
        add_gap_if_set(plan, GUARANTEE_HOST_SOCKETS,
                       "network = host shares the host's abstract Unix "
                       "sockets, and closing them needs Landlock from Linux 6.12");
    if (plan->stays_root)
        add_gap_if_set(plan, GUARANTEE_DROP_ROOT,
                       plan->backend == BACKEND_NATIVE
                           ? plan->machine->no_id_map
                           : "it cannot id-map a mount; run as an ordinary user");
    if (!(plan->spec.options.handled_rights & RIGHT_EXECUTE))
        add_gap_if_set(plan, KEY_ALLOW_COMMAND,
                       "it needs Landlock from Linux 5.19, and nested = no");
}

static void note_gaps_without_namespaces(struct plan *plan)
{
    const struct policy *policy = plan->policy;
    bool seatbelt = plan->backend == BACKEND_SEATBELT;
    add_gap_if_set(plan, KEY_MOUNT, NO_MOUNTS);
    add_gap_if_set(plan, KEY_OVERLAY, NO_MOUNTS);
    add_gap_if_set(plan, KEY_TMPFS, NO_MOUNTS);
    add_gap_if_set(plan, KEY_TMP_SIZE, NO_MOUNTS);
    vec_each (setting, &policy->values[KEY_CACHE])
        if (is_users_own(*setting))
            plan_add_gap(plan, KEY_CACHE, *setting, NO_MOUNTS);
    if (policy_number(policy, KEY_ROOT) >= ROOT_PATH)
        add_gap_if_set(plan, KEY_ROOT, NO_MOUNTS);
    add_gap_if_set(plan, KEY_HOSTNAME, NO_NAMESPACES);
    add_gap_if_set(plan, KEY_USER, NO_NAMESPACES);
    add_gap_if_set(plan, KEY_CAPABILITIES, NO_NAMESPACES);
    if (plan->nested)
        add_gap_if_set(plan, KEY_NESTED, "a command under it cannot mount");
    add_gap_if_set(plan, GUARANTEE_PRIVATE_TMP, "/tmp is closed, and only $TMPDIR is private");
    add_gap_if_set(plan, GUARANTEE_PRIVATE_PIDS,
                   seatbelt || plan->machine->landlock_abi >= 6
                       ? "the host's processes can be seen"
                       : "the host's processes can be seen, and signalled");
    add_gap_if_set(plan, GUARANTEE_DROP_ROOT, "the command stays uid 0; run as an ordinary user");
    if (!seatbelt) {
        add_gap_if_set(plan, GUARANTEE_METADATA, "Landlock does not stop chmod or touch");
        return;
    }
    for (enum key_id key = KEY_SECCOMP; key <= KEY_DENY_SYSCALL; key++)
        vec_each (setting, &policy->values[key])
            if ((*setting)->origin.layer > 0 &&
                (key != KEY_SECCOMP || (*setting)->number != SECCOMP_NONE))
                plan_add_gap(plan, key, *setting, "macOS has no seccomp");
}

/* A preset's scratch home is a convenience, and gives way to a read-only one. */
static void note_gap_of_home(struct plan *plan)
{
    const struct setting *home = policy_get(plan->policy, KEY_HOME);
    if (is_users_own(home) && plan->view.home && plan->home.unavailable)
        plan_add_gap(plan, KEY_HOME, home,
                     text_format(plan->arena, "%s, so home is read-only", plan->home.unavailable));
}

static bool is_waived(const struct plan *plan, enum key_id item)
{
    vec_each (waiver, &plan->policy->values[KEY_WAIVE])
        if ((*waiver)->number == item &&
            (is_users_own(*waiver) ||
             (item != KEY_HIDE && !is_users_own(plan->enforced[item].setting))))
            return true;
    return plan->backend == BACKEND_NONE && isolates(item);
}

void plan_enforcement(struct plan *plan)
{
    if (has_mount_namespace(plan))
        note_gaps_with_namespaces(plan);
    else if (plan->backend != BACKEND_NONE)
        note_gaps_without_namespaces(plan);
    note_gap_of_home(plan);
    bool caches = false;
    vec_each (rule, &plan->view.asked)
        caches |= rule->setting && rule->setting->key == KEY_CACHE;
    if (!caches)
        plan->enforced[KEY_CACHE].mechanism =
            "none: an add-on keeps caches only with a scratch home";

    for (enum key_id item = 0; item < ITEM_COUNT; item++) {
        struct enforcement *enforced = &plan->enforced[item];
        if (plan->backend == BACKEND_NONE && isolates(item))
            add_gap_if_set(plan, item, "it isolates nothing");
        if (enforced->gap || !is_asked(plan, item))
            enforced->mechanism = NULL;
        else if (!enforced->mechanism)
            enforced->mechanism = usual_mechanism(plan, item);
        enforced->waived = enforced->gap && is_waived(plan, item);
    }
}

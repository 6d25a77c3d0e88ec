/* Plans the Landlock rules. Beside mounts, they close what a read-only mount leaves open: FIFOs,
 * sockets, and files reached through /proc/self/fd. On the Landlock back end they are the whole
 * sandbox. */
#include "plan/plan.h"

#include "base/io.h"

#include <errno.h>
#include <fcntl.h>

static void grant(struct plan *plan, const char *path, unsigned rights)
{
    vec_push(plan->arena, &plan->spec.landlock_rules, (struct landlock_rule){path, rights});
}

static bool is_allowed_socket(const struct rule *rule)
{
    return rule->setting && rule->setting->key == KEY_ALLOW_SOCKET && rule->kind == MOUNT_READ;
}

static void grant_beside_mounts(struct plan *plan)
{
    vec_each (mount, &plan->mounts) {
        if (mount->kind == MOUNT_WRITE || mount->kind == MOUNT_OVERLAY ||
            mount->kind == MOUNT_TMPFS || mount->kind == MOUNT_PROC ||
            mount->kind == MOUNT_MQUEUE ||
            (mount->kind == MOUNT_DEVICE && !path_within(mount->path, "/dev")) ||
            (mount->kind == MOUNT_SKELETON && text_equal(mount->path, "/dev")))
            grant(plan, mount->path, RIGHT_WRITE);
        if (is_allowed_socket(mount))
            grant(plan, mount->path, RIGHT_CONNECT);
    }
}

/* What a rule lets the command do to the host's own path. */
static unsigned rights_of(const struct rule *rule)
{
    if (rule_access(rule) == ACCESS_NONE || !text_equal(rule->source, rule->path))
        return 0;
    return RIGHT_READ | RIGHT_LIST | (rule_access(rule) == ACCESS_WRITE ? RIGHT_WRITE : 0U) |
           (is_allowed_socket(rule) ? RIGHT_CONNECT : 0U);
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

/* Landlock only grants. To leave something out, it grants each neighbour on the way there. */
static void carve(struct plan *plan, const char *path)
{
    const rules *all = &plan->view.settled;
    unsigned rights = common_rights(all, path);
    if (rights)
        grant(plan, path, rights);
    if (rights & RIGHT_READ)
        return;
    AUTO_CLOSEDIR DIR *directory = io_open_directory(AT_FDCWD, path);
    for (const struct dirent *entry; directory && (entry = io_next_entry(directory));) {
        const char *child = path_join(plan->arena, path, entry->d_name);
        const struct rule *own = rules_at(all, child);
        if (entry->d_type != DT_LNK && (!own || own->inert))
            carve(plan, child);
    }
    if (errno != 0)
        path_note_failure(plan->arena, path);
}

static void grant_alone(struct plan *plan)
{
    const char *writable = NULL; /* the outermost writable tree around the current rule */
    vec_each (rule, &plan->view.settled) {
        unsigned rights = rights_of(rule);
        if (writable && !path_within(rule->path, writable))
            writable = NULL;
        if (rule->inert || (writable && (rights & RIGHT_WRITE)))
            continue;
        if (writable && rule->kind >= MOUNT_READ && !is_allowed_socket(rule))
            plan_add_gap(
                plan,
                rule->setting              ? rule->setting->key
                : rule->kind == MOUNT_HIDE ? KEY_HIDE
                                           : KEY_PROTECT,
                rule->setting,
                text_format(plan->arena,
                            "Landlock cannot take a right away from %s, beneath the writable %s",
                            rule->path, writable));
        else if (rights & (RIGHT_WRITE | RIGHT_CONNECT))
            grant(plan, rule->path, rights);
        else if (rights)
            carve(plan, rule->path);
        if (!writable && rights & RIGHT_WRITE)
            writable = rule->path;
    }
    grant(plan, plan->spec.private_tmp, RIGHT_READ | RIGHT_LIST | RIGHT_WRITE);
}

void plan_landlock(struct plan *plan)
{
    struct spec_options *options = &plan->spec.options;
    int abi = plan->machine->landlock_abi;
    unsigned executing = policy_get(plan->policy, KEY_ALLOW_COMMAND) ? RIGHT_EXECUTE : 0;
    if (plan->backend == BACKEND_LANDLOCK) {
        options->landlock_abi = abi;
        options->handled_rights = RIGHT_READ | RIGHT_LIST | RIGHT_WRITE | RIGHT_CONNECT | executing;
        grant_alone(plan);
    } else if (has_mount_namespace(plan)) {
        /* Under file rights a process cannot mount, and with ABI 1 cannot move a file. */
        options->landlock_abi = abi;
        if (abi >= 2 && !plan->nested) {
            options->handled_rights = RIGHT_WRITE | RIGHT_CONNECT | executing;
            grant_beside_mounts(plan);
        }
    }
}

/* The rules that every sandbox starts from; see file_view.h. Runs in the supervisor. */
#include "plan/file_view.h"

#include "base/io.h"

#include <fcntl.h>
#include <unistd.h>

static void show_each(struct view *view, enum mount_kind kind, const char *paths)
{
    strings list = text_split(view->arena, paths, " ");
    vec_each (path, &list)
        view_show(view, kind, *path, LAYER_BUILT_IN, NULL);
}

static void show_system_files(struct view *view)
{
    show_each(view, MOUNT_READ,
              "/usr /bin /sbin /lib /lib32 /lib64 /etc/alternatives "
              "/etc/ld.so.cache /etc/localtime /nix/store");
    AUTO_CLOSEDIR DIR *etc = io_open_directory(AT_FDCWD, "/etc");
    for (const struct dirent *entry; etc && (entry = io_next_entry(etc));)
        if (text_starts(entry->d_name, "java"))
            view_show(view, MOUNT_READ, path_join(view->arena, "/etc", entry->d_name),
                      LAYER_BUILT_IN, NULL);
}

const struct view *builtin_rules_system_view(struct arena *arena)
{
    struct view *system_view = arena_alloc(arena, 1, sizeof *system_view);
    system_view->arena = arena;
    show_system_files(system_view);
    return system_view;
}

static void gather_system(struct view *view)
{
    if (view->system_view) {
        vec_each (rule, &view->system_view->asked)
            vec_push(view->arena, &view->asked, *rule);
        vec_each (followed_link, &view->system_view->followed_links)
            vec_push(view->arena, &view->followed_links, *followed_link);
    } else {
        show_system_files(view);
    }
    if (policy_number(view->policy, KEY_NETWORK) >= NETWORK_PROXY)
        show_each(view, MOUNT_READ,
                  "/etc/ssl/certs /etc/ssl/cert.pem /etc/ca-certificates "
                  "/etc/pki/tls/certs /etc/pki/ca-trust /etc/services");
}

/* For explain and check, an image that is not unpacked yet is planned as an empty root. */
static bool gather_image(struct view *view, const struct setting *root, struct error *error)
{
    const struct dependency *image = dependency_of(view->policy, DEPENDENCY_IMAGE);
    struct rule *rule = view_place(view, image ? MOUNT_READ : MOUNT_SKELETON, "/");
    struct stat status;
    rule->setting = root;
    view->image = image ? image->tree : "/dev/null";
    if (!image)
        return true;
    if (lstat(image->tree, &status) < 0)
        return fail_errno(error, "cannot use %s", image->tree);
    view_note_source(rule, image->tree, &status);
    rule->layer = LAYER_LAST; /* override the rule that hides sbx's cache */
    rule->named = true;
    return true;
}

static bool gather_root(struct view *view, struct error *error)
{
    const struct setting *root = policy_get(view->policy, KEY_ROOT);
    if (root->number > ROOT_PATH)
        return gather_image(view, root, error);
    if (root->number != ROOT_PATH) {
        if (root->number == ROOT_HOST)
            view_show(view, MOUNT_READ, "/", LAYER_BUILT_IN, NULL);
        else
            view_place(view, MOUNT_SKELETON, "/");
        if (root->number == ROOT_SYSTEM)
            gather_system(view);
        return true;
    }

    struct resolved found =
        path_follow(view->arena, &view->last_dir, view_path_of(view, root->text));
    struct error cause = {0};
    if (!writable_dirs_check_links(&view->writable_dirs, &found, NULL, &cause))
        return fail_setting(error, root, "%s", cause.text);
    if (found.missing || !S_ISDIR(found.status.st_mode))
        return fail_setting(error, root, "%s is not a directory", root->written);
    struct rule *rule = view_place(view, MOUNT_READ, "/");
    view_note_source(rule, found.path, &found.status);
    rule->setting = root;
    rule->named = !text_equal(found.path, "/");
    view->image = rule->named ? found.path : NULL;
    return true;
}

static void gather_devices(struct view *view)
{
    static const struct link links[] = {
        {"/dev/fd", "/proc/self/fd"},       {"/dev/stdin", "/proc/self/fd/0"},
        {"/dev/stdout", "/proc/self/fd/1"}, {"/dev/stderr", "/proc/self/fd/2"},
        {"/dev/ptmx", "pts/ptmx"},
    };
    view_place(view, MOUNT_SKELETON, "/dev");
    view_place(view, MOUNT_DEVPTS, "/dev/pts");
    show_each(view, MOUNT_DEVICE,
              "/dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty");
    for (size_t i = 0; i < COUNT(links); i++)
        vec_push(view->arena, &view->followed_links, (struct followed_link){.link = links[i]});
    view_place(view, MOUNT_PROC, "/proc")->source = "/proc";
}

static void gather_temporary(struct view *view)
{
    static const char *const paths[] = {"/tmp", "/dev/shm", "/var/tmp", "/run"};
    int64_t root = policy_number(view->policy, KEY_ROOT);
    size_t count = root == ROOT_EMPTY ? 2 : root == ROOT_SYSTEM ? 3 : 4;
    for (size_t i = 0; i < count; i++)
        view_place(view, MOUNT_TMPFS, paths[i])->mode = S_IFDIR | S_ISVTX | 0777;
    /* udisks mounts removable drives there, so a copy to one must not appear to succeed. */
    if (count == COUNT(paths) && !view->image && access("/run/media", F_OK) == 0)
        view_place(view, MOUNT_SKELETON, "/run/media");
}

static void gather_home(struct view *view, enum home_kind home)
{
    const struct policy *policy = view->policy;
    if (!policy->layers->home)
        return;
    struct resolved found = path_follow(view->arena, &view->last_dir, policy->layers->home);
    if (found.missing || !S_ISDIR(found.status.st_mode))
        return;
    /* HOME=/ or HOME=/tmp means that there is no home directory. */
    vec_each (rule, &view->asked)
        if (text_equal(rule->path, found.path))
            return;

    /* If the root has no home, create an empty one only if the command inherits HOME. */
    bool told = policy_number(policy, KEY_ENV_INHERIT) != INHERIT_NONE;
    int64_t root = policy_number(policy, KEY_ROOT);
    if (home == HOME_EMPTY && root != ROOT_HOST && (!told || root == ROOT_EMPTY))
        return;

    const char *path = policy->layers->home;
    struct rule *rule = home == HOME_EMPTY
                            ? view_place(view, MOUNT_TMPFS, path)
                            : view_show(view, home >= HOME_SCRATCH ? MOUNT_OVERLAY : MOUNT_READ,
                                        path, LAYER_BUILT_IN, NULL);
    if (!rule)
        return;
    rule->setting = policy_get(policy, KEY_HOME);
    rule->named = home != HOME_EMPTY;
    rule->is_home = true;
    view->home = found.path;
    view->scratch_home = home >= HOME_SCRATCH;
}

bool builtin_rules_gather(struct view *view, enum home_kind home, struct error *error)
{
    if (!gather_root(view, error))
        return false;
    gather_devices(view);
    gather_temporary(view);
    gather_home(view, home);
    /* /etc/resolv.conf is often a link into /run, which is private. */
    if (policy_number(view->policy, KEY_NETWORK) == NETWORK_HOST &&
        policy_number(view->policy, KEY_ROOT) != ROOT_EMPTY) {
        struct rule *rule = view_show(view, MOUNT_READ, "/etc/resolv.conf", LAYER_BUILT_IN, NULL);
        if (rule && view->image)
            rule->path = path_resolve(view->arena, view->image, "/etc/resolv.conf").path;
    }
    return true;
}

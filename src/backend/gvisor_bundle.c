/* The OCI bundle for runsc; see gvisor_bundle in gvisor.h. It holds nothing of the command's: the
 * arguments, variables and ids reach the guest init in the spec. */
#include "backend/gvisor.h"

#include "base/json.h"

/* gVisor gets the native sandbox's whole root, but covers these with file systems of its own. */
static bool is_covered(const struct mount *mount)
{
    bool holds_files = mount->kind == MOUNT_TEXT_FILE || mount->kind >= MOUNT_TMPFS;
    if (text_equal(mount->path, "/tmp"))
        return true;
    if (path_within(mount->path, "/sys"))
        return holds_files && mount->kind != MOUNT_HIDE && mount->kind != MOUNT_PROTECT;
    return holds_files && text_starts(mount->path, "/dev/") &&
           !path_within(mount->path, GVISOR_HOST_DIR) &&
           !path_within(mount->path, GVISOR_GUEST_DIR) &&
           !path_within(mount->path, SPEC_INPUTS_DIR);
}

static void add_bind(json_t *mounts, const char *path)
{
    json_array_append_new(mounts,
                          json_pack("{so so ss s[s]}", "destination", json_text(path), "source",
                                    json_text(path), "type", "bind", "options", "rbind"));
}

const char *gvisor_bundle(struct arena *arena, const struct namespaces *ns, const strings *argv)
{
    json_t *mounts = json_array();
    const char *last = GVISOR_GUEST_DIR;
    add_bind(mounts, last);
    vec_each (mount, &ns->mounts)
        if (is_covered(mount) && !path_within(mount->path, last))
            add_bind(mounts, last = mount->path);
    json_auto_t *config =
        json_pack("{ss so s{ss} so s{so ss s{si si}} s{}}", "ociVersion", "1.0.2", "hostname",
                  json_text(ns->hostname), "root", "path", "/", "mounts", mounts, "process", "args",
                  json_texts(argv), "cwd", "/", "user", "uid", 0, "gid", 0, "linux");
    return json_line(arena, config);
}

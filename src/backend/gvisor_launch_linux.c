/* Turns a spec into three: for the native sandbox, for runsc and for the command; see gvisor.h.
 * Runs in the supervisor. */
#include "backend/gvisor.h"

#include "base/caps_and_id_maps.h"
#include "base/io.h"
#include "base/os_compat.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <linux/magic.h>
#include <sys/auxv.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    RUNSC_STATE_BYTES = 8192
};

struct builder {
    struct arena *arena;
    struct spec *sandbox;
    strings guest_argv;
    struct error *error;
};

/* Each of these mounts is in /dev, which is made read-only last, so their order does not matter. */
static void add_mount(struct builder *b, struct mount mount)
{
    mount.point = POINT_MADE;
    mount.uid = b->sandbox->options.uid;
    mount.gid = b->sandbox->options.gid;
    vec_push(b->arena, &b->sandbox->namespaces.mounts, mount);
}

static void show_program(struct builder *b, const char *source, const char *path)
{
    struct resolved found = path_resolve(b->arena, "/", source);
    errno = found.missing;
    if (found.missing)
        error_add(b->error, true, "cannot show %s to gVisor", source);
    const mode_t public = S_IROTH | S_IXOTH;
    vec_push(b->arena, &b->sandbox->namespaces.mounts,
             (struct mount){.kind = MOUNT_READ,
                            .path = path,
                            .source = found.path,
                            .mode = found.status.st_mode,
                            .uid = found.status.st_uid,
                            .gid = found.status.st_gid,
                            .point = POINT_MADE,
                            .id_mapped = b->sandbox->options.change_ids &&
                                         (found.status.st_mode & public) != public});
}

/* The sandbox's root may have no libraries, or none that the guest init can trust. */
static int show_library(struct dl_phdr_info *object, size_t size, void *data)
{
    struct builder *b = data;
    (void)size;
    if (object->dlpi_name[0] != '/')
        return 0; /* the executable, or the vDSO */
    const char *path = path_join(b->arena, GVISOR_GUEST_DIR, path_name(object->dlpi_name));
    show_program(b, object->dlpi_name, path);
    if (object->dlpi_addr == getauxval(AT_BASE))
        strings_add(b->arena, &b->guest_argv, path, "--inhibit-cache", "--library-path",
                    GVISOR_GUEST_DIR);
    return 0;
}

static bool add_mounts(const struct plan *plan, struct spec *sandbox, struct error *error)
{
    struct builder b = {.arena = plan->arena, .sandbox = sandbox, .error = error};
    struct namespaces *ns = &sandbox->namespaces;
    size_t errors_before = error->count;
    char own[PATH_MAX];
    if (!system_own_path(own))
        return fail_errno(error, "cannot find sbx's own executable");
    ns->mounts.items = NULL;
    ns->mounts.count = ns->mounts.capacity = 0;
    vec_each (mount, &plan->spec.namespaces.mounts)
        vec_push(b.arena, &ns->mounts, *mount);

    dl_iterate_phdr(show_library, &b);
    show_program(&b, own, GVISOR_GUEST_DIR "/sbx");
    strings_add(b.arena, &b.guest_argv, GVISOR_GUEST_DIR "/sbx", BACKEND_GUEST_VERB);
    show_program(&b, plan->helper, GVISOR_HOST_DIR "/runsc");
    add_mount(&b, (struct mount){.kind = MOUNT_TMPFS,
                                 .path = GVISOR_HOST_DIR "/state",
                                 .mode = S_IFDIR | S_IRWXU});
    add_mount(&b, (struct mount){.kind = MOUNT_TEXT_FILE,
                                 .path = GVISOR_HOST_DIR "/config.json",
                                 .text = gvisor_bundle(b.arena, ns, &b.guest_argv),
                                 .mode = S_IFREG | 0444});
    return error->count == errors_before;
}

static strings runsc_arguments(const struct plan *plan)
{
    bool host_stack = plan->network == NETWORK_HOST || network_needs_gateway(&plan->gateway);
    strings argv = {0};
    /* Later versions keep the root's changes to themselves unless the overlay is turned off, and
     * without shared access gVisor would not see changes that are made on the host. */
    strings_add(plan->arena, &argv, GVISOR_HOST_DIR "/runsc", "--root=" GVISOR_HOST_DIR "/state",
                "--rootless", "--ignore-cgroups", "--overlay2=none", "--file-access=shared",
                "--host-uds=none", host_stack ? "--network=host" : "--network=none", "run",
                "--bundle=" GVISOR_HOST_DIR,
                text_format(plan->arena, "sbx-%s", system_unique_name(plan->arena)));
    return argv;
}

/* runsc holds no capability over the sandbox's mounts. It makes a user namespace of its own, in
 * which they are locked, and that needs CAP_SETFCAP only to map uid 0. */
static bool describe_runsc(const struct plan *plan, const struct spec *spec, struct spec *runsc,
                           struct error *error)
{
    const struct spec_options *given = &spec->options;
    *runsc = (struct spec){.options = {.limits = given->limits,
                                       .rlimits = {{RLIMIT_CORE, 0}},
                                       .rlimit_count = 1,
                                       .change_ids = given->change_ids,
                                       .uid = given->uid,
                                       .gid = given->gid,
                                       .capabilities = given->uid ? 0 : UINT64_C(1) << CAP_SETFCAP,
                                       .landlock_abi = given->landlock_abi,
                                       .compat = {.exact_program = true}},
                           .argv = runsc_arguments(plan),
                           .workdir = "/",
                           .private_tmp = ""};
    unsigned guards = (plan->guards & (GUARD_SETUID | GUARD_AFFINITY)) |
                      (plan->guards & GUARD_SETUID ? GUARD_XATTR : 0U);
    if (!filter_build_guards(plan->arena, guards, &runsc->filters[0], error) ||
        !filter_build(plan->arena, &(struct filter_request){FILTER_DEFAULT, .nested = true},
                      &runsc->filters[1], error))
        return false;
    filter_add_prefix(plan->arena, &(struct filter_prefix){.guard_init = true}, &runsc->filters[1]);
    return true;
}

/* Takes out what the host has applied already, or gVisor lacks. */
static struct spec describe_command(const struct spec *spec)
{
    struct spec command = *spec;
    command.options.change_ids = command.options.verbose = command.options.limits.pinned = false;
    command.options.capabilities = 0;
    command.options.landlock_abi = 0;
    command.options.limits.memory_bytes = UNLIMITED;
    return command;
}

/* gVisor sets O_NONBLOCK on the host's descriptors, which the caller would share. Opening a pipe
 * again gives it flags of its own. Returns `fd` if it is no pipe, or another user's. */
static int reopen_pipe(struct arena *arena, int fd)
{
    struct statfs where;
    int flags = fcntl(fd, F_GETFL);
    if (flags < 0 || fstatfs(fd, &where) < 0 || where.f_type != PIPEFS_MAGIC)
        return fd;
    int copy = open(text_format(arena, "/proc/self/fd/%d", fd),
                    (flags & (O_ACCMODE | O_NONBLOCK)) | O_CLOEXEC);
    return copy < 0 ? fd : copy;
}

/* Refuses what gVisor cannot do and the planner does not know of. */
static bool check_supported(const struct spec *spec, const struct launch *launch,
                            struct error *error)
{
    if (launch->serve)
        return fail(error, "the gvisor back end cannot hold a session; only native can");
    if (spec->options.observe)
        return fail(error, "the gvisor back end cannot explain denials: the host does not see the "
                           "command's system calls; leave out --explain-denials and "
                           "--annotate");
    vec_each (mapping, &spec->fds) {
        struct stat status;
        if (spec->options.limits.file_bytes != UNLIMITED && mapping->number > STDERR_FILENO &&
            fstat(mapping->fd, &status) == 0 && S_ISREG(status.st_mode) &&
            (fcntl(mapping->fd, F_GETFL) & O_ACCMODE) != O_RDONLY)
            return fail(error,
                        "the gvisor back end cannot enforce file_size on descriptor %d; keep a "
                        "pipe instead",
                        mapping->number);
    }
    return true;
}

bool gvisor_launch(const struct plan *plan, const struct spec *spec, struct launch *launch,
                   struct error *error)
{
    if (!check_supported(spec, launch, error))
        return false;
    struct gvisor_specs specs = {.command = describe_command(spec)};
    struct spec sandbox = *spec;
    sandbox.options.placed_bytes += RUNSC_STATE_BYTES;
    sandbox.options.limits.processes = UNLIMITED;
    sandbox.namespaces.allows_template = sandbox.namespaces.forbid_userns = false;
    if (!add_mounts(plan, &sandbox, error) || !describe_runsc(plan, spec, &specs.runsc, error))
        return false;

    sandbox.fds.items = NULL;
    sandbox.fds.count = sandbox.fds.capacity = 0;
    vec_each (given, &spec->fds) {
        struct fd_mapping mapping = *given;
        mapping.fd = reopen_pipe(plan->arena, mapping.fd);
        vec_push(plan->arena, &sandbox.fds, mapping);
    }
    struct launch own = *launch;
    own.serve = gvisor_host_init;
    own.context = &specs;
    bool started = launch_in_namespaces(&sandbox, &own, error);
    launch->pid = own.pid;
    launch->fallback_reason = own.fallback_reason;
    for (size_t i = 0; i < spec->fds.count; i++)
        if (sandbox.fds.items[i].fd != spec->fds.items[i].fd)
            io_close(&sandbox.fds.items[i].fd);
    return started;
}

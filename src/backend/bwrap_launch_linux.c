/* Launches bubblewrap; see backend_list.h. */
#include "backend/backend_list.h"

#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

typedef VEC(int) descriptors;

/* The files that this process was linked from. */
struct linkage {
    struct arena *arena;
    descriptors *fds;
    const char *loader;  /* NULL in a static executable */
    strings directories; /* of the libraries */
};

static int memory_file(const struct bwrap_input *input)
{
    AUTO_CLOSE int fd = memfd_create("sbx", MFD_CLOEXEC);
    return fd >= 0 && io_write_all(fd, input->bytes, input->length) && lseek(fd, 0, SEEK_SET) == 0
               ? io_take(&fd)
               : -1;
}

/* Returns a /proc/self/fd path for a host file, which works whatever the sandbox shows. Init closes
 * the descriptor before it starts the command. */
static const char *proc_fd_path(struct arena *arena, descriptors *fds, const char *path)
{
    vec_push(arena, fds, open(path, O_PATH | O_CLOEXEC));
    return text_format(arena, "/proc/self/fd/%d", fds->items[fds->count - 1]);
}

static int add_library(struct dl_phdr_info *object, size_t size, void *data)
{
    struct linkage *linkage = data;
    (void)size;
    if (object->dlpi_name[0] != '/')
        return 0; /* the executable, or the vDSO */
    struct arena *arena = linkage->arena;
    if (object->dlpi_addr == getauxval(AT_BASE))
        linkage->loader = proc_fd_path(arena, linkage->fds, object->dlpi_name);
    else
        vec_push(arena, &linkage->directories,
                 proc_fd_path(arena, linkage->fds, path_parent(arena, object->dlpi_name)));
    return 0;
}

static void add_init(const struct plan *plan, const struct launch *launch, strings *argv,
                     descriptors *fds)
{
    struct arena *arena = plan->arena;
    /* Init needs one capability to measure the tree, and one to bound the command's. */
    strings_add(arena, argv, "--cap-add", "CAP_SYS_PTRACE", "--cap-add", "CAP_SETPCAP",
                "--as-pid-1", "--chdir", "/", "--");

    /* A root that is not the host's has no libraries, or none that init can trust. */
    struct linkage linkage = {.arena = arena, .fds = fds};
    if (plan->mounts.items[0].kind == MOUNT_SKELETON || plan->view.image)
        dl_iterate_phdr(add_library, &linkage);
    if (linkage.loader)
        strings_add(arena, argv, linkage.loader, "--library-path",
                    text_join(arena, &linkage.directories, ":"));
    strings_add(arena, argv, proc_fd_path(arena, fds, "/proc/self/exe"), LAUNCH_INIT_VERB,
                text_format(arena, "%d,%d,%d", launch->fds.channel, launch->fds.cgroup,
                            launch->fds.socket_broker));
}

/* The mode is set again, because the caller's umask may deny even the owner. */
static bool make_directory(const char *path, mode_t mode)
{
    return mkdir(path, S_IRWXU) == 0 && chmod(path, mode) == 0;
}

/* sbx cannot reach the layer of a --tmp-overlay, so it gives bubblewrap directories of its own.
 * They are in memory, because overlayfs syncs its upper file system when it is unmounted. */
static bool make_home_layers(const struct plan *plan)
{
    const char *parent = path_parent(plan->arena, plan->home_layers);
    struct stat status;
    if ((!make_directory(parent, S_IRWXU) && errno != EEXIST) || lstat(parent, &status) < 0)
        return false;
    errno = EPERM; /* another user may have taken the name */
    bool made = S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
                make_directory(plan->home_layers, S_IRWXU);
    vec_each (mount, &plan->mounts)
        if (made && rule_is_scratch_home(mount))
            made = make_directory(bwrap_layer(plan, mount, ""), mount->mode & 07777) &&
                   make_directory(bwrap_layer(plan, mount, ".work"), S_IRWXU);
    return made;
}

bool bwrap_launch(const struct plan *plan, const struct spec *spec, struct launch *launch,
                  struct error *error)
{
    struct arena *arena = plan->arena;
    if (plan->home_layers && !make_home_layers(plan)) {
        launch->fallback_reason = FALLBACK_OVERLAY;
        return fail_errno(error, "cannot make a layer for the home directory in /dev/shm");
    }
    struct plan sized = *plan; /* placed_bytes is known only after planning */
    sized.spec.options.placed_bytes = spec->options.placed_bytes;
    struct bwrap_line line = bwrap_describe(&sized, true);
    descriptors fds = {0};
    vec_each (input, &line.inputs) {
        vec_push(arena, &fds, memory_file(input));
        line.arguments.items[input->argument] = text_format(arena, "%d", fds.items[fds.count - 1]);
    }
    add_init(plan, launch, &line.arguments, &fds);

    bool ready = true;
    vec_each (fd, &fds)
        ready &= *fd >= 0;
    bool started =
        ready ? helper_launch(arena, spec, &line.arguments, fds.items, fds.count, launch, error)
              : fail_errno(error, "cannot prepare bubblewrap's files");
    vec_each (fd, &fds)
        io_close(fd);
    return started;
}

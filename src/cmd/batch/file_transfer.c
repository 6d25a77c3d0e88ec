/* Copies files into a job's working directory before its command starts, and kept files from there
 * into the store afterwards; see job_files.h.
 *
 * The store starts with the position of its next byte. Positions only grow, and wrap around in the
 * file, so that new files replace the oldest. A lock on the file guards each use. */
#include "cmd/batch/job_files.h"

#include "base/io.h"
#include "base/os_compat.h"
#include "base/path_directories.h"
#include "run/supervisor.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MAX_KEPT_BYTES = 64 << 20, /* by one job */
    STORE_BYTES = 1 << 30
};

int job_files_open_temporary(struct arena *arena)
{
    const char *directory = getenv("TMPDIR");
    char *path =
        text_format(arena, "%s/sbx-batch.XXXXXX", directory && *directory ? directory : "/var/tmp");
    AUTO_CLOSE int fd = mkostemp(path, O_CLOEXEC);
    return fd >= 0 && unlink(path) == 0 ? io_take(&fd) : -1;
}

static off_t store_offset(int64_t position)
{
    return (off_t)sizeof position + position % STORE_BYTES;
}

/* lockf(3) starts at the file offset, which stays 0. A new store is empty, and `*end` stays 0. */
static bool lock_store(int file_store, int64_t *end)
{
    *end = 0;
    return lockf(file_store, F_LOCK, 0) == 0 && pread(file_store, end, sizeof *end, 0) >= 0;
}

static bool copy_bytes(int from, off_t from_offset, int to, off_t to_offset, int64_t size)
{
    char bytes[32 << 10];
    for (int64_t done = 0; done < size;) {
        errno = EIO; /* if the file ends early */
        ssize_t got =
            pread(from, bytes, (size_t)smaller(size - done, sizeof bytes), from_offset + done);
        ssize_t written = got <= 0 ? -1 : pwrite(to, bytes, (size_t)got, to_offset + done);
        if (written <= 0)
            return false;
        done += written;
    }
    return true;
}

/* A host directory may be mounted beneath the private one, and must not be written to. */
static int make_parent(struct arena *arena, int workdir, dev_t device, const char *name)
{
    strings steps = text_split(arena, name, "/");
    AUTO_CLOSE int parent = fcntl(workdir, F_DUPFD_CLOEXEC, 0);
    for (size_t i = 0; parent >= 0 && i + 1 < steps.count; i++) {
        AUTO_CLOSE int above = io_take(&parent);
        struct stat status;
        if ((mkdirat(above, steps.items[i], 0755) < 0 && errno != EEXIST) ||
            (parent = path_open(above, steps.items[i], O_RDONLY | O_DIRECTORY, 0)) < 0 ||
            fstat(parent, &status) < 0)
            return -1;
        if (status.st_dev != device) {
            errno = EXDEV;
            return -1;
        }
    }
    return io_take(&parent);
}

static bool write_each(struct arena *arena, const struct job_files *files, dev_t device,
                       int64_t end, struct error *error)
{
    vec_each (file, &files->placed) {
        if (file->is_kept && file->size > 0 && end - file->position > STORE_BYTES)
            return fail(error, "files: %s is gone, since a batch keeps only the latest 1 GiB",
                        file->name);
        AUTO_CLOSE int parent = make_parent(arena, files->workdir, device, file->name);
        AUTO_CLOSE int fd = parent < 0 ? -1
                                       : openat(parent, path_name(file->name),
                                                O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                                                file->executable ? 0755 : 0644);
        if (fd < 0 || !copy_bytes(file->is_kept ? files->file_store : files->contents,
                                  file->is_kept ? store_offset(file->position) : file->position, fd,
                                  0, file->size))
            return fail_errno(error, "files: cannot write %s", file->name);
    }
    return true;
}

static bool write_files(struct arena *arena, const struct job_files *files, dev_t device,
                        struct error *error)
{
    AUTO_UMASK mode_t callers = umask(0);
    int64_t end = 0;
    if (files->file_store >= 0 && !lock_store(files->file_store, &end))
        return fail_errno(error, "files: cannot lock the kept files");
    bool written = write_each(arena, files, device, end, error);
    return (files->file_store < 0 || lockf(files->file_store, F_ULOCK, 0) == 0 ||
            fail_errno(error, "files: cannot unlock the kept files")) &&
           written;
}

/* Uses a child, because a change of uid in the worker would clear its PR_SET_PDEATHSIG. */
static bool write_as_owner(struct arena *arena, const struct job_files *files,
                           const struct stat *directory, struct error *error)
{
    int ends[2];
    struct error cause = {0};
    if (!io_channel(ends))
        return fail_errno(error, "files: cannot make a channel");
    AUTO_CLOSE int near = ends[0];
    AUTO_CLOSE int far = ends[1];
    pid_t pid = fork();
    if (pid < 0)
        return fail_errno(error, "files: cannot start a process");
    if (pid == 0) {
        if ((setegid(directory->st_gid) == 0 && seteuid(directory->st_uid) == 0) ||
            fail_errno(&cause, "files: cannot write to the working directory"))
            write_files(arena, files, directory->st_dev, &cause);
        _exit(!io_send(far, &cause, sizeof cause, NULL, 0));
    }
    io_close(&far);
    bool answered = io_receive(near, &cause, sizeof cause, NULL, 0);
    waitpid(pid, NULL, 0);
    if (!answered)
        return fail(error, "files: the process that wrote them was killed");
    return cause.count == 0 || fail_with(error, NULL, &cause);
}

/* Under a root caller, the directory belongs to the command's uid. */
static bool place_files(struct arena *arena, const struct job_files *files, struct error *error)
{
    struct stat status;
    if (fstat(files->workdir, &status) < 0)
        return fail_errno(error, "files: cannot write to the working directory");
    return status.st_uid == geteuid() ? write_files(arena, files, status.st_dev, error)
                                      : write_as_owner(arena, files, &status, error);
}

/* Returns why the file was not kept, or NULL. */
static const char *keep_file(struct job_files *files, const char *name, int64_t *end, int64_t *room)
{
    struct stat status;
    AUTO_CLOSE int fd = path_open_regular(files->workdir, name);
    if (fd < 0 && errno == ENOENT && strpbrk(name, "*?["))
        return "keep takes no patterns; name each file, or pack them into one with tar";
    if (fd < 0 || fstat(fd, &status) < 0)
        return errno == ELOOP || errno == EINVAL || errno == ENOTDIR
                   ? "it is not a regular file, or a symbolic link leads to it"
                   : strerror(errno);
    if (status.st_size > *room)
        return "a job can keep at most 64 MiB";
    int64_t position = *end;
    if (position % STORE_BYTES + status.st_size > STORE_BYTES)
        position += STORE_BYTES - position % STORE_BYTES;
    *end = position + status.st_size;
    *room -= status.st_size;
    if (pwrite(files->file_store, end, sizeof *end, 0) != sizeof *end ||
        !copy_bytes(fd, 0, files->file_store, store_offset(position), status.st_size))
        return strerror(errno);
    json_object_set_new(files->kept, name,
                        json_pack("[I,I,b]", (json_int_t)position, (json_int_t)status.st_size,
                                  (status.st_mode & S_IXUSR) != 0));
    return NULL;
}

/* A tmpfs gives each file whole pages. */
static int64_t placed_bytes(const struct job_files *files)
{
    int64_t page = getpagesize();
    int64_t bytes = 0;
    vec_each (file, &files->placed)
        bytes += (file->size + page - 1) / page * page;
    return bytes;
}

static bool prepare(void *state, struct supervisor *s)
{
    const struct job_files *files = state;
    const struct plan *plan = s->plan;
    s->spec->options.shares_workdir = true;
    if (files->command) {
        strings argv = {0}; /* a copy, since the options may be planned again */
        vec_each (word, &s->spec->argv)
            vec_push(s->arena, &argv, argv.count == 0 ? files->command : *word);
        s->spec->argv = argv;
    }
    s->spec->options.placed_bytes = placed_bytes(files);
    if (!files->has_own_directory)
        return true;
    if (!plan->backend->mounts)
        s->spec->workdir = s->spec->private_tmp;
    bool is_private =
        plan->backend->mounts
            ? rules_covering(&plan->mounts, path_resolve(s->arena, "/", s->spec->workdir).path)
                      ->kind == MOUNT_TMPFS
            : *s->spec->workdir != '\0';
    return is_private ||
           fail(&s->outcome->error, "files: the %s back end cannot make %s a private directory",
                plan->backend->name, plan->spec.workdir);
}

static void on_message(void *state, struct supervisor *s, const struct message *message, int *fd)
{
    struct job_files *files = state;
    if (message->kind != MESSAGE_WORKDIR)
        return;
    io_close(&files->workdir);
    files->workdir = io_take(fd);
    bool placed = files->placed.count == 0 || place_files(s->arena, files, &s->outcome->error);
    /* If init has gone, the end of the channel says so next. */
    message_send(s->launch.supervisor_end, MESSAGE_WORKDIR, placed, NULL, -1);
}

static void finish(void *state, struct supervisor *s)
{
    struct job_files *files = state;
    const struct exit_info *exit_info = &s->outcome->exit_info;
    int64_t room = MAX_KEPT_BYTES;
    int64_t end = 0;
    if (files->keep.count == 0 || !s->reported || exit_info->status != 0)
        return;
    if (!lock_store(files->file_store, &end)) {
        error_add(&s->outcome->error, true, "keep: cannot lock the kept files");
        return;
    }
    vec_each (name, &files->keep) {
        const char *cause = keep_file(files, *name, &end, &room);
        if (cause)
            vec_push(s->arena, &s->outcome->warnings,
                     text_format(s->arena, "keep: %s was not kept: %s", *name, cause));
    }
    if (lockf(files->file_store, F_ULOCK, 0) < 0)
        error_add(&s->outcome->error, true, "keep: cannot unlock the kept files");
}

void job_files_attach(struct arena *arena, struct job_files *files, const char *workdir,
                      struct run_options *options)
{
    static const struct feature hooks = {
        .prepare = prepare, .message = on_message, .finish = finish};
    if (!files->has_own_directory && files->keep.count == 0)
        return;
    options->own_feature = &hooks;
    options->own_state = files;
    const char *given = options->argv.items[0];
    /* Given a relative command, the planner would mount the host's file of that name over ours. */
    const char *command = path_join(arena, workdir, given);
    vec_each (file, &files->placed)
        if (strchr(given, '/') && text_equal(command, path_join(arena, workdir, file->name))) {
            files->command = given;
            options->argv.items[0] = command;
        }
}

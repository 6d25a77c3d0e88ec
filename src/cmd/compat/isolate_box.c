/* Creates, locks, empties and removes isolate's boxes; see isolate.h. */
#include "cmd/compat/isolate.h"

#include "base/io.h"
#include "base/os_compat.h"
#include "base/path.h"
#include "base/path_directories.h"
#include "plan/sbx_state_dirs.h"
#include "run/open_host_file.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/file.h>
#include <unistd.h>

/* The number is the layout's version. */
#define BOXES "boxes-1"

enum {
    MAX_DEPTH = 256
};

static bool lock(struct box *box, bool create, bool wait, struct error *error)
{
    for (;;) {
        if (create && mkdir(box->path, 0755) < 0 && errno != EEXIST)
            return fail_errno(error, "cannot make %s", box->path);
        AUTO_CLOSE int fd = path_open(AT_FDCWD, box->path, O_RDONLY | O_DIRECTORY, 0);
        if (fd < 0 && errno != ENOENT)
            return fail_errno(error, "cannot open %s", box->path);
        if (fd >= 0 && flock(fd, LOCK_EX | (wait ? 0 : LOCK_NB)) < 0)
            return errno == EWOULDBLOCK
                       ? fail(error, "box %s is in use; choose another --box-id, or pass --wait",
                              path_name(box->path))
                       : fail_errno(error, "cannot lock %s", box->path);
        /* The box may have been removed and made again while flock waited. */
        if (fd < 0 ? !create : hostfile_is(fd, box->path)) {
            box->fd = io_take(&fd);
            return true;
        }
    }
}

bool box_open(struct arena *arena, const struct policy_layers *layers, int64_t id, bool create,
              bool wait, struct box *box, struct error *error)
{
    const char *state = state_directory(arena, layers, STATE_RECORDS);
    *box = (struct box){.arena = arena, .fd = -1};
    if (!state)
        return fail(error, "there is nowhere to keep boxes; set HOME or XDG_STATE_HOME");
    const char *boxes = path_join(arena, state, BOXES);
    if (create && !path_make_directories(boxes, S_IRWXU))
        return fail_errno(error, "point XDG_STATE_HOME elsewhere: cannot make %s", boxes);
    box->path = text_format(arena, "%s/%" PRId64, path_resolve(arena, "/", boxes).path, id);
    return lock(box, create, wait, error);
}

static bool empty(const struct box *box)
{
    AUTO_CLOSEDIR DIR *directory = io_open_directory(box->fd, ".");
    for (const struct dirent *entry; directory && (entry = io_next_entry(directory));)
        if (!path_remove_tree(box->fd, entry->d_name))
            return false;
    return directory && errno == 0;
}

bool box_reset(const struct box *box, struct error *error)
{
    return (empty(box) && mkdirat(box->fd, "tmp", 0755) == 0 &&
            mkdirat(box->fd, "box", 0755) == 0) ||
           fail_errno(error, "cannot empty %s", box->path);
}

bool box_remove(const struct box *box, struct error *error)
{
    return box->fd < 0 || (empty(box) && rmdir(box->path) == 0) ||
           fail_errno(error, "cannot remove %s", box->path);
}

bool box_holds(const struct box *box, const char *path)
{
    return path_within(path, path_join(box->arena, box->path, "box")) ||
           path_within(path, path_join(box->arena, box->path, "tmp"));
}

bool box_make_directory(const struct box *box, const char *path)
{
    struct stat status;
    const char *parent = path_parent(box->arena, path);
    if (lstat(path, &status) == 0 || !box_holds(box, parent))
        return true;
    AUTO_CLOSE int above =
        box_make_directory(box, parent) ? path_open(AT_FDCWD, parent, O_PATH | O_DIRECTORY, 0) : -1;
    return above >= 0 && mkdirat(above, path_name(path), 0755) == 0;
}

bool box_clear_name(const struct box *box, const char *path, struct error *error)
{
    const char *name = path_name(path);
    struct resolved parent = path_resolve(box->arena, "/", path_parent(box->arena, path));
    bool via_untrusted_link = false;
    vec_each (link, &parent.links)
        via_untrusted_link |= box_holds(box, link->path);
    /* In these cases the later open fails, or the name is outside the box. */
    if (via_untrusted_link || parent.missing || text_equal(name, "..") ||
        !box_holds(box, parent.path))
        return true;
    AUTO_CLOSE int above = path_open(AT_FDCWD, parent.path, O_PATH | O_DIRECTORY, 0);
    return (above >= 0 && path_remove_tree(above, name)) ||
           fail_errno(error, "cannot replace %s", path);
}

/* A directory is visited before what it holds. */
typedef bool visitor(int at, const char *name, const struct stat *status);

/* No run is under way and the box is locked, so no entry changes after fstatat. */
static bool walk(int at, const char *name, visitor *visit, int depth)
{
    struct stat status;
    if (fstatat(at, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT;
    if (!S_ISDIR(status.st_mode))
        return visit(at, name, &status);
    if (depth > MAX_DEPTH)
        return path_remove_tree(at, name);
    AUTO_CLOSEDIR DIR *directory = visit(at, name, &status) ? io_open_directory(at, name) : NULL;
    for (const struct dirent *entry; directory && (entry = io_next_entry(directory));)
        if (!walk(dirfd(directory), entry->d_name, visit, depth + 1))
            return false;
    return directory && errno == 0;
}

/* Skips a hard-linked file, which may be the judge's only copy of a test. */
static bool chown_entry(int at, const char *name, const struct stat *status)
{
    return (!S_ISDIR(status->st_mode) && status->st_nlink > 1) ||
           fchownat(at, name, UNUSED_ID, UNUSED_ID, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool restore(int at, const char *name, const struct stat *status)
{
    bool chowned = status->st_uid == UNUSED_ID && geteuid() == 0;
    mode_t mode = status->st_mode & 07777;
    mode_t wanted = S_ISDIR(status->st_mode)   ? mode | S_IRWXU
                    : S_ISREG(status->st_mode) ? (mode & 0777) | S_IRUSR
                                               : mode;
    return (!chowned || fchownat(at, name, 0, getegid(), AT_SYMLINK_NOFOLLOW) == 0) &&
           (mode == wanted || (!chowned && status->st_uid != geteuid()) ||
            fchmodat(at, name, wanted, AT_SYMLINK_NOFOLLOW) == 0);
}

static bool restore_or_remove(int at, const char *name, const struct stat *status)
{
    return S_ISDIR(status->st_mode) || S_ISREG(status->st_mode) ? restore(at, name, status)
                                                                : unlinkat(at, name, 0) == 0;
}

bool box_chown(const struct box *box, struct error *error)
{
    return (walk(box->fd, "box", chown_entry, 0) && walk(box->fd, "tmp", chown_entry, 0)) ||
           fail_errno(error, "run as an ordinary user: cannot give %s to an unused id", box->path);
}

bool box_restore(const struct box *box, bool keep_special, struct error *error)
{
    return (walk(box->fd, "box", keep_special ? restore : restore_or_remove, 0) &&
            walk(box->fd, "tmp", restore, 0)) ||
           fail_errno(error, "cannot tidy %s", box->path);
}

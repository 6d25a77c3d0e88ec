/* Paths, as bytes; see path.h. */
#include "base/path.h"

#include "base/io.h"
#include "base/os_compat.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>
#ifdef __linux__
#include <linux/openat2.h>
#include <sys/syscall.h>
#endif

enum {
    MAX_LINKS = 40 /* the kernel's own bound; see path_resolution(7) */
};

char *path_join(struct arena *arena, const char *base, const char *path)
{
    const char *parts[] = {path[0] == '/' ? "" : base, path};
    char *joined = arena_alloc(arena, strlen(parts[0]) + strlen(path) + 3, 1);
    char *end = joined;
    for (size_t i = 0; i < COUNT(parts); i++)
        for (const char *at = parts[i]; *at;) {
            if (*at == '/' || (*at == '.' && (at[1] == '/' || !at[1]))) {
                at++;
                continue;
            }
            *end++ = '/';
            while (*at && *at != '/')
                *end++ = *at++;
        }
    joined[0] = '/';
    return joined;
}

char *path_parent(struct arena *arena, const char *path)
{
    const char *slash = strrchr(path, '/');
    if (!slash)
        return text_copy(arena, ".");
    return text_slice(arena, path, slash == path ? 1 : (size_t)(slash - path));
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool path_within(const char *path, const char *tree)
{
    size_t length = strlen(tree);
    return strncmp(path, tree, length) == 0 &&
           (text_equal(tree, "/") || path[length] == '\0' || path[length] == '/');
}

const char *path_rest(const char *path, const char *tree)
{
    const char *rest = path + strlen(tree);
    return rest + (*rest == '/');
}

static int rank(char byte)
{
    return byte == '\0' ? -1 : byte == '/' ? 0 : (unsigned char)byte;
}

int path_compare(const char *a, const char *b)
{
    for (; *a && *a == *b; a++)
        b++;
    return rank(*a) - rank(*b);
}

/* Whether the errno means that the command could not reach the path either. ENOTCONN is a FUSE
 * mount whose server has gone, and macOS gives EPERM for a user's private folders. */
static bool is_conclusive(int cause)
{
#ifdef __APPLE__
    if (cause == EPERM)
        return true;
#endif
    return cause == ENOENT || cause == ENOTDIR || cause == EACCES || cause == ELOOP ||
           cause == ENAMETOOLONG || cause == ENOTCONN;
}

void path_note_failure(struct arena *arena, const char *path)
{
    int cause = errno;
    if (!arena->lookup_error && !is_conclusive(cause))
        arena->lookup_error = text_format(arena, "cannot look at %s: %s", path, strerror(cause));
    errno = cause;
}

bool path_all_known(struct arena *arena, struct error *error)
{
    const char *lookup_error = arena->lookup_error;
    arena->lookup_error = NULL;
    return !lookup_error || fail(error, "%s", lookup_error);
}

bool path_lstat(struct arena *arena, const char *path, struct stat *status)
{
    if (lstat(path, status) == 0)
        return true;
    path_note_failure(arena, path);
    return false;
}

/* Looks up one component. Returns a symbolic link's target, or NULL for anything else. */
static const char *lookup_component(struct arena *arena, const char *host_path,
                                    struct resolved *found)
{
    if (!path_lstat(arena, host_path, &found->status)) {
        found->missing = errno;
        return NULL;
    }
    if (!S_ISLNK(found->status.st_mode))
        return NULL;
    char target[PATH_MAX];
    ssize_t length = readlink(host_path, target, sizeof target);
    if (length < 0)
        path_note_failure(arena, host_path);
    if (length <= 0 || found->links.count == MAX_LINKS) {
        found->missing = length < 0 ? errno : ELOOP;
        return NULL;
    }
    return text_slice(arena, target, (size_t)length);
}

static struct resolved resolve(struct arena *arena, const char *root, const char *last_dir,
                               const char *path)
{
    struct resolved found = {0};
    struct buffer walked = {0};
    buffer_add(arena, &walked, root, text_equal(root, "/") ? 0 : strlen(root));
    size_t top = walked.length;
    bool examined = false;

    while (*(path += strspn(path, "/"))) {
        const char *step = path;
        size_t length = strcspn(step, "/");
        size_t parent = walked.length;
        path += length;
        if (examined && !found.missing && !S_ISDIR(found.status.st_mode))
            found.missing = ENOTDIR;
        if (length == 1 && step[0] == '.')
            continue;
        if (length == 2 && text_starts(step, "..")) {
            if (walked.length > top)
                walked.length = (size_t)(strrchr(walked.data, '/') - walked.data);
            examined = false;
        } else {
            buffer_add(arena, &walked, "/", 1);
            buffer_add(arena, &walked, step, length);
            bool known = last_dir && path_within(last_dir, walked.data);
            const char *target =
                found.missing || known ? NULL : lookup_component(arena, walked.data, &found);
            examined = !target && !known;
            if (target) {
                struct link link = {text_copy(arena, walked.data + top), target};
                vec_push(arena, &found.links, link);
                path = text_format(arena, "%s%s", target, path);
                walked.length = target[0] == '/' ? top : parent;
            }
        }
        walked.data[walked.length] = '\0';
    }
    if (walked.length == top)
        buffer_add(arena, &walked, "/", 1);
    if (!found.missing && !examined && !path_lstat(arena, walked.data, &found.status))
        found.missing = errno;
    found.path = walked.data + top;
    return found;
}

struct resolved path_resolve(struct arena *arena, const char *root, const char *path)
{
    return resolve(arena, root, NULL, path);
}

struct resolved path_follow(struct arena *arena, const char **last_dir, const char *path)
{
    struct resolved found = resolve(arena, "/", *last_dir, path);
    if (!found.missing && !(*last_dir && path_within(*last_dir, found.path)))
        *last_dir = S_ISDIR(found.status.st_mode) ? found.path : path_parent(arena, found.path);
    return found;
}

static int open_by_steps(int at, const char *path, int flags, mode_t mode)
{
    AUTO_CLOSE int directory = -1;
    const char *step = at == AT_FDCWD ? path : path + (path[0] == '/');
    for (const char *slash; *step && (slash = strchr(step + 1, '/')); step = slash + 1) {
        char name[NAME_MAX + 2];
        if ((size_t)(slash - step) >= sizeof name) {
            errno = ENAMETOOLONG;
            return -1;
        }
        memcpy(name, step, (size_t)(slash - step));
        name[slash - step] = '\0';
        at = openat(at, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        io_close(&directory);
        if ((directory = at) < 0)
            return -1;
    }
    return openat(at, *step ? step : ".", flags | O_NOFOLLOW | O_CLOEXEC, mode);
}

int path_open(int at, const char *path, int flags, mode_t mode)
{
#ifdef SYS_openat2
    /* sbx's own guards and older containers refuse this call. */
    const char *rest = at == AT_FDCWD ? path : path + (path[0] == '/');
    struct open_how how = {.flags = (unsigned)(flags | O_NOFOLLOW | O_CLOEXEC),
                           .mode = flags & O_CREAT ? mode : 0,
                           .resolve = RESOLVE_NO_SYMLINKS};
    int fd = (int)syscall(SYS_openat2, at, *rest ? rest : ".", &how, sizeof how);
    if (fd >= 0 || errno == ENOENT)
        return fd;
#endif
    return open_by_steps(at, path, flags, mode);
}

bool path_mounts_beneath(struct arena *arena, const char *directory, strings *points)
{
    struct buffer table = {0};
    struct buffer start = {0};
    buffer_add(arena, &start, " ", 1);
    for (const char *at = directory + text_equal(directory, "/"); *at; at++)
        buffer_format(arena, &start, strchr(" \t\n\\", *at) ? "\\%03o" : "%c", *at);
    buffer_add(arena, &start, "/", 1);
    if (!io_read_file(arena, AT_FDCWD, "/proc/self/mounts", SIZE_MAX, &table))
        return false;
    /* No other field both follows a space and starts with a slash. */
    for (const char *at = table.data; (at = strstr(at, start.data)); at++)
        if (at[start.length] != ' ')
            vec_push(arena, points, text_slice(arena, at + 1, strcspn(at + 1, " ")));
    return true;
}

const char *path_find_program(struct arena *arena, const char *name, const char *search)
{
    strings directories = text_split(arena, search ? search : "/usr/bin:/bin", ":");
    vec_each (directory, &directories) {
        const char *path = path_join(arena, *directory, name);
        struct stat status;
        if (**directory == '/' && stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
            access(path, X_OK) == 0)
            return path;
    }
    return NULL;
}

const char *path_join_relative(struct arena *arena, const char *directory, const char *name)
{
    /* Not text_format: a scan of a tree calls this for every file. */
    char *path = arena_alloc(arena, strlen(directory) + strlen(name) + 2, 1);
    stpcpy(stpcpy(stpcpy(path, directory), *directory && *name ? "/" : ""), name);
    return path;
}

int path_open_parent(struct arena *arena, int top, const char *path)
{
    const char *slash = strrchr(path, '/');
    return path_open(top, text_slice(arena, path, slash ? (size_t)(slash - path) : 0),
                     O_RDONLY | O_DIRECTORY, 0);
}

/* A running command may have put a FIFO there since the file was listed. */
int path_open_regular(int top, const char *path)
{
    struct stat status;
    AUTO_CLOSE int fd = path_open(top, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
    if (fd < 0 || fstat(fd, &status) < 0)
        return -1;
    errno = EINVAL;
    return S_ISREG(status.st_mode) ? io_take(&fd) : -1;
}

const char *path_read_link(struct arena *arena, int top, const char *path)
{
    char target[PATH_MAX];
    AUTO_CLOSE int parent = path_open_parent(arena, top, path);
    ssize_t length = parent < 0 ? -1 : readlinkat(parent, path_name(path), target, sizeof target);
    return length < 0 ? NULL : text_slice(arena, target, (size_t)length);
}

/* Finds and saves the files in the scratch home's upper layers; see save_discarded.h. */
#include "features/scratch_home/save_discarded.h"

#include "base/io.h"
#include "base/os_compat.h"
#include "features/scratch_home/saved_copies.h"
#include "plan/sbx_state_dirs.h"
#include "plan/scratch_home.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    NAMES_IN_MESSAGE = 3,
    MAX_DEPTH = 128,
    MAX_FILES = 100000
};

/* A regular file or symbolic link in an overlay's upper layer. */
struct file {
    const char *name;  /* relative to home */
    const char *upper; /* relative to the scratch file system */
    const char *host;  /* the corresponding path on the host */
    struct stat status;
};

struct discards {
    const struct plan *plan;
    struct arena *arena;
    int scratch;
    VEC(struct file) files;
    strings removed; /* these four lists hold names as a message shows them */
    strings hidden;
    strings too_large;
    strings failed;
    int cause; /* the errno of the last failure */
};

static void note(struct discards *d, strings *list, const char *name)
{
    if (list == &d->failed)
        d->cause = errno;
    if (list->count <= NAMES_IN_MESSAGE)
        vec_push(d->arena, list,
                 list->count < NAMES_IN_MESSAGE ? text_format(d->arena, "~/%s", name) : "and more");
}

/* A command can take its own files' permissions away. They belong to the caller, unless that is
 * root, who needs none. */
static bool make_readable(int at, const char *name, mode_t mode)
{
    mode_t needed = S_ISDIR(mode) ? S_IRUSR | S_IXUSR : S_ISREG(mode) ? S_IRUSR : 0;
    return (mode & needed) == needed || fchmodat(at, name, (mode & 0777) | needed, 0) == 0;
}

/* Whether sbx made it, as a mount point or as a whiteout for a hidden path. */
static bool is_sbx_own(const struct discards *d, const struct file *file)
{
    return !S_ISDIR(file->status.st_mode) && file->status.st_size == 0 &&
           rules_at(&d->plan->mounts, file->host);
}

static void find_files(struct discards *d, int at, const struct file *parent, int depth)
{
    errno = ENAMETOOLONG;
    AUTO_CLOSEDIR DIR *directory =
        depth < MAX_DEPTH && make_readable(at, path_name(parent->upper), parent->status.st_mode)
            ? io_open_directory(at, path_name(parent->upper))
            : NULL;
    for (const struct dirent *entry; directory && (entry = io_next_entry(directory));) {
        struct file file = {.name = path_join_relative(d->arena, parent->name, entry->d_name),
                            .upper = path_join_relative(d->arena, parent->upper, entry->d_name),
                            .host = path_join_relative(d->arena, parent->host, entry->d_name)};
        const mode_t *mode = &file.status.st_mode;
        if (scratch_home_is_cache(file.name))
            continue;
        if (d->files.count == MAX_FILES) {
            note(d, &d->too_large, file.name);
            return;
        }
        if (fstatat(dirfd(directory), entry->d_name, &file.status, AT_SYMLINK_NOFOLLOW) < 0 ||
            !make_readable(dirfd(directory), entry->d_name, *mode))
            note(d, &d->failed, file.name);
        else if (is_sbx_own(d, &file))
            continue;
        else if (S_ISDIR(*mode))
            find_files(d, dirfd(directory), &file, depth + 1);
        else if (S_ISCHR(*mode))
            note(d, &d->removed, file.name);
        else if (S_ISREG(*mode) || S_ISLNK(*mode))
            vec_push(d->arena, &d->files, file);
    }
    if (errno != 0)
        note(d, &d->failed, parent->name);
}

static void find_all_files(struct discards *d)
{
    const rules *mounts = &d->plan->mounts;
    vec_each (mount, mounts) {
        if (!rule_is_scratch_home(mount))
            continue;
        struct file top = {.name = scratch_home_name(d->arena, mount, mount->path),
                           .upper = text_format(d->arena, OVERLAY_ENTRY, mount->overlay_index),
                           .host = mount->path};
        if (fstatat(d->scratch, top.upper, &top.status, 0) < 0)
            note(d, &d->failed, top.name);
        else if (!scratch_home_is_cache(top.name))
            find_files(d, d->scratch, &top, 0);
    }
}

static bool read_content(struct arena *arena, int at, const char *path, const struct stat *status,
                         struct buffer *content)
{
    if (S_ISLNK(status->st_mode)) {
        const char *target = path_read_link(arena, at, path);
        if (target)
            buffer_add(arena, content, target, strlen(target));
        return target != NULL;
    }
    AUTO_CLOSE int fd = path_open_regular(at, path);
    return fd >= 0 && io_read_all(arena, fd, (size_t)status->st_size, content);
}

/* Overlayfs copies a file up as soon as it is opened for writing. Equal sizes and times would prove
 * nothing, since mv(1) keeps a file's time. */
static bool host_has(const struct file *file, const struct buffer *content)
{
    AUTO_ARENA struct arena arena = {0};
    struct buffer original = {0};
    struct stat status;
    return lstat(file->host, &status) == 0 && status.st_size == file->status.st_size &&
           (status.st_mode & S_IFMT) == (file->status.st_mode & S_IFMT) &&
           read_content(&arena, AT_FDCWD, file->host, &status, &original) &&
           original.length == content->length &&
           (content->length == 0 || memcmp(original.data, content->data, content->length) == 0);
}

static void save_file(struct discards *d, const struct file *file, struct saved *copy,
                      strings *names)
{
    AUTO_ARENA struct arena arena = {0};
    struct buffer content = {0};
    if (scratch_home_is_hidden(d->plan, file->name, file->host))
        note(d, &d->hidden, file->name);
    else if (!saved_has_room(copy, file->status.st_size))
        note(d, &d->too_large, file->name);
    else if (!read_content(&arena, d->scratch, file->upper, &file->status, &content))
        note(d, &d->failed, file->name);
    else if (!host_has(file, &content))
        note(d, saved_add(copy, file->name, &file->status, &content) ? names : &d->failed,
             file->name);
}

static int by_size(const void *left, const void *right)
{
    const struct file *a = left;
    const struct file *b = right;
    return a->status.st_size == b->status.st_size  ? strcmp(a->name, b->name)
           : a->status.st_size < b->status.st_size ? -1
                                                   : 1;
}

static void report_loss(struct arena *arena, strings *messages, const strings *names,
                        const char *advice)
{
    if (names->count > 0)
        vec_push(arena, messages,
                 text_format(arena, "changes to the home directory were thrown away: %s; %s",
                             text_join(arena, names, ", "), advice));
}

/* The smallest files go first, so that one large file does not crowd out many. */
static void save_files(struct discards *d, strings *warnings)
{
    struct arena *arena = d->arena;
    struct saved copy = {arena, state_discarded(arena, d->plan->policy->layers), .fd = -1};
    strings names = {0};
    if (d->files.count > 1)
        qsort(d->files.items, d->files.count, sizeof *d->files.items, by_size);
    vec_each (file, &d->files)
        save_file(d, file, &copy, &names);
    saved_close_and_expire(&copy);
    if (names.count > 0)
        report_loss(
            arena, warnings, &names,
            text_format(arena, "keep such a path with write or cache; a copy is in %s", copy.path));
    report_loss(arena, warnings, &d->too_large,
                text_format(arena, "too large to save, as a run's copy holds at most %d MiB",
                            SAVED_RUN_BYTES >> 20));
    report_loss(arena, warnings, &d->hidden, "no copy was saved, as the policy hides that name");
    report_loss(arena, warnings, &d->failed,
                text_format(arena, "cannot save a copy in %s: %s",
                            copy.parent ? copy.parent : "the state directory", strerror(d->cause)));
}

bool discarded_is_saved(const struct plan *plan)
{
    return policy_number(plan->policy, KEY_HOME) == HOME_SCRATCH &&
           !plan->policy->layers->discards_writes;
}

void discarded_save_and_report(const struct plan *plan, int scratch, struct outcome *outcome)
{
    AUTO_CLOSE int layers =
        plan->home_layers ? path_open(AT_FDCWD, plan->home_layers, O_PATH | O_DIRECTORY, 0) : -1;
    struct discards d = {plan, plan->arena, .scratch = plan->home_layers ? layers : scratch};
    find_all_files(&d);
    if (discarded_is_saved(plan))
        save_files(&d, &outcome->warnings);
    else
        vec_each (file, &d.files)
            note(&d, &d.removed, file->name);
    report_loss(d.arena, &outcome->notices, &d.removed, "keep such a path with write or cache");
}

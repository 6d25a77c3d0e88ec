/* Deals with protected names that did not exist at launch, and so could not be mounted read-only.
 * After a run it renames new files that git would obey, and warns of the others. Runs in the
 * supervisor. */
#include "base/io.h"
#include "base/os_compat.h"
#include "base/path_directories.h"
#include "features/features.h"
#include "plan/git.h"
#include "plan/sbx_state_dirs.h"

#include <errno.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

enum {
    MAX_RECORD_SIZE = 64 << 20,
    RECORD_LIFETIME_SECONDS = 30 * 24 * 60 * 60
};

/* A file in sbx's state directory that lists the names to quarantine, in case sbx is killed before
 * it can do so. The supervisor holds a lock on it for as long as the run lasts. */
struct record {
    const char *path;
    int fd; /* -1 if there is none */
};

/* The writable directories, and the repository of a project that is a worktree or a submodule. */
static strings scope_of(const struct supervisor *s)
{
    strings scope = {0};
    struct git_repository repository;
    vec_each (directory, &s->writable_dirs)
        vec_push(s->arena, &scope, *directory);
    if (s->layers->project && git_find(s->arena, s->layers->project, &repository) &&
        repository.proven)
        vec_push(s->arena, &scope, repository.common);
    s->arena->lookup_error = NULL; /* planning reports it */
    return scope;
}

/* The run may have removed the directory's permissions to keep its file in place. */
static bool rename_in(struct arena *arena, const char *directory, const char *from, const char *to)
{
    struct stat status;
    AUTO_CLOSE int above =
        path_open(AT_FDCWD, path_parent(arena, directory), O_PATH | O_DIRECTORY, 0);
    AUTO_CLOSE int fd = path_open(AT_FDCWD, directory, O_PATH | O_DIRECTORY, 0);
    return fd >= 0 && (renameat(fd, from, fd, to) == 0 ||
                       (errno == EACCES && above >= 0 && fstat(fd, &status) == 0 &&
                        fchmodat(above, path_name(directory), (status.st_mode & 07777) | S_IRWXU,
                                 AT_SYMLINK_NOFOLLOW) == 0 &&
                        renameat(fd, from, fd, to) == 0));
}

static void quarantine(const struct supervisor *s, const char *run, const char *path,
                       strings *warnings)
{
    struct arena *arena = s->arena;
    struct stat status;
    if (lstat(path, &status) < 0 && (errno == ENOENT || errno == ENOTDIR))
        return;
    /* The path was real at launch, so a symbolic link on the way to it is new too. If the command
     * cannot have made that link, it stays, and rename_in refuses to follow it. */
    strings scope = scope_of(s);
    struct resolved found = path_resolve(arena, "/", path);
    if (found.links.count > 0 &&
        writable_dirs_contain(&scope, path_parent(arena, found.links.items[0].path)))
        path = found.links.items[0].path;
    const char *new_name =
        text_format(arena, "%s.set-aside-%s", path_name(path), system_unique_name(arena));
    const char *result;
    if (rename_in(arena, path_parent(arena, path), path_name(path), new_name))
        result =
            text_format(arena, "it was set aside as %s; rename it back if it is yours", new_name);
    else if (errno == ENOENT)
        return;
    else
        result = text_format(arena, "it cannot be set aside (%s), so check it before you run git",
                             strerror(errno));
    vec_push(arena, warnings,
             text_format(arena, "a file appeared during or after %s: %s, which would steer git; %s",
                         run, path, result));
}

/* Each file in it holds absolute paths, each ended by a NUL. The number is the format's version. */
static const char *records_directory(struct arena *arena, const struct policy_layers *layers)
{
    const char *state = state_directory(arena, layers, STATE_RECORDS);
    return state ? path_join(arena, state, "quarantine-1") : NULL;
}

static void remove_record(struct record *record)
{
    if (record->fd >= 0)
        unlink(record->path); /* if this fails, the next run checks the names again */
    io_close(&record->fd);
}

/* The run goes on without a record if there is nowhere to write one. */
static bool write_record(void *state, struct supervisor *s)
{
    struct record *record = state;
    const char *directory =
        s->plan && s->summary->quarantine.count > 0 ? records_directory(s->arena, s->layers) : NULL;
    record->fd = -1;
    if (!directory || !path_make_directories(directory, S_IRWXU))
        return true;
    struct buffer names = {0};
    vec_each (path, &s->summary->quarantine)
        buffer_add(s->arena, &names, *path, strlen(*path) + 1);
    record->path = path_join(s->arena, directory, system_unique_name(s->arena));
    record->fd = open(record->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0);
    /* The lock comes before the content, since `recover` leaves an empty record alone. */
    if (record->fd < 0 || fchmod(record->fd, S_IRUSR | S_IWUSR) < 0 ||
        flock(record->fd, LOCK_EX) < 0 || !io_write_all(record->fd, names.data, names.length))
        remove_record(record);
    return true;
}

/* A record that is not locked, and that its run did not remove, is that of a killed run. Names of
 * other projects stay in it until it expires. If it cannot be updated, they are all checked again.
 */
static void recover(const struct supervisor *s, int directory, const char *name, strings *warnings)
{
    AUTO_CLOSE int fd = openat(directory, name, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct buffer names = {0};
    struct buffer rest = {0};
    struct stat status;
    if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 || fstat(fd, &status) < 0 ||
        status.st_nlink == 0 || status.st_size == 0 || status.st_uid != geteuid() ||
        !io_read_all(s->arena, fd, MAX_RECORD_SIZE, &names))
        return;
    bool expired = status.st_mtime < time(NULL) - RECORD_LIFETIME_SECONDS;
    strings scope = scope_of(s);
    const char *end = names.data + names.length;
    for (const char *path = names.data; !expired && path + strlen(path) < end;
         path += strlen(path) + 1)
        if (writable_dirs_contain(&scope, path))
            quarantine(s, "an earlier run whose sbx was killed", path, warnings);
        else
            buffer_add(s->arena, &rest, path, strlen(path) + 1);
    if (rest.length == 0)
        unlinkat(directory, name, 0);
    else if (rest.length < names.length &&
             pwrite(fd, rest.data, rest.length, 0) == (ssize_t)rest.length)
        (void)!ftruncate(fd, (off_t)rest.length);
}

/* sbx's own helper runs, whose warnings nobody sees, write to the package cache or nowhere. */
static bool writes_users_files(struct arena *arena, const struct policy *policy)
{
    const char *cache = state_package_cache(arena, policy->layers);
    vec_each (setting, &policy->values[KEY_WRITE])
        if (!cache || !path_within((*setting)->text, cache))
            return true;
    return false;
}

/* Runs before planning, which would otherwise treat the files of a killed run as the user's own. */
static void recover_all(struct supervisor *s)
{
    struct arena *arena = s->arena;
    const struct policy *policy = s->policy;
    const char *path =
        policy_lists(policy, KEY_PROTECT, ".git") && policy->values[KEY_WRITE].count > 0
            ? records_directory(arena, policy->layers)
            : NULL;
    AUTO_CLOSEDIR DIR *records = path ? io_open_directory(AT_FDCWD, path) : NULL;
    strings warnings = {0};
    for (const struct dirent *entry;
         records && (entry = io_next_entry(records)) && writes_users_files(arena, policy);)
        recover(s, dirfd(records), entry->d_name, &warnings);
    vec_each (warning, &warnings) {
        /* A session's outcome is printed only when the session ends. */
        if (s->options->overlay_state)
            say("warning: %s", *warning);
        else
            vec_push(arena, &s->outcome->warnings, *warning);
    }
}

static void check_names(struct supervisor *s)
{
    struct arena *arena = s->arena;
    struct outcome *outcome = s->outcome;
    const char *report = s->plan ? s->plan->request->report : NULL;
    struct stat status;
    vec_each (path, &s->summary->quarantine)
        quarantine(s, "the run", *path, &outcome->warnings);
    vec_each (path, &s->summary->missing_protected) {
        if (lstat(*path, &status) < 0 || (report && text_equal(*path, report)))
            continue;
        const char *warning = text_format(
            arena, "the run made %s, a protected name; look at it before you use it", *path);
        if (!strings_have(&outcome->warnings, warning))
            vec_push(arena, &outcome->warnings, warning);
    }
}

static void finish(void *state, struct supervisor *s)
{
    if (s->started)
        check_names(s);
    remove_record(state);
}

const struct feature feature_quarantine = {sizeof(struct record), .begin = recover_all,
                                           .prepare = write_record, .finish = finish};

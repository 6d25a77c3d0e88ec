/* Deals with protected names that did not exist at launch, and so could not be mounted read-only.
 * After a run it renames new files that git would obey, and warns of the others. Runs in the
 * supervisor. */
#include "base/io.h"
#include "base/system.h"
#include "features/features.h"
#include "plan/state_dirs.h"

#include <errno.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

enum {
    MAX_RECORD_SIZE = 64 << 20
};

/* A file in sbx's state directory that lists the names to quarantine, in case sbx is killed before
 * it can do so. The supervisor holds a lock on it for as long as the run lasts. */
struct record {
    const char *path;
    int fd; /* -1 if there is none */
};

static void quarantine(struct arena *arena, const char *maker, const char *path, strings *warnings)
{
    struct stat status;
    if (lstat(path, &status) < 0 && (errno == ENOENT || errno == ENOTDIR))
        return;
    /* The path was real at launch, so a symbolic link on the way to it is the run's work too. */
    struct resolved found = path_resolve(arena, "/", path);
    if (found.links.count > 0)
        path = found.links.items[0].path;
    /* The run may have closed the directory to keep its file in place. */
    AUTO_CLOSE int parent = path_open(AT_FDCWD, path_parent(arena, path), O_PATH | O_DIRECTORY, 0);
    if (parent >= 0 && fstat(parent, &status) == 0 && (status.st_mode & S_IRWXU) != S_IRWXU)
        chmod(path_parent(arena, path), (status.st_mode & 07777) | S_IRWXU);
    const char *aside =
        text_format(arena, "%s.set-aside-%s", path_name(path), system_unique_name(arena));
    if (parent >= 0 && renameat(parent, path_name(path), parent, aside) == 0)
        vec_push(arena, warnings,
                 text_format(arena, "%s made %s, which would steer git; it was set aside as %s",
                             maker, path, aside));
    else if (errno != ENOENT)
        vec_push(arena, warnings,
                 text_format(arena,
                             "%s made %s, which would steer git, and it cannot be set aside "
                             "(%s); remove it before you run git",
                             maker, path, strerror(errno)));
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

/* A record that is not locked, and that its run did not remove, is that of a killed run. */
static void recover(struct arena *arena, int directory, const char *name, strings *warnings)
{
    AUTO_CLOSE int fd = openat(directory, name, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct buffer names = {0};
    struct stat status;
    if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 || fstat(fd, &status) < 0 ||
        status.st_nlink == 0 || status.st_size == 0 || status.st_uid != geteuid() ||
        !io_read_all(arena, fd, MAX_RECORD_SIZE, &names))
        return;
    const char *end = names.data + names.length;
    for (const char *path = names.data; path + strlen(path) < end; path += strlen(path) + 1)
        quarantine(arena, "an earlier run, whose sbx was killed,", path, warnings);
    unlinkat(directory, name, 0); /* if this fails, the next run checks the names again */
}

/* sbx's own helper runs, whose warnings nobody sees, write to the package store or nowhere. */
static bool writes_users_files(struct arena *arena, const struct policy *policy)
{
    const char *store = state_package_cache(arena, policy->layers);
    vec_each (setting, &policy->values[KEY_WRITE])
        if (!store || !path_within((*setting)->text, store))
            return true;
    return false;
}

/* Before planning, which would take the files of a killed run for the user's own. */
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
        recover(arena, dirfd(records), entry->d_name, &warnings);
    vec_each (warning, &warnings) {
        if (s->options->store) /* a session's outcome is printed only when the session ends */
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
        quarantine(arena, "the run", *path, &outcome->warnings);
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

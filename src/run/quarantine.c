/* Protected names that a run created; see quarantine.h. */
#include "run/quarantine.h"

#include "base/io.h"
#include "base/system.h"
#include "plan/state.h"

#include <errno.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

enum {
    MAX_RECORD_SIZE = 64 << 20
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

struct quarantine_record quarantine_begin(const struct plan *plan)
{
    struct arena *arena = plan->arena;
    struct quarantine_record record = {.fd = -1};
    const char *directory =
        plan->view.quarantine.count > 0 ? records_directory(arena, plan->policy->layers) : NULL;
    if (!directory || !path_make_directories(directory, S_IRWXU))
        return record;
    struct buffer names = {0};
    vec_each (path, &plan->view.quarantine)
        buffer_add(arena, &names, *path, strlen(*path) + 1);
    record.path = path_join(arena, directory, system_unique_name(arena));
    record.fd = open(record.path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0);
    /* The lock comes before the content, since quarantine_recover leaves an empty record alone. */
    if (record.fd < 0 || fchmod(record.fd, S_IRUSR | S_IWUSR) < 0 ||
        flock(record.fd, LOCK_EX) < 0 || !io_write_all(record.fd, names.data, names.length))
        quarantine_forget(&record);
    return record;
}

void quarantine_forget(struct quarantine_record *record)
{
    if (record->fd >= 0)
        unlink(record->path); /* if this fails, the next run checks the names again */
    io_close(&record->fd);
    record->path = NULL;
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
    const char *store = state_store(arena, policy->layers);
    vec_each (setting, &policy->values[KEY_WRITE])
        if (!store || !path_within((*setting)->text, store))
            return true;
    return false;
}

void quarantine_recover(struct arena *arena, const struct policy *policy,
                        const struct run_options *options, struct outcome *outcome)
{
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
        if (options->residence) /* a session's outcome is printed only when the session ends */
            say("warning: %s", *warning);
        else
            vec_push(arena, &outcome->warnings, *warning);
    }
}

void quarantine_finish(const struct plan *plan, struct outcome *outcome)
{
    struct arena *arena = plan->arena;
    struct stat status;
    vec_each (path, &plan->view.quarantine)
        quarantine(arena, "the run", *path, &outcome->warnings);
    vec_each (path, &plan->view.missing_protected) {
        if (lstat(*path, &status) < 0 ||
            (plan->request->report && text_equal(*path, plan->request->report)))
            continue;
        const char *warning = text_format(
            arena, "the run made %s, a protected name; look at it before you use it", *path);
        if (!strings_have(&outcome->warnings, warning))
            vec_push(arena, &outcome->warnings, warning);
    }
}

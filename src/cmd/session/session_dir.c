/* A session's directory; see session_dir.h. */
#include "cmd/session/session_dir.h"

#include "base/io.h"
#include "base/path.h"
#include "base/path_directories.h"
#include "features/overlay/checkpoints.h"
#include "features/overlay/session_layers.h"
#include "plan/sbx_state_dirs.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

enum {
    RECORD_VERSION = 1,
    MAX_NAME_BYTES = 64
};

enum lock_byte {
    SERVER_LOCK,
    VERB_LOCK
};

static bool is_name(const char *name)
{
    size_t length =
        strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-");
    return length > 0 && length <= MAX_NAME_BYTES && !name[length] && !strchr(".-", name[0]);
}

bool session_check_name(const char *what, const char *name, struct error *error)
{
    return is_name(name) ||
           fail(error,
                "\"%s\" cannot name a %s; use up to %d letters, digits, dots, dashes and "
                "underscores, with no dot or dash first",
                name, what, MAX_NAME_BYTES);
}

static const char *sessions_directory(struct arena *arena, struct error *error)
{
    struct policy_layers layers = {0};
    if (!layers_locate(arena, &layers, error))
        return NULL;
    const char *state = state_directory(arena, &layers, STATE_RECORDS);
    if (!state)
        error_add(error, false, "there is no place to keep sessions; set HOME or XDG_STATE_HOME");
    return state ? path_join(arena, state, "sessions") : NULL;
}

static bool locate(struct arena *arena, const char *name, struct session *session,
                   struct error *error)
{
    *session = (struct session){.arena = arena, .name = name, .directory = -1, .lock = -1};
    if (!session_check_name("session", name, error))
        return false;
    const char *all = sessions_directory(arena, error);
    session->path = all ? path_join(arena, all, name) : NULL;
    return all;
}

static bool unknown(const struct session *session, struct error *error)
{
    return fail(error,
                "there is no session \"%s\": it was closed, perhaps by --idle, or never opened; "
                "`sbx session list` shows those there are",
                session->name);
}

/* Anyone who can write the directory could choose the policy that the session restarts with. */
static bool enter(struct session *session, struct error *error)
{
    struct stat status;
    session->directory = open(session->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (session->directory < 0 || fstat(session->directory, &status) < 0)
        return errno == ENOENT ? unknown(session, error)
                               : fail_errno(error, "cannot open %s", session->path);
    return (status.st_uid == geteuid() && !(status.st_mode & (S_IWGRP | S_IWOTH))) ||
           fail(error,
                "%s belongs to another user, or others can write it; only its owner can use a "
                "session",
                session->path);
}

static bool has_record(const struct session *session)
{
    return faccessat(session->directory, "record", F_OK, 0) == 0;
}

bool session_find(struct arena *arena, const char *name, struct session *session,
                  struct error *error)
{
    return locate(arena, name, session, error) && enter(session, error) &&
           (has_record(session) || unknown(session, error));
}

int session_open_file(const struct session *session, const char *name, int flags)
{
    AUTO_UMASK mode_t mask = path_own_umask();
    return openat(session->directory, name, flags | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
}

static bool lock(struct session *session, int command, struct flock *range)
{
    if (session->lock < 0)
        session->lock = session_open_file(session, "lock", O_RDWR);
    while (session->lock >= 0 && fcntl(session->lock, command, range) < 0)
        if (errno != EINTR)
            return false;
    return session->lock >= 0;
}

#define BYTE(byte, type) (&(struct flock){.l_type = (type), .l_start = (byte), .l_len = 1})

static bool is_removed(const struct session *session)
{
    struct stat status;
    return session->lock < 0 ? errno == ENOENT
                             : fstat(session->lock, &status) == 0 && status.st_nlink == 0;
}

static bool remove_all_but_lock(const struct session *session)
{
    AUTO_CLOSEDIR DIR *entries = io_open_directory(session->directory, ".");
    for (const struct dirent *entry; entries && (entry = io_next_entry(entries));)
        if (!text_equal(entry->d_name, "lock") &&
            !path_remove_tree(session->directory, entry->d_name))
            return false;
    return entries && errno == 0;
}

bool session_create(struct arena *arena, const char *name, struct session *session,
                    struct error *error)
{
    if (!locate(arena, name, session, error))
        return false;
    bool locked = false;
    do {
        session_release(session);
        if (!path_make_directories(session->path, S_IRWXU))
            return fail_errno(error, "cannot make %s", session->path);
        if (!enter(session, error))
            return false;
        locked = lock(session, F_SETLKW, BYTE(VERB_LOCK, F_WRLCK));
    } while (is_removed(session));
    if (!locked)
        return fail_errno(error, "cannot lock %s", session->path);
    if (has_record(session))
        return fail(error, "the session \"%s\" is already open; close it, or choose another name",
                    name);
    /* An interrupted close or fork can leave files, such as another session's allowed hosts. */
    return remove_all_but_lock(session) || fail_errno(error, "cannot clear %s", session->path);
}

bool session_names(struct arena *arena, strings *names, struct error *error)
{
    const char *path = sessions_directory(arena, error);
    if (!path)
        return false;
    AUTO_CLOSEDIR DIR *all = io_open_directory(AT_FDCWD, path);
    if (!all)
        return errno == ENOENT || fail_errno(error, "cannot read %s", path);
    for (const struct dirent *entry; (entry = io_next_entry(all));)
        if (is_name(entry->d_name) &&
            faccessat(dirfd(all), text_format(arena, "%s/record", entry->d_name), F_OK, 0) == 0)
            vec_push(arena, names, text_copy(arena, entry->d_name));
    strings_sort(names);
    return true;
}

static bool finish_killed_revert(const struct session *session, struct error *error)
{
    const char *state_dir = session_overlay_state(session);
    return !overlay_state_has_killed_revert(state_dir) ||
           overlay_state_finish_revert(state_dir, error) ||
           fail(error,
                "an interrupted revert could not be finished; see `sbx session diff %s` for the "
                "changes that are left",
                session->name);
}

bool session_lock(struct session *session, struct error *error)
{
    if (!lock(session, F_SETLKW, BYTE(VERB_LOCK, F_WRLCK)) && errno != ENOENT)
        return fail_errno(error, "cannot lock %s", session->path);
    return has_record(session) ? finish_killed_revert(session, error) : unknown(session, error);
}

bool session_try_lock(struct session *session)
{
    return lock(session, F_SETLK, BYTE(VERB_LOCK, F_WRLCK));
}

void session_unlock(struct session *session)
{
    lock(session, F_SETLK, BYTE(VERB_LOCK, F_UNLCK)); /* on failure, exit releases it */
}

/* Uses flock(2), because a child inherits that lock, unlike one from fcntl(2). */
static int lock_presence(const struct session *session)
{
    AUTO_CLOSE int fd = session_open_file(session, "present", O_RDWR);
    return fd >= 0 && flock(fd, LOCK_EX) == 0 ? io_take(&fd) : -1;
}

bool session_register_server(struct session *session, int *presence, struct error *error)
{
    return (lock(session, F_SETLK, BYTE(SERVER_LOCK, F_WRLCK)) &&
            (*presence = lock_presence(session)) >= 0) ||
           fail_errno(error, "cannot become the server of \"%s\"", session->name);
}

bool session_has_server(struct session *session, pid_t *pid)
{
    struct flock *server = BYTE(SERVER_LOCK, F_WRLCK);
    bool held = lock(session, F_GETLK, server) && server->l_type != F_UNLCK;
    *pid = held ? server->l_pid : 0;
    return held;
}

/* Uses a signal, so that it works with a server of any version. */
bool session_stop(struct session *session, struct error *error)
{
    pid_t server = 0;
    if (session_has_server(session, &server) && server <= 0)
        return fail(error, "the server of \"%s\" is in another PID namespace; stop it from there",
                    session->name);
    if (server > 0 && (kill(server, SIGTERM) < 0 || kill(server, SIGCONT) < 0) && errno != ESRCH)
        return fail_errno(error, "cannot stop the server of \"%s\"", session->name);
    AUTO_CLOSE int presence = lock_presence(session);
    return (presence >= 0 && lock(session, F_SETLKW, BYTE(SERVER_LOCK, F_WRLCK)) &&
            lock(session, F_SETLK, BYTE(SERVER_LOCK, F_UNLCK))) ||
           fail_errno(error, "cannot wait for the server of \"%s\"", session->name);
}

/* Removes the checkpoints and the overlays, then the record, and the lock file last. By then
 * another `open` may be using the directory, so ENOTEMPTY is no error. */
bool session_remove(struct session *session, struct error *error)
{
    int at = session->directory;
    /* The rename keeps a half-removed checkpoint from being restored. */
    if (!path_remove_tree(at, SESSION_STAGING) ||
        (renameat(at, SESSION_CHECKPOINTS, at, SESSION_STAGING) < 0 && errno != ENOENT) ||
        !path_remove_tree(at, SESSION_STAGING))
        return fail_errno(error, "cannot remove the checkpoints in %s", session->path);
    if (!overlay_state_remove(session_overlay_state(session), error))
        return false;
    return (path_remove_tree(at, "record") && remove_all_but_lock(session) &&
            path_remove_tree(at, "lock") && (rmdir(session->path) == 0 || errno == ENOTEMPTY)) ||
           fail_errno(error, "cannot remove %s", session->path);
}

bool session_read_record(const struct session *session, fields *record, struct error *error)
{
    struct buffer bytes = {0};
    if (!io_read_file(session->arena, session->directory, "record", MAX_PACKET_BYTES, &bytes))
        return fail_errno(error, "cannot read %s/record", session->path);
    return (fields_decode(session->arena, bytes.data, bytes.length, record) &&
            fields_number(record, "version", 0) == RECORD_VERSION) ||
           fail(error,
                "%s/record is damaged, or a newer sbx wrote it; use that one, or close the session",
                session->path);
}

bool session_write_record(const struct session *session, const fields *record, struct error *error)
{
    struct buffer bytes = {0};
    fields version = {0};
    fields_add_number(session->arena, &version, "version", RECORD_VERSION);
    fields_encode(session->arena, &version, &bytes);
    fields_encode(session->arena, record, &bytes);
    return io_replace_file(path_join(session->arena, session->path, "record"), bytes.data,
                           bytes.length, S_IRUSR | S_IWUSR) ||
           fail_errno(error, "cannot write %s/record", session->path);
}

const char *session_overlay_state(const struct session *session)
{
    struct arena *arena = session->arena;
    return path_join(arena, path_resolve(arena, "/", session->path).path, "store");
}

void session_release(struct session *session)
{
    io_close(&session->directory);
    io_close(&session->lock);
}

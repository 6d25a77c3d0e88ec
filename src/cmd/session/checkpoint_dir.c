/* A session's checkpoints on disk; see checkpoint_dir.h. */
#include "cmd/session/checkpoint_dir.h"

#include "base/io.h"
#include "base/os_compat.h"
#include "base/path.h"
#include "base/path_directories.h"
#include "features/overlay/checkpoints.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LAST SESSION_CHECKPOINTS "/.last"

enum {
    RECORD_VERSION = 1,
    MAX_RECORD_BYTES = 64 << 10
};

/* A real path, as the layers are opened without following links. */
static const char *path_in(const struct session *session, const char *name)
{
    struct arena *arena = session->arena;
    return path_join(arena, path_parent(arena, session_overlay_state(session)), name);
}

static const char *directory_of(const struct session *session, const char *label)
{
    return path_in(session, text_format(session->arena, SESSION_CHECKPOINTS "/%s", label));
}

static bool read_labels(const struct session *session, strings *labels, struct error *error)
{
    AUTO_CLOSEDIR DIR *entries = io_open_directory(session->directory, SESSION_CHECKPOINTS);
    for (const struct dirent *entry; entries && (entry = io_next_entry(entries));)
        if (entry->d_name[0] != '.')
            vec_push(session->arena, labels, text_copy(session->arena, entry->d_name));
    return errno == (entries ? 0 : ENOENT) ||
           fail_errno(error, "cannot read %s/" SESSION_CHECKPOINTS, session->path);
}

static bool check_exists(const struct session *session, const char *label, struct error *error)
{
    return session_check_name("checkpoint", label, error) &&
           (access(directory_of(session, label), F_OK) == 0 ||
            (errno == ENOENT
                 ? fail(error,
                        "the session \"%s\" has no checkpoint \"%s\"; `sbx session checkpoints %s` "
                        "shows those it has",
                        session->name, label, session->name)
                 : fail_errno(error, "cannot read the checkpoint \"%s\"", label)));
}

bool checkpoint_find(const struct session *session, const char *label,
                     struct checkpoint *checkpoint, struct error *error)
{
    struct arena *arena = session->arena;
    struct buffer bytes = {0};
    fields record;
    *checkpoint = (struct checkpoint){.label = label};
    if (!check_exists(session, label, error))
        return false;
    const char *directory = directory_of(session, label);
    const char *path = path_join(arena, directory, "record");
    if (!io_read_file(arena, AT_FDCWD, path, MAX_RECORD_BYTES, &bytes))
        return fail_errno(error, "cannot read %s", path);
    if (!fields_decode(arena, bytes.data, bytes.length, &record) ||
        fields_number(&record, "sbx-checkpoint", 0) != RECORD_VERSION)
        return fail(
            error, "%s is damaged, or a newer sbx wrote it; use that one, or remove the checkpoint",
            path);
    *checkpoint = (struct checkpoint){label, path_join(arena, directory, "store"),
                                      fields_number(&record, "created_at", 0),
                                      fields_get(&record, "changed", NULL)};
    return true;
}

static int by_age(const void *left, const void *right)
{
    const struct checkpoint *a = left;
    const struct checkpoint *b = right;
    return a->created_at == b->created_at  ? strcmp(a->label, b->label)
           : a->created_at < b->created_at ? -1
                                           : 1;
}

bool checkpoint_read_all(const struct session *session, checkpoint_list *all, struct error *error)
{
    strings labels = {0};
    *all = (checkpoint_list){0};
    if (!read_labels(session, &labels, error))
        return false;
    vec_each (label, &labels) {
        struct checkpoint checkpoint;
        checkpoint_find(session, *label, &checkpoint, &(struct error){0});
        vec_push(session->arena, all, checkpoint);
    }
    if (all->count > 1)
        qsort(all->items, all->count, sizeof *all->items, by_age);
    return true;
}

static bool clear_staging(const struct session *session, struct error *error)
{
    return path_remove_tree(session->directory, SESSION_STAGING) ||
           fail_errno(error, "cannot remove %s/" SESSION_STAGING, session->path);
}

/* Copies an overlay state directory to DIRECTORY/store, and returns the directory or NULL. Its name
 * is unique, because the child of a verb that was killed can outlive the verb's lock for a moment.
 */
static const char *stage(const struct session *session, struct state_copy request,
                         const char **changed, struct error *error)
{
    struct arena *arena = session->arena;
    const char *directory =
        path_join(arena, path_in(session, SESSION_STAGING), system_unique_name(arena));
    request.to = path_join(arena, directory, "store");
    return clear_staging(session, error) &&
                   (path_make_directories(directory, S_IRWXU) ||
                    fail_errno(error, "cannot make %s", directory)) &&
                   overlay_state_copy(arena, &request, changed, error)
               ? directory
               : NULL;
}

/* If this fails, the next checkpoint only takes more space. */
static bool mark_last(const struct session *session, const char *label)
{
    return path_remove_tree(session->directory, LAST) &&
           symlinkat(label, session->directory, LAST) == 0;
}

static const char *last_state_dir(const struct session *session)
{
    struct checkpoint last;
    const char *label = path_read_link(session->arena, session->directory, LAST);
    return label && checkpoint_find(session, label, &last, &(struct error){0}) ? last.state_dir
                                                                               : NULL;
}

static bool write_record(struct arena *arena, const char *directory,
                         const struct checkpoint *checkpoint)
{
    fields record = {0};
    struct buffer bytes = {0};
    fields_add_number(arena, &record, "sbx-checkpoint", RECORD_VERSION);
    fields_add_number(arena, &record, "created_at", checkpoint->created_at);
    if (checkpoint->changed)
        fields_add(arena, &record, "changed", checkpoint->changed);
    fields_encode(arena, &record, &bytes);
    return io_replace_file(path_join(arena, directory, "record"), bytes.data, bytes.length,
                           S_IRUSR | S_IWUSR);
}

bool checkpoint_create(const struct session *session, const char *label,
                       struct checkpoint *checkpoint, struct error *error)
{
    *checkpoint = (struct checkpoint){.label = label, .created_at = clock_read(CLOCK_REALTIME)};
    if (!session_check_name("checkpoint", label, error))
        return false;
    const char *target = directory_of(session, label);
    if (access(target, F_OK) == 0)
        return fail(error,
                    "the session \"%s\" already has a checkpoint \"%s\"; choose another label, or "
                    "first pass --remove",
                    session->name, label);
    const char *staged = stage(session,
                               (struct state_copy){.from = session_overlay_state(session),
                                                   .share_with = last_state_dir(session)},
                               &checkpoint->changed, error);
    bool made = staged && ((write_record(session->arena, staged, checkpoint) &&
                            path_make_directories(path_in(session, SESSION_CHECKPOINTS), S_IRWXU) &&
                            rename(staged, target) == 0) ||
                           fail_errno(error, "cannot make %s", target));
    if (made)
        mark_last(session, label);
    return clear_staging(session, error) && made;
}

/* It makes no directory, so that it works on a full disk. */
bool checkpoint_remove(const struct session *session, const char *label, struct error *error)
{
    return check_exists(session, label, error) && clear_staging(session, error) &&
           (rename(directory_of(session, label), path_in(session, SESSION_STAGING)) == 0 ||
            fail_errno(error, "cannot remove the checkpoint \"%s\"", label)) &&
           clear_staging(session, error);
}

bool checkpoint_restore(struct session *session, const struct checkpoint *checkpoint,
                        struct error *error)
{
    const char *state_dir = session_overlay_state(session);
    const char *changed = NULL;
    const char *staged =
        stage(session, (struct state_copy){.from = checkpoint->state_dir, .current = state_dir},
              &changed, error);
    bool restored =
        staged && session_stop(session, error) &&
        overlay_state_exchange(path_join(session->arena, staged, "store"), state_dir, error);
    if (restored)
        mark_last(session, checkpoint->label);
    return clear_staging(session, error) && restored;
}

bool checkpoint_fork(const struct session *session, const struct checkpoint *from,
                     const struct session *forked, const char **changed, struct error *error)
{
    const char *state_dir = session_overlay_state(session);
    const char *target = session_overlay_state(forked);
    const char *staged = stage(session,
                               (struct state_copy){.from = from ? from->state_dir : state_dir,
                                                   .current = from ? state_dir : NULL,
                                                   .for_new_session = true},
                               changed, error);
    bool made = staged && (rename(path_join(session->arena, staged, "store"), target) == 0 ||
                           fail_errno(error, "cannot make %s", target));
    return clear_staging(session, error) && made;
}

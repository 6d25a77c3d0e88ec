/* Names the protected or hidden file that kept git from doing its work, since git exits 0 after
 * some of these failures. Runs in the supervisor. */
#include "base/io.h"
#include "features/features.h"
#include "features/git/internal.h"

#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>

enum {
    GIT_FATAL_STATUS = 128,
    NAMED_FILES = 5
};

struct git_watch {
    int index;         /* as it was at launch, or -1; git replaces the file and never edits it */
    int creations;     /* watches `locks`, or is -1 */
    strings locks;     /* one for each of the plan's `configs` */
    VEC(ino_t) inodes; /* of those `configs` at launch */
};

static int open_index(const struct git_plan *git)
{
    return path_open(AT_FDCWD, git->index, O_RDONLY | O_NONBLOCK, 0);
}

static ino_t inode_of(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 ? status.st_ino : 0;
}

static bool prepare(void *state, struct supervisor *s)
{
    struct git_watch *watch = state;
    watch->index = watch->creations = -1;
    if (s->options->overlay_state) /* each command of a session is watched by itself */
        return true;
    if (s->summary->git.protected.count > 0)
        watch->index = open_index(&s->summary->git);
    vec_each (config, &s->summary->git.configs) {
        vec_push(s->arena, &watch->locks, text_format(s->arena, "%s.lock", *config));
        vec_push(s->arena, &watch->inodes, inode_of(*config));
    }
    watch->creations = creations_watch(s->arena, &watch->locks);
    return true;
}

/* Git writes a new configuration to config.lock and renames that, which fails with EBUSY on a
 * mount point. If the file was replaced all the same, the lock was that of a git on the host. */
static void check_configs(const struct git_watch *watch, const struct supervisor *s)
{
    strings created = creations_read(s->arena, watch->creations, &watch->locks);
    for (size_t i = 0; i < watch->locks.count; i++) {
        const char *config = s->summary->git.configs.items[i];
        if (strings_have(&created, watch->locks.items[i]) &&
            inode_of(config) == watch->inodes.items[i])
            vec_push(s->arena, &s->outcome->warnings,
                     text_format(s->arena,
                                 "git could not change %s, which is protected, so a setting such "
                                 "as a branch's upstream was not saved; set it outside the sandbox",
                                 config));
    }
}

static const char *list_files(struct arena *arena, const strings *paths)
{
    strings words = {0};
    for (size_t i = 0; i < paths->count && i < NAMED_FILES; i++)
        vec_push(arena, &words, text_shell_word(arena, paths->items[i]));
    if (paths->count > NAMED_FILES)
        vec_push(arena, &words, "...");
    return text_join(arena, &words, " ");
}

/* Whether a file disagrees with a change to its index entry. Either entry may be NULL. Git records
 * a file's modification time in the entry only once the two are the same. */
static bool is_stale(const struct git_entry *before, const struct git_entry *after)
{
    struct stat status;
    if (!after)
        return lstat(before->path, &status) == 0 && !S_ISDIR(status.st_mode);
    if (after->assumed_current ||
        (before && memcmp(before->hash, after->hash, sizeof after->hash) == 0))
        return false;
    return lstat(after->path, &status) < 0 ||
           (!S_ISDIR(status.st_mode) && (uint32_t)status.st_mtime != after->mtime);
}

/* `git checkout` updates the index and exits 0 even if it could not replace a file. */
static void check_protected(const struct git_watch *watch, const struct supervisor *s)
{
    struct arena *arena = s->arena;
    const struct git_plan *git = &s->summary->git;
    struct stat status;
    if (watch->index < 0 || fstat(watch->index, &status) < 0 ||
        status.st_ino == inode_of(git->index))
        return;
    AUTO_CLOSE int index = open_index(git);
    git_entries old = {0};
    git_entries new = {0};
    if (!git_index_read(arena, watch->index, git, &git->protected, &old) ||
        !git_index_read(arena, index, git, &git->protected, &new))
        return;
    strings stale = {0};
    for (size_t i = 0, j = 0; i < old.count || j < new.count;) {
        int order = i == old.count   ? 1
                    : j == new.count ? -1
                                     : strcmp(old.items[i].path, new.items[j].path);
        const struct git_entry *before = order <= 0 ? &old.items[i++] : NULL;
        const struct git_entry *after = order >= 0 ? &new.items[j++] : NULL;
        const char *path = order >= 0 ? new.items[j - 1].path : old.items[i - 1].path;
        if (is_stale(before, after) &&
            (stale.count == 0 || !text_equal(stale.items[stale.count - 1], path)))
            vec_push(arena, &stale, path);
    }
    if (stale.count > 0)
        vec_push(arena, &s->outcome->warnings,
                 text_format(arena,
                             "git changed its index, but cannot change these protected files to "
                             "match: %s; see `git status`, and update them outside the sandbox",
                             list_files(arena, &stale)));
}

/* Whether the command line has a word, by itself or in a shell script. */
static bool mentions(const struct supervisor *s, const char *word)
{
    vec_each (argument, &s->spec->argv) {
        strings words = text_split(s->arena, *argument, " \t\n;&|()`/");
        if (strings_have(&words, word))
            return true;
    }
    return false;
}

static bool mentions_writing_command(const struct supervisor *s)
{
    strings commands = text_split(s->arena,
                                  "add am checkout cherry-pick commit fetch merge pull rebase "
                                  "reset restore revert switch tag",
                                  " ");
    vec_each (command, &commands)
        if (mentions(s, *command))
            return mentions(s, "git");
    return false;
}

static void explain_failure(const struct supervisor *s)
{
    int status = s->outcome->exit_info.status;
    if (!s->summary->git.top || !WIFEXITED(status) || WEXITSTATUS(status) == 0 ||
        (WEXITSTATUS(status) != GIT_FATAL_STATUS && !mentions(s, "git")))
        return;
    /* Other git commands print EROFS themselves, and so need only the fix. */
    if (s->summary->git.read_only && (mentions(s, "stash") || mentions(s, "lfs")))
        vec_push(s->arena, &s->outcome->warnings,
                 "the repository is read-only, and `git stash` and `git lfs status` fail when "
                 "they cannot write its index; to allow that, pass -w .git or set write = .git");
    else if (s->summary->git.read_only && mentions_writing_command(s))
        vec_push(s->arena, &s->outcome->notices,
                 "the repository is read-only; to let git change it, pass -w .git or set "
                 "write = .git");
    if (s->summary->git.hidden.count == 0)
        return;
    AUTO_CLOSE int index = open_index(&s->summary->git);
    git_entries entries = {0};
    strings tracked = {0};
    if (!git_index_read(s->arena, index, &s->summary->git, &s->summary->git.hidden, &entries))
        return;
    vec_each (entry, &entries)
        if (!entry->assumed_current)
            vec_push(s->arena, &tracked, entry->path);
    if (tracked.count > 0)
        vec_push(s->arena, &s->outcome->warnings,
                 text_format(s->arena,
                             "git fails when it reads a tracked file that is hidden; to have git "
                             "treat it as unchanged, run this outside the sandbox: "
                             "git update-index --skip-worktree %s",
                             list_files(s->arena, &tracked)));
}

static void finish(void *state, struct supervisor *s)
{
    struct git_watch *watch = state;
    if (s->outcome->measured) {
        check_configs(watch, s);
        check_protected(watch, s);
        explain_failure(s);
    }
    io_close(&watch->index);
    io_close(&watch->creations);
}

const struct feature feature_git_warnings = {sizeof(struct git_watch), .prepare = prepare,
                                             .finish = finish};

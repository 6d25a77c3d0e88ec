/* Paths, as bytes. A path is "clean" when it has no empty or "." component and no trailing slash,
 * and "real" when it is also absolute and free of ".." and of symbolic links. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/text.h"

#include <stdbool.h>
#include <sys/stat.h>

/* The search path of a command whose environment has no PATH. */
#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"

/* A clean path for `path`, relative to the absolute `base`. ".." components stay, since their
 * meaning depends on symbolic links. */
char *path_join(struct arena *arena, const char *base, const char *path);
char *path_parent(struct arena *arena, const char *path);
const char *path_name(const char *path);

/* Whether `path` is `tree` or lies beneath it. path_rest returns the relative remainder. */
bool path_within(const char *path, const char *tree);
const char *path_rest(const char *path, const char *tree);

/* An order in which everything beneath a directory directly follows it. */
int path_compare(const char *a, const char *b);

/* A lookup can fail, as with EIO or ENOMEM, without telling whether the path exists. Treating it as
 * missing would drop the rule that hides it. So the arena records such an errno, as a stream does
 * for ferror(3), and path_all_known then fails once. errno is preserved. */
void path_note_failure(struct arena *arena, const char *path);
bool path_all_known(struct arena *arena, struct error *error);

/* lstat(2), with path_note_failure. */
bool path_lstat(struct arena *arena, const char *path, struct stat *status);

struct link {
    const char *path;   /* of the link itself, with a real directory */
    const char *target; /* as the link has it */
};

struct resolved {
    const char *path;       /* real as far as it exists, and clean after that */
    int missing;            /* 0, or the errno that ended the walk */
    struct stat status;     /* unless missing */
    VEC(struct link) links; /* those followed on the way */
};

/* Like realpath(3), but it names the links that it followed, accepts a path that does not exist,
 * and takes the real directory `root` to be "/". It notes failures as path_lstat does. */
struct resolved path_resolve(struct arena *arena, const char *root, const char *path);

/* The same from the real root, for one of many paths. `*last_dir` starts as NULL, and caches the
 * last directory resolved, whose components are not looked up again. */
struct resolved path_follow(struct arena *arena, const char **last_dir, const char *path);

/* Opens a clean path beneath `at` without following any link. An absolute path starts at `at` too,
 * or at the root if that is AT_FDCWD. Returns -1 with errno set on failure. */
int path_open(int at, const char *path, int flags, mode_t mode);

/* The same for a relative path's directory, and for reading a regular file. */
int path_open_parent(struct arena *arena, int top, const char *path);
int path_open_regular(int top, const char *path);

/* The target of the link at a relative path, found as by path_open; or NULL. */
const char *path_read_link(struct arena *arena, int top, const char *path);

/* The path of `name` in `directory`, where both are relative and either may be "". */
const char *path_join_relative(struct arena *arena, const char *directory, const char *name);

/* Adds the mount points that lie strictly beneath a real directory, with white space escaped as
 * proc_pid_mounts(5) has it. It fails where there is no /proc. */
bool path_mounts_beneath(struct arena *arena, const char *directory, strings *points);

/* The first executable file called `name` on a search path, or NULL. Relative entries are skipped,
 * so that the program cannot come from the project. */
const char *path_find_program(struct arena *arena, const char *name, const char *search);

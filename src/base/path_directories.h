/* Makes and removes directories. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

/* Sets a umask that suits sbx's own files, and returns the caller's, which may deny even the owner.
 * An AUTO_UMASK variable restores it, as the command and the user's files must get the caller's. */
mode_t path_own_umask(void);
void path_restore_umask(const mode_t *mask);
#define AUTO_UMASK __attribute__((cleanup(path_restore_umask), unused))

/* mkdir -p, for sbx's own directories: the caller's umask does not count. */
bool path_make_directories(const char *path, mode_t mode);

/* Removes a tree, whatever its modes, without following a link. A missing one is a success. */
bool path_remove_tree(int at, const char *path);

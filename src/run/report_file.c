/* Where a report goes; see report_file.h. */
#include "run/report_file.h"

#include "base/io.h"
#include "run/hostfile.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

bool destination_open(struct arena *arena, const struct layers *layers, const struct policy *policy,
                      const struct run_options *options, const char *option, const char *name,
                      struct destination *destination, struct error *error)
{
    strings trees = layers->cwd ? trees_of(arena, layers, policy) : (strings){0};
    *destination = (struct destination){.fd = -1};
    if ((!layers->cwd && name[0] != '/') ||
        !overwrite_check(arena, layers, policy, options, option, name, error))
        return false;
    AUTO_CLOSE int fd = hostfile_open(arena, layers->cwd, &trees, option, name, O_WRONLY, error);
    if (fd < 0)
        return false;
    if (hostfile_is_regular(fd) && !(fcntl(fd, F_GETFL) & O_APPEND))
        destination->path = io_path_of(arena, fd);
    destination->fd = io_take(&fd);
    return true;
}

/* A back end that cannot mount cannot keep the command from the file; but the tree is dead by now,
 * and whatever it left under that name gives way. */
static bool reclaim(struct destination *destination)
{
    AUTO_ARENA struct arena arena = {0};
    const char *path = destination->path;
    const char *now = io_path_of(&arena, destination->fd);
    if (now && text_equal(now, path))
        return hostfile_empty(destination->fd);
    AUTO_CLOSE int parent =
        path_open(AT_FDCWD, path_parent(&arena, path), O_RDONLY | O_DIRECTORY, 0);
    io_close(&destination->fd);
    return parent >= 0 && path_remove_tree(parent, path_name(path)) &&
           (destination->fd =
                path_open(parent, path_name(path), O_WRONLY | O_CREAT | O_EXCL, 0666)) >= 0;
}

bool destination_write(struct destination *destination, const char *text, struct error *error)
{
    return ((!destination->path || reclaim(destination)) &&
            io_write_all(destination->fd, text, strlen(text))) ||
           fail_errno(error, "cannot write the report");
}

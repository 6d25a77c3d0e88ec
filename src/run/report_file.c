/* Where a report goes; see report.h. */
#include "run/report.h"

#include "base/io.h"
#include "base/path_directories.h"
#include "run/open_host_file.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

bool report_file_open(struct arena *arena, const struct policy_layers *layers,
                      const struct policy *policy, const struct run_options *options,
                      const char *option, const char *name, struct report_file *report,
                      struct error *error)
{
    strings writable_dirs = layers->cwd ? writable_dirs_of(arena, layers, policy) : (strings){0};
    vec_each (path, &options->writable_dirs)
        vec_push(arena, &writable_dirs, *path);
    *report = (struct report_file){.fd = -1};
    if ((!layers->cwd && name[0] != '/') ||
        !overwrite_check(arena, layers, policy, options, option, name, error))
        return false;
    AUTO_CLOSE int fd = hostfile_open_waiting(arena, layers->cwd, &writable_dirs, option, name,
                                              O_WRONLY, options->report_wait, error);
    if (fd < 0)
        return false;
    if (hostfile_is_regular(fd) && !(fcntl(fd, F_GETFL) & O_APPEND))
        report->path = io_path_of(arena, fd);
    report->fd = io_take(&fd);
    return true;
}

/* A back end without mounts cannot protect the file. The command's processes are dead by now, so
 * whatever they left under its name is replaced. */
static bool empty_or_recreate(struct report_file *report)
{
    AUTO_ARENA struct arena arena = {0};
    const char *path = report->path;
    const char *now = io_path_of(&arena, report->fd);
    if (now && text_equal(now, path))
        return hostfile_empty(report->fd);
    AUTO_CLOSE int parent =
        path_open(AT_FDCWD, path_parent(&arena, path), O_RDONLY | O_DIRECTORY, 0);
    io_close(&report->fd);
    return parent >= 0 && path_remove_tree(parent, path_name(path)) &&
           (report->fd = path_open(parent, path_name(path), O_WRONLY | O_CREAT | O_EXCL, 0666)) >=
               0;
}

bool report_file_write(struct report_file *report, const char *text, struct error *error)
{
    return ((!report->path || empty_or_recreate(report)) &&
            io_write_all(report->fd, text, strlen(text))) ||
           fail_errno(error, "cannot write the report");
}

/* Opens the file of --audit; see audit_file.h. */
#include "run/audit_file.h"

#include "base/io.h"
#include "run/open_host_file.h"

#include <fcntl.h>

/* What else the file is in this run, through which the command could write to it; or NULL. */
static const char *other_role(const struct run_options *options, const struct stat *file)
{
    for (size_t i = 0; i < COUNT(options->files); i++)
        if (options->files[i] ? hostfile_is_at(file, options->files[i])
                              : hostfile_is_open_as(file, options->streams[i]))
            return "a standard stream of the command";
    vec_each (fd, &options->kept_fds)
        if (hostfile_is_open_as(file, *fd))
            return "a descriptor of --keep-fd";
    return file->st_nlink > 1 ? "a hard link to another file" : NULL;
}

bool audit_file_open(struct arena *arena, const struct policy_layers *layers,
                     const struct policy *policy, const struct run_options *options,
                     struct report_file *file, struct error *error)
{
    const char *name = options->audit.file;
    struct stat status;
    *file = (struct report_file){.fd = -1};
    if (!name)
        return true;
    /* A reader of a pipe that fell behind would stop the supervisor, and with it the command. */
    if (text_equal(name, "-") ||
        (stat(name, &status) == 0 && !S_ISREG(status.st_mode) && !text_equal(name, "/dev/null")))
        return fail(error, "--audit: %s is not a regular file; name one", name);
    /* A batch lists its log among the files that no output of a job may replace. */
    struct run_options checked = *options;
    if (options->audit.shared)
        checked.inputs = (struct run_inputs){0};
    if (!report_file_open(arena, layers, policy, &checked, "--audit", name, file, error))
        return false;
    if (fstat(file->fd, &status) < 0)
        return fail_errno(error, "--audit: cannot use %s", name);
    if (!S_ISREG(status.st_mode))
        return true;
    const char *role = other_role(options, &status);
    if (role)
        return fail(error, "--audit: %s is also %s; choose another file", name, role);
    file->path = io_path_of(arena, file->fd);
    return (file->path && (options->audit.shared ? fcntl(file->fd, F_SETFL, O_APPEND) == 0
                                                 : hostfile_empty(file->fd))) ||
           fail_errno(error, "--audit: cannot use %s", name);
}

void audit_file_close(struct report_file *file)
{
    io_close(&file->fd);
}

/* Refuses an output that is also an input; see input_overwrite_check.h. */
#include "run/input_overwrite_check.h"

#include "plan/requirements_files.h"
#include "run/open_host_file.h"
#include "run/options.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void overwrite_add_file(struct arena *arena, struct run_inputs *inputs, const char *path,
                        const char *role)
{
    vec_push(arena, &inputs->files, path);
    vec_push(arena, &inputs->roles, role);
}

static void add_search(struct arena *arena, struct run_inputs *inputs, const char *path)
{
    strings directories = text_split(arena, path, ":");
    vec_each (directory, &directories)
        vec_push(arena, &inputs->search, *directory);
}

static void add_mount(struct arena *arena, struct run_inputs *inputs, const char *source,
                      const char *place)
{
    vec_push(arena, &inputs->mount_sources, source);
    vec_push(arena, &inputs->mount_places, place);
}

/* A file that cannot be read ends the list here, and is reported when it is installed. */
static void add_requirements(struct arena *arena, struct run_inputs *inputs,
                             const struct policy *policy, const struct setting *setting)
{
    struct manifest manifest = {0};
    vec_push(arena, &manifest.files, setting->text);
    if (policy)
        manifest_read(arena, policy, setting, &manifest, &(struct error){0});
    vec_each (file, &manifest.files)
        overwrite_add_file(arena, inputs, *file, "a file of dependencies");
}

static void add_setting(struct arena *arena, struct run_inputs *inputs,
                        const struct policy_layers *layers, const struct policy *policy,
                        const struct setting *setting)
{
    enum key_id key = setting->key;
    const char *path = path_join(arena, layers->project, setting->text);
    if (key == KEY_ROOT && setting->number == ROOT_ARCHIVE)
        overwrite_add_file(arena, inputs, path, "the image");
    else if (key == KEY_ROOT && setting->number == ROOT_PATH)
        add_mount(arena, inputs, path, "/");
    else if (key == KEY_SECCOMP && setting->number == SECCOMP_FILE)
        overwrite_add_file(arena, inputs, path, "the seccomp profile");
    else if ((key == KEY_PIP || key == KEY_NPM) && setting->text[0] == '/')
        add_requirements(arena, inputs, policy, setting);
    else if (key == KEY_WORKDIR)
        vec_push(arena, &inputs->workdirs, path);
    else if (key == KEY_ENV && text_starts(setting->text, "PATH="))
        add_search(arena, inputs, setting->text + strlen("PATH="));
    else if (key == KEY_MOUNT)
        add_mount(arena, inputs, path, setting->second);
    if (key == KEY_READ || key == KEY_PROGRAM || (key == KEY_MOUNT && !setting->writable))
        overwrite_add_file(arena, inputs, path, "a file that the command is given to read");
}

/* Settings that a later layer replaces count too, so the list does not depend on a valid policy. */
void overwrite_add_policy(struct arena *arena, struct run_inputs *inputs,
                          const struct policy_layers *layers, const struct policy *policy)
{
    vec_each (file, &layers->files)
        overwrite_add_file(arena, inputs, file->path, "a policy in use");
    vec_each (setting, &layers->stack)
        if (!(*setting)->clears && (*setting)->text)
            add_setting(arena, inputs, layers, policy, *setting);
    vec_push(arena, &inputs->workdirs, layers->cwd);
    add_search(arena, inputs, DEFAULT_PATH);
    if (getenv("PATH"))
        add_search(arena, inputs, getenv("PATH"));
}

/* Whether a path, as the command would name it, can lead to the output. */
static bool is_inside_at(struct arena *arena, const struct run_inputs *inputs,
                         const struct stat *output, const char *name)
{
    vec_each (workdir, &inputs->workdirs) {
        const char *path = path_join(arena, *workdir, name);
        if (hostfile_is_at(output, path))
            return true;
        for (size_t i = 0; i < inputs->mount_places.count; i++) {
            const char *place = inputs->mount_places.items[i];
            if (path_within(path, place) &&
                hostfile_is_at(output, path_join(arena, inputs->mount_sources.items[i],
                                                 path_rest(path, place))))
                return true;
        }
    }
    return false;
}

static bool is_command(struct arena *arena, const struct run_inputs *inputs,
                       const struct run_options *options, const struct stat *output)
{
    if (options->argv.count == 0)
        return false;
    const char *name = options->argv.items[0];
    if (strchr(name, '/') || options->compat.exact_program)
        return is_inside_at(arena, inputs, output, name);
    vec_each (directory, &inputs->search)
        if ((output->st_mode & (S_IXUSR | S_IXGRP | S_IXOTH)) &&
            is_inside_at(arena, inputs, output, text_format(arena, "%s/%s", *directory, name)))
            return true;
    return false;
}

static const char *role_as_stream(struct arena *arena, const struct run_inputs *inputs,
                                  const struct run_options *options, const struct stat *output)
{
    const char *input = options->files[STDIN_FILENO];
    const char *redirect = options->redirects.count ? options->redirects.items[STDIN_FILENO] : "";
    if ((input ? hostfile_is_at(output, input)
               : hostfile_is_open_as(output, options->streams[STDIN_FILENO])) ||
        (*redirect && is_inside_at(arena, inputs, output, redirect)))
        return "the input";
    vec_each (fd, &options->kept_fds)
        if ((fcntl(*fd, F_GETFL) & O_ACCMODE) != O_WRONLY && hostfile_is_open_as(output, *fd))
            return text_format(arena, "the input on descriptor %d", *fd);
    return hostfile_is_open_as(output, options->report_fd) ? "the report" : NULL;
}

static const char *role_in_run(struct arena *arena, const struct policy_layers *layers,
                               const struct policy *policy, const struct run_options *options,
                               struct run_inputs *inputs, const struct stat *output)
{
    /* A full vector is copied when it grows, which leaves the caller's as it is. */
    strings *lists[] = {&inputs->files,    &inputs->roles,         &inputs->search,
                        &inputs->workdirs, &inputs->mount_sources, &inputs->mount_places};
    for (size_t i = 0; i < COUNT(lists); i++)
        lists[i]->capacity = lists[i]->count;
    if (layers->cwd)
        overwrite_add_policy(arena, inputs, layers, policy);
    if (is_command(arena, inputs, options, output))
        return "the command's program";
    if (policy && dependency_reads_script(policy))
        vec_each (word, &options->argv)
            if (is_inside_at(arena, inputs, output, *word))
                return "the script that names the pip packages";
    return role_as_stream(arena, inputs, options, output);
}

bool overwrite_check(struct arena *arena, const struct policy_layers *layers,
                     const struct policy *policy, const struct run_options *options,
                     const char *option, const char *name, struct error *error)
{
    struct stat output;
    if (stat(name, &output) < 0 || !(S_ISREG(output.st_mode) || S_ISFIFO(output.st_mode)))
        return true;
    struct run_inputs inputs = options->inputs;
    const char *role = S_ISREG(output.st_mode)
                           ? role_in_run(arena, layers, policy, options, &inputs, &output)
                           : NULL;
    /* The caller's own list comes first, and names a role more precisely than any other. */
    for (size_t i = 0; i < (role ? options->inputs.files.count : inputs.files.count); i++)
        if (hostfile_is_at(&output, inputs.files.items[i])) {
            role = inputs.roles.items[i];
            break;
        }
    /* A run that fails early, as for a session that does not exist, has discovered no policy. */
    if (!role && text_equal(path_name(name), "sbx.ini") && output.st_size > 0)
        role = "a project's policy";
    return !role || fail(error, "%s: %s is also %s; choose another file", option, name, role);
}

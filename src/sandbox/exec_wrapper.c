/* Carries a task through a wrapper program; see exec_wrapper.h. Only sbx ever writes the file: it
 * is closed and unmapped before the command starts. */
#include "sandbox/exec_wrapper.h"

#include "base/io.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static struct exec_status *map_exec_status(int file)
{
    void *exec_status =
        mmap(NULL, sizeof(struct exec_status), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    return exec_status == MAP_FAILED ? NULL : exec_status;
}

struct exec_status *wrapper_prepare(const struct spec *spec, const char *program, int *file)
{
    AUTO_ARENA struct arena arena = {0};
    const char *path = text_format(&arena, "%s/task", spec->private_tmp);
    struct buffer bytes = spec_encode(&arena, spec);
    struct exec_status *exec_status = arena_alloc(&arena, 1, sizeof *exec_status);
    error_add(&exec_status->error, false,
              "%s did not start the command; any reason that it gave is on standard error",
              program);
    *file = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    return *file >= 0 && unlink(path) == 0 &&
                   io_write_all(*file, exec_status, sizeof *exec_status) &&
                   io_write_all(*file, bytes.data, bytes.length)
               ? map_exec_status(*file)
               : NULL;
}

void wrapper_exec(struct arena *arena, const strings *wrapper, int file, struct error *error)
{
    char *const none[] = {NULL};
    strings argv = {0};
    vec_each (word, wrapper)
        vec_push(arena, &argv, *word);
    vec_push(arena, &argv, text_format(arena, "%d", file));
    if (fcntl(file, F_SETFD, 0) == 0)
        execve(argv.items[0], (char *const *)argv.items, none);
    *error = (struct error){0};
    error_add(error, true, "cannot execute %s", argv.items[0]);
}

struct exec_status *wrapper_resume(struct arena *arena, const char *argument, struct spec *spec)
{
    AUTO_CLOSE int file = (int)strtol(argument, NULL, 10);
    struct buffer bytes = {0};
    struct exec_status *exec_status = NULL;
    if (file > STDERR_FILENO && lseek(file, sizeof *exec_status, SEEK_SET) >= 0 &&
        io_read_all(arena, file, MAX_SPEC_BYTES, &bytes) && spec_decode(arena, bytes, spec) &&
        (exec_status = map_exec_status(file)))
        exec_status->error = (struct error){0};
    return exec_status;
}

/* Carries a task through a wrapper program; see exec_wrapper.h. Only sbx ever writes the file: it
 * is closed and unmapped before the command starts. */
#include "sandbox/exec_wrapper.h"

#include "base/io.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static struct birth *map_birth(int file)
{
    void *birth = mmap(NULL, sizeof(struct birth), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    return birth == MAP_FAILED ? NULL : birth;
}

struct birth *wrapper_prepare(const struct task *task, const char *program, int *file)
{
    AUTO_ARENA struct arena arena = {0};
    const char *path = text_format(&arena, "%s/task", task->private_tmp);
    struct buffer bytes = task_encode(&arena, task);
    struct birth *birth = arena_alloc(&arena, 1, sizeof *birth);
    error_add(&birth->error, false,
              "%s did not start the command; any reason that it gave is on standard error",
              program);
    *file = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    return *file >= 0 && unlink(path) == 0 && io_write_all(*file, birth, sizeof *birth) &&
                   io_write_all(*file, bytes.data, bytes.length)
               ? map_birth(*file)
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

struct birth *wrapper_resume(struct arena *arena, const char *argument, struct task *task)
{
    AUTO_CLOSE int file = (int)strtol(argument, NULL, 10);
    struct buffer bytes = {0};
    struct birth *birth = NULL;
    if (file > STDERR_FILENO && lseek(file, sizeof *birth, SEEK_SET) >= 0 &&
        io_read_all(arena, file, MAX_TASK_BYTES, &bytes) && task_decode(arena, bytes, task) &&
        (birth = map_birth(file)))
        birth->error = (struct error){0};
    return birth;
}

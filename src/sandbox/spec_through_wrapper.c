/* Passes a spec through a wrapper program; see spec_through_wrapper.h. Only sbx can write the file,
 * because it is closed and unmapped before the command starts. */
#include "sandbox/spec_through_wrapper.h"

#include "base/io.h"
#include "sandbox/command.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static void *map_status(int file)
{
    return mmap(NULL, sizeof(struct exec_status), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
}

void *exec_wrapper_prepare(struct arena *arena, const struct spec *spec,
                           struct exec_wrapper *wrapper)
{
    const char *path = text_format(arena, "%s/spec", spec->private_tmp);
    struct buffer bytes = spec_encode(arena, spec);
    int file = wrapper->file = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    vec_each (word, &spec->wrapper)
        vec_push(arena, &wrapper->argv, *word);
    vec_push(arena, &wrapper->argv, text_format(arena, "%d", file));
    return file >= 0 && unlink(path) == 0 &&
                   lseek(file, sizeof(struct exec_status), SEEK_SET) >= 0 &&
                   io_write_all(file, bytes.data, bytes.length)
               ? map_status(file)
               : MAP_FAILED;
}

struct exec_status *exec_wrapper_resume(struct arena *arena, const char *argument,
                                        struct spec *spec)
{
    AUTO_CLOSE int file = (int)strtol(argument, NULL, 10);
    struct buffer bytes = {0};
    if (file <= STDERR_FILENO || lseek(file, sizeof(struct exec_status), SEEK_SET) < 0 ||
        !io_read_all(arena, file, MAX_SPEC_BYTES, &bytes) || !spec_decode(arena, bytes, spec))
        return NULL;
    void *status = map_status(file);
    return status == MAP_FAILED ? NULL : status;
}

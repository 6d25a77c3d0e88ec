/* Prints what a session's server has written to its standard error, each part once; see
 * session_dir.h. Runs in the verbs, outside the sandbox. */
#include "cmd/session/session_dir.h"

#include "base/io.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_NOTE_BYTES = 1 << 20
};

/* The server appends without a lock, so truncating the file could lose a note. Truncate it only
 * when it has grown too long. */
static struct buffer take_notes(const struct session *session)
{
    struct buffer notes = {0};
    struct stat all;
    struct stat mark;
    AUTO_CLOSE int fd = openat(session->directory, "notes", O_RDWR | O_CLOEXEC);
    AUTO_CLOSE int printed = session_open_file(session, "passed", O_RDWR);
    bool marked = printed >= 0 && flock(printed, LOCK_EX) == 0 && fstat(printed, &mark) == 0;
    if (fd < 0 || fstat(fd, &all) < 0)
        return notes;
    off_t start = marked && mark.st_size <= all.st_size ? mark.st_size : 0;
    if (lseek(fd, start, SEEK_SET) < 0)
        return notes;
    io_read_all(session->arena, fd, MAX_NOTE_BYTES, &notes); /* print a partial read too */
    off_t end = start + (off_t)notes.length;
    if (all.st_size > MAX_NOTE_BYTES && ftruncate(fd, 0) == 0)
        end = 0;
    if (!marked || ftruncate(printed, end) < 0)
        buffer_format(session->arena, &notes, "sbx: these notes may be shown again\n");
    return notes;
}

void session_print_notes(const struct session *session)
{
    struct stat status;
    if (fstatat(session->directory, "notes", &status, 0) < 0 || status.st_size == 0)
        return;
    struct buffer notes = take_notes(session);
    io_write_all(STDERR_FILENO, notes.data, notes.length);
}

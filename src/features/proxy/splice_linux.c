/* Moves data with splice(2) on Linux; see relay.h. */
#include "features/proxy/relay.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    PIPE_BYTES = 256 * 1024
};

bool splice_open(int ends[2])
{
    if (pipe2(ends, O_NONBLOCK) < 0)
        return false;
    /* This fails when the user's pipe quota is used up; the pipe still works at its default
     * size. */
    (void)fcntl(ends[0], F_SETPIPE_SZ, PIPE_BYTES);
    return true;
}

ssize_t splice_move(int from, int to, size_t length)
{
    return splice(from, NULL, to, NULL, length, SPLICE_F_NONBLOCK);
}

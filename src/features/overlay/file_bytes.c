/* Compares and copies the content of regular files. Both skip holes, of which a command can make
 * terabytes at no cost. Runs in the child of owner_run. */
#include "features/overlay/internal.h"

enum {
    CHUNK_BYTES = 32 << 10
};

static off_t next_data(int fd, off_t from, off_t size)
{
    off_t found = lseek(fd, from, SEEK_DATA);
    return found >= 0 ? found : errno == ENXIO ? size : from;
}

bool file_same_bytes(int old, int new, off_t size)
{
    char left[CHUNK_BYTES];
    char right[CHUNK_BYTES];
    for (off_t at = 0; at < size;) {
        at = smaller(next_data(old, at, size), next_data(new, at, size));
        ssize_t length = pread(old, left, sizeof left, at);
        if (length < 0 || (length == 0 && at < size) ||
            pread(new, right, sizeof right, at) != length ||
            memcmp(left, right, (size_t)length) != 0)
            return false;
        at += length;
    }
    return true;
}

static bool copy_range(int from, int to, off_t at, off_t end)
{
    char chunk[CHUNK_BYTES];
    if (lseek(to, at, SEEK_SET) < 0)
        return false;
    for (ssize_t length = 1; at < end && length > 0; at += length)
        if ((length = pread(from, chunk, (size_t)smaller(end - at, CHUNK_BYTES), at)) < 0 ||
            !io_write_all(to, chunk, (size_t)length))
            return false;
    return true;
}

bool file_copy_bytes(int from, int to, off_t size)
{
    for (off_t end = 0; end < size;) {
        off_t start = lseek(from, end, SEEK_DATA);
        if (start < 0 || (end = lseek(from, start, SEEK_HOLE)) < 0)
            return errno == ENXIO && ftruncate(to, size) == 0;
        if (!copy_range(from, to, start, smaller(end, size)))
            return false;
    }
    return true;
}

/* Copies a spool to its host file; see output_spool.h.
 *
 * The kernel does not say which bytes of a file have changed. So growth is found by fstat(2) on a
 * timer, and rewriting by a checksum when the command has ended. */
#include "run/output_spool.h"

#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define SHORTEST_INTERVAL (2 * MILLISECOND)
#define LIMITED_INTERVAL (10 * MILLISECOND) /* the longest under output_size */
#define LONGEST_INTERVAL (40 * MILLISECOND)
/* How long a command may go on with a full spool before it counts as having passed file_size. */
#define FULL_TIMEOUT (500 * MILLISECOND)

enum {
    BLOCK_BYTES = 256 << 10,
    PAGE_BYTES = 4096,
    STAT_BLOCK_BYTES = 512,
    SMALL_WINDOW_BYTES = 16 << 20,
    LARGE_WINDOW_BYTES = 1 << 30,
    MIN_FREE_BYTES = 64 << 20
};

/* A file system that reports no size, such as ramfs, is taken to have room. */
static int64_t free_bytes(int fd)
{
    struct statvfs space;
    if (fstatvfs(fd, &space) < 0)
        return 0;
    return space.f_blocks ? (int64_t)space.f_bavail * (int64_t)space.f_frsize : UNLIMITED;
}

/* The host file's own file system comes first, so that a write fails when it would outside. */
static int create(struct arena *arena, const struct pump *pump, const char *only, bool on_disk)
{
    const char *beside = pump->path ? path_parent(arena, pump->path) : NULL;
    const char *directories[] = {only ? only : beside, "/var/tmp", "/tmp"};
    for (size_t i = directories[0] ? 0 : 1; i < (only ? 1 : COUNT(directories)); i++) {
        AUTO_CLOSE int fd = spool_create(arena, directories[i], only || i > 0, on_disk);
        if (fd >= 0 && free_bytes(fd) >= MIN_FREE_BYTES)
            return io_take(&fd);
    }
    return -1;
}

bool spool_has_room(int host)
{
    return free_bytes(host) >= MIN_FREE_BYTES;
}

int spool_open(struct arena *arena, struct spool *spool, struct pump *pump, const char *directory,
               const struct spec_options *options)
{
    int flags = fcntl(pump->to, F_GETFL);
    if (flags < 0 || !spool_has_room(pump->to))
        return -1;
    /* A cgroup charges a tmpfs file to its writer, and cannot reclaim it. */
    AUTO_CLOSE int fd = create(arena, pump, directory, options->controllers & CONTROL_MEMORY);
    /* Go's os.Create and fopen's "w+" open /dev/stdout with O_RDWR, so the spool is readable.
     * Landlock lets a file be reopened only with the access that its descriptor has. */
    int mode = options->handled_rights & RIGHT_READ ? O_RDWR : flags & O_ACCMODE;
    bool limits_memory = options->limits.memory_bytes != UNLIMITED;
    const char *link = text_format(arena, "/proc/self/fd/%d", fd);
    AUTO_CLOSE int command_fd = fd < 0 ? -1 : open(link, mode | (flags & O_APPEND) | O_CLOEXEC);
    mode_t readers = options->change_ids ? S_IRUSR | S_IROTH : S_IRUSR;
    /* The access time stays 0 until the command reads or maps the spool. */
    if (command_fd < 0 || fchmod(fd, S_IWUSR | readers) < 0 ||
        futimens(fd, (struct timespec[]){{0}, {.tv_nsec = UTIME_OMIT}}) < 0)
        return -1;
    *spool = (struct spool){.pump = pump,
                            .arena = arena,
                            .fd = io_take(&fd),
                            .command_fd = io_take(&command_fd),
                            .appends = flags & O_APPEND,
                            .freed = {BLOCK_BYTES, BLOCK_BYTES}, /* formats patch their headers */
                            .window = (flags & O_ACCMODE) == O_RDWR ? UNLIMITED
                                      : limits_memory               ? SMALL_WINDOW_BYTES
                                                                    : LARGE_WINDOW_BYTES,
                            .full_since = NEVER,
                            .interval = SHORTEST_INTERVAL,
                            .next_check = clock_now() + LIMITED_INTERVAL};
    return spool->command_fd;
}

/* Records errno as the reason why the output is incomplete. */
static bool record_failure(struct spool *spool)
{
    spool->pump->failure = errno;
    spool->discards = true;
    return false;
}

/* A sum of 32-bit words, each multiplied by a hash of its position. It is linear, so ranges can be
 * added and subtracted in any order, and a hole counts for nothing. */
static uint64_t checksum(const char *bytes, size_t length, off_t offset)
{
    uint64_t sum = 0;
    for (size_t done = 0; done < length;) {
        uint64_t at = (uint64_t)offset + done;
        uint32_t word = 0;
        size_t skipped = at % sizeof word;
        size_t taken = (size_t)smaller((int64_t)(sizeof word - skipped), (int64_t)(length - done));
        if (taken == sizeof word)
            memcpy(&word, bytes + done, sizeof word);
        else
            memcpy((char *)&word + skipped, bytes + done, taken);
        uint64_t weight = (at / sizeof word + 1) * 0x9e3779b97f4a7c15;
        sum += word * ((weight ^ weight >> 29) | 1);
        done += taken;
    }
    return sum;
}

/* Reads up to a block of [from, to) into the buffer, and stops where a hole begins. Returns 0 at
 * the end or after an error. */
static size_t read_block(struct spool *spool, off_t from, off_t to)
{
    if (from >= to)
        return 0;
    to = from + smaller(to - from, BLOCK_BYTES);
    /* SEEK_HOLE walks the whole extent, so its result is cached. */
    if (from < spool->extent.from || to > spool->extent.to)
        spool->extent = (struct byte_range){from, lseek(spool->fd, from, SEEK_HOLE)};
    size_t wanted = (size_t)((spool->extent.to > from ? smaller(to, spool->extent.to) : to) - from);
    if (!spool->buffer)
        spool->buffer = arena_alloc(spool->arena, BLOCK_BYTES, 1);
    ssize_t got = pread(spool->fd, spool->buffer, wanted, from);
    if (got < 0)
        record_failure(spool);
    return (size_t)larger(got, 0);
}

/* The first offset in [from, to) that is not in a hole, or `to`. */
static off_t next_data(const struct spool *spool, off_t from, off_t to)
{
    off_t found = lseek(spool->fd, from, SEEK_DATA);
    return found >= 0 ? smaller(found, to) : errno == ENXIO ? to : from;
}

/* Notes where `length` more bytes went, given the host file's offset before they were written. */
static void advance(struct spool *spool, off_t before, off_t length)
{
    if (spool->copied == 0)
        spool->base = before;
    spool->appends |= before != spool->base + spool->copied ||
                      lseek(spool->pump->to, 0, SEEK_CUR) != before + length;
    spool->copied += length;
    if (!spool->appends)
        spool->placed = spool->copied;
}

/* Leaves a hole in the host file too, so that ftruncate(2) to a terabyte stays cheap. */
static bool copy_hole(struct spool *spool)
{
    struct pump *pump = spool->pump;
    struct stat host;
    off_t length = next_data(spool, spool->copied, spool->size) - spool->copied;
    if (length == 0 || fstat(pump->to, &host) < 0)
        return false;
    off_t allowed = (off_t)pump_admit(spool->arena, pump, NULL, (size_t)smaller(length, SSIZE_MAX));
    off_t before = lseek(pump->to, 0, SEEK_CUR);
    off_t end = (fcntl(pump->to, F_GETFL) & O_APPEND ? host.st_size : before) + allowed;
    spool->discards = allowed < length;
    spool->tail_length = 0;
    spool->window = UNLIMITED; /* a file that is sized first is then filled in any order */
    if ((end > host.st_size && ftruncate(pump->to, end) < 0) || lseek(pump->to, end, SEEK_SET) < 0)
        record_failure(spool);
    else
        advance(spool, before, allowed);
    return true;
}

/* Returns whether anything was copied. Unless `size` is known to lie between two writes, the copy
 * ends with a line, so that another writer's lines do not land inside one. */
static bool copy_block(struct spool *spool, bool size_is_settled)
{
    struct pump *pump = spool->pump;
    if (spool->discards || spool->copied >= spool->size)
        return false;
    if (copy_hole(spool))
        return true;
    size_t length = read_block(spool, spool->copied, spool->size);
    bool reaches_end = spool->copied + (off_t)length == spool->size;
    if (!size_is_settled || !reaches_end) {
        size_t lines = length;
        while (lines > 0 && spool->buffer[lines - 1] != '\n')
            lines--;
        length = lines > 0 || (reaches_end && length < BLOCK_BYTES) ? lines : length;
    }
    if (length == 0)
        return false;
    size_t allowed = pump_admit(spool->arena, pump, spool->buffer, length);
    off_t before = lseek(pump->to, 0, SEEK_CUR);
    if (!io_write_all(pump->to, spool->buffer, allowed))
        return record_failure(spool);
    spool->discards = allowed < length;
    /* Binary formats such as zip go back to patch what they wrote. */
    if (memchr(spool->buffer, '\0', allowed))
        spool->window = larger(spool->window, LARGE_WINDOW_BYTES);
    spool->checksum += checksum(spool->buffer, allowed, spool->copied);
    spool->tail_length = (size_t)smaller((int64_t)allowed, SPOOL_TAIL_BYTES);
    memcpy(spool->tail, spool->buffer + allowed - spool->tail_length, spool->tail_length);
    advance(spool, before, (off_t)allowed);
    return true;
}

/* Writes the buffer over the host file's copy of it. In a freed block, a NUL is taken for a byte
 * that the command did not rewrite. */
static bool rewrite_block(struct spool *spool, off_t offset, size_t length)
{
    const char *bytes = spool->buffer;
    struct captured *captured = spool->pump->captured;
    bool freed = offset >= spool->freed.from && offset < spool->freed.to;
    if (freed)
        spool->warning = "the command rewrote a part of its output file that sbx no longer held; "
                         "some of those bytes, such as NULs, may not have been copied";
    for (size_t at = 0, count = 0; at < length; at += count + 1) {
        off_t place = offset + (off_t)at;
        count = freed ? strnlen(bytes + at, length - at) : length;
        errno = ENOSPC; /* the cause of a short write */
        if (count > 0 &&
            pwrite(spool->pump->to, bytes + at, count, spool->base + place) != (ssize_t)count)
            return record_failure(spool);
        if (captured && place < (off_t)captured->bytes.length)
            memcpy(captured->bytes.data + place, bytes + at,
                   (size_t)smaller((int64_t)count, (off_t)captured->bytes.length - place));
    }
    return true;
}

/* Punches a hole over the oldest copied block, if it is outside the window or space is running low.
 * Returns whether it did. */
static bool free_block(struct spool *spool)
{
    if (spool->discards || spool->copied - spool->freed.to < BLOCK_BYTES)
        return false;
    int64_t window = spool->appends && !spool->was_read ? SMALL_WINDOW_BYTES : spool->window;
    int64_t spare = larger(free_bytes(spool->fd) - MIN_FREE_BYTES, 0) / 2;
    if (window == UNLIMITED && spool->allocated < spare)
        return false;
    off_t end = spool->copied - smaller(window, spare);
    off_t from = next_data(spool, spool->freed.to, spool->copied);
    size_t length = end - from < BLOCK_BYTES ? 0 : read_block(spool, from, end);
    struct byte_range block = {from, from + (off_t)length};
    if (length == 0)
        return false;
    /* The block may have been rewritten since it was copied. */
    if ((block.to <= spool->placed && !rewrite_block(spool, from, length)) ||
        !spool_punch_hole(spool->fd, block))
        return false;
    spool->checksum -= checksum(spool->buffer, length, from);
    spool->freed.to = block.to;
    return true;
}

/* Frees faster than copy_block copies, so that the space in use goes down. */
static bool free_blocks(struct spool *spool)
{
    int count = 0;
    while (count < 4 && free_block(spool))
        count++;
    return count > 0;
}

/* A hole that sbx did not punch may stand where a truncation has removed copied bytes. */
static void rewrite_hole(struct spool *spool, off_t from, off_t to)
{
    if (from >= to)
        return;
    struct buffer *captured = spool->pump->captured ? &spool->pump->captured->bytes : NULL;
    if (captured && from < (off_t)captured->length)
        memset(captured->data + from, 0, (size_t)(smaller(to, (off_t)captured->length) - from));
    if (spool_punch_hole(spool->pump->to,
                         (struct byte_range){spool->base + from, spool->base + to}))
        return;
    for (size_t length;
         (length = read_block(spool, from, to)) > 0 && rewrite_block(spool, from, length);)
        from += (off_t)length;
}

/* Returns the checksum of the spool up to `end`. With `rewrite`, copies that part again. */
static uint64_t scan(struct spool *spool, off_t end, bool rewrite)
{
    uint64_t sum = 0;
    for (off_t at = 0; at < end;) {
        off_t data = next_data(spool, at, end);
        if (rewrite) {
            rewrite_hole(spool, at, smaller(data, spool->freed.from));
            rewrite_hole(spool, larger(at, spool->freed.to), data);
        }
        at = data;
        /* A block lies wholly inside or wholly outside the freed range. */
        off_t boundary = at < spool->freed.from ? spool->freed.from
                         : at < spool->freed.to ? spool->freed.to
                                                : end;
        size_t length = read_block(spool, at, smaller(end, boundary));
        if (length == 0 || (rewrite && !rewrite_block(spool, at, length)))
            break;
        sum += checksum(spool->buffer, length, at);
        at += (off_t)length;
    }
    return sum;
}

static bool tail_is_unchanged(const struct spool *spool)
{
    char now[SPOOL_TAIL_BYTES];
    size_t length = spool->tail_length;
    return pread(spool->fd, now, length, spool->copied - (off_t)length) == (ssize_t)length &&
           memcmp(now, spool->tail, length) == 0;
}

/* The command has truncated the spool, and may have written to it again. The host file follows
 * only if all that it loses is this command's; otherwise the spool's new content is added. */
static void follow_truncation(struct spool *spool)
{
    struct pump *pump = spool->pump;
    struct stat host;
    off_t end = spool->base + spool->copied;
    spool->appends |=
        fstat(pump->to, &host) < 0 || host.st_size != end || lseek(pump->to, 0, SEEK_CUR) != end;
    /* What was freed cannot be copied again, so it stays. */
    bool keeps = !spool->appends && smaller(spool->freed.to, spool->size) > spool->freed.from;
    off_t kept = keeps ? spool->size : 0;
    spool->freed.to = keeps ? smaller(spool->freed.to, kept) : spool->freed.from;
    if (!spool->appends) {
        if (ftruncate(pump->to, spool->base + kept) < 0 ||
            lseek(pump->to, spool->base + kept, SEEK_SET) < 0)
            record_failure(spool);
        pump_take_back(pump, kept, spool->copied);
    }
    spool->copied = spool->placed = kept;
    spool->checksum = scan(spool, kept, true);
    spool->tail_length = 0;
}

/* Reads the spool's size, and deals with a truncation. */
static void measure(struct spool *spool)
{
    struct stat status;
    struct byte_limit *output = spool->pump->shared;
    struct byte_limit *file = &spool->pump->own;
    if (fstat(spool->fd, &status) < 0) {
        record_failure(spool);
        return;
    }
    spool->size = status.st_size;
    spool->allocated = status.st_blocks * STAT_BLOCK_BYTES;
    spool->was_read |= status.st_atime != 0;
    if (spool->was_read)
        spool->window = UNLIMITED;
    if (spool->size < spool->copied || (spool->appends && !tail_is_unchanged(spool)))
        follow_truncation(spool);
    /* fallocate(2) can take disk space without changing the size. File systems preallocate too. */
    int64_t reserved = (spool->allocated - MIN_FREE_BYTES) / 2;
    if (reserved > larger(spool->size, smaller(output->left, file->left))) {
        (output->left <= file->left ? output : file)->exceeded = true;
        spool->discards = true;
    }
    /* Do not let the command run on while the part within the limit is copied. */
    output->exceeded |= spool->size - spool->copied > output->left;
}

void spool_step(struct spool *spool)
{
    nanos now = clock_now();
    if (!spool->pump || now < spool->next_check)
        return;
    off_t size_before = spool->size;
    bool busy = false;
    if (!spool->discards) {
        measure(spool);
        /* During a write(2), the size grows a page at a time. */
        busy = copy_block(spool, spool->size == size_before || spool->size % PAGE_BYTES != 0);
        busy |= free_blocks(spool);
        /* With O_APPEND, the command's offset follows the truncations and stays below file_size. */
        if (spool->discards)
            fcntl(spool->command_fd, F_SETFL, O_APPEND);
    }
    /* Past the limit, the spool is cut back so that it holds no more than the limit. */
    int64_t left = spool->discards ? 0 : spool->pump->shared->left;
    if (spool->discards || (left != UNLIMITED && spool->size - spool->copied - 1 > left))
        if (ftruncate(spool->fd, spool->discards ? 0 : spool->copied + left + 1) < 0)
            record_failure(spool);

    spool->full_since = spool_is_full(spool) ? smaller(spool->full_since, now) : NEVER;
    spool->pump->own.exceeded |= now - spool->full_since > FULL_TIMEOUT;
    nanos longest = left == UNLIMITED ? LONGEST_INTERVAL : LIMITED_INTERVAL;
    spool->interval =
        busy || spool->discards ? SHORTEST_INTERVAL : smaller(2 * spool->interval, longest);
    spool->next_check = busy && spool->copied < spool->size ? now : now + spool->interval;
}

void spool_finish(struct spool *spool)
{
    if (!spool->discards)
        measure(spool);
    if (spool->was_read && spool->freed.to > spool->freed.from)
        spool->warning = "the command read its output file, of which sbx no longer held a part; "
                         "that part read as NUL bytes";
    if (spool->discards || scan(spool, spool->copied, false) == spool->checksum)
        return;
    scan(spool, spool->placed, true);
    if (spool->placed < spool->copied)
        spool->warning = "the command rewrote its output file, which is open for appending or has "
                         "another writer; the earlier bytes were kept";
}

bool spool_flush(struct spool *spool)
{
    if (!copy_block(spool, true))
        return false;
    free_blocks(spool);
    return true;
}

bool spool_is_full(const struct spool *spool)
{
    return !spool->discards && spool->size - spool->copied >= spool->pump->own.left;
}

int spool_detach(struct spool *spool)
{
    fcntl(spool->command_fd, F_SETFL, O_APPEND); /* as in spool_step */
    io_close(&spool->command_fd);
    int fd = spool_is_open_elsewhere(spool->fd) ? io_take(&spool->fd) : -1;
    spool_close(spool);
    return fd;
}

void spool_close(struct spool *spool)
{
    if (!spool->pump)
        return;
    io_close(&spool->fd);
    io_close(&spool->command_fd);
    spool->pump = NULL;
}

bool spool_discard(int fd)
{
    return ftruncate(fd, 0) < 0 || spool_is_open_elsewhere(fd);
}

/* The system calls behind a spool; see output_spool.h. */
#include "run/output_spool.h"

#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/vfs.h>
#include <unistd.h>

int spool_create(struct arena *arena, const char *directory, bool may_name, bool on_disk)
{
    struct statfs system;
    if (on_disk && (statfs(directory, &system) < 0 || system.f_type == TMPFS_MAGIC ||
                    system.f_type == RAMFS_MAGIC))
        return -1;
    /* O_EXCL keeps the command from giving the file a name with linkat(2). */
    AUTO_CLOSE int fd = open(directory, O_TMPFILE | O_EXCL | O_RDWR | O_NOATIME | O_CLOEXEC, 0);
    /* NFS has no O_TMPFILE, nor has overlayfs before Linux 6.10. */
    if (fd < 0 && errno == EOPNOTSUPP && may_name) {
        char *name = path_join(arena, directory, "sbx-spool-XXXXXX");
        if ((fd = mkostemp(name, O_NOATIME | O_CLOEXEC)) >= 0 && unlink(name) < 0)
            return -1;
    }
    return fd >= 0 && fchmod(fd, S_IRUSR | S_IWUSR) == 0 ? io_take(&fd) : -1;
}

bool spool_punch_hole(int fd, struct byte_range range)
{
    return fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, range.from,
                     range.to - range.from) == 0;
}

/* The kernel grants a write lease only on a file's sole open file description. An open(2) during
 * the lease would send SIGIO, which kills; SIGURG is ignored. */
bool spool_is_open_elsewhere(int fd)
{
    return fcntl(fd, F_SETSIG, SIGURG) < 0 || fcntl(fd, F_SETLEASE, F_WRLCK) < 0 ||
           fcntl(fd, F_SETLEASE, F_UNLCK) < 0;
}

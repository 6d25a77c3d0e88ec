/* What the tree is using now, from /proc; see usage.h. Trusts only the kernel: a process's name and
 * its files' names are the command's to choose, and are never searched for fields. */
#include "init/usage.h"

#include "util/io.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/kcmp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum {
    KIB = 1024,
    BLOCK_BYTES = 512
};

struct memory_file {
    ino_t inode;
    int64_t bytes;
};

struct look {
    struct arena arena;
    struct usage *usage;
    dev_t anonymous; /* the kernel's own tmpfs, which holds memfds and shared mappings */
    VEC(struct memory_file) files;
    pids mappers; /* those that have shared memory resident */
};

static bool is_gone(void)
{
    return errno == ENOENT || errno == ESRCH;
}

static bool read_proc(pid_t pid, const char *name, char *text, size_t size)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return io_read_small(AT_FDCWD, path, text, size);
}

/* `label` starts with a newline, which the kernel escapes in any name. */
static int64_t field(const char *text, const char *label)
{
    const char *found = strstr(text, label);
    return found ? strtoll(found + strlen(label), NULL, 10) : 0;
}

/* A process whose first thread has exited shows its memory only under the others. */
static pid_t living_thread(struct arena *arena, pid_t pid)
{
    AUTO_CLOSEDIR DIR *threads =
        io_open_directory(AT_FDCWD, text_format(arena, "/proc/%d/task", pid));
    for (const struct dirent *entry; threads && (entry = io_next_entry(threads));)
        if (strtol(entry->d_name, NULL, 10) != pid)
            return (pid_t)strtol(entry->d_name, NULL, 10);
    return pid;
}

static void find_memory_files(struct look *look, pid_t pid)
{
    AUTO_CLOSEDIR DIR *fds =
        io_open_directory(AT_FDCWD, text_format(&look->arena, "/proc/%d/fd", pid));
    for (const struct dirent *entry; fds && (entry = io_next_entry(fds));) {
        /* Without DONT_SYNC, a descriptor on a stalled network file system would stall init. */
        struct statx file;
        if (statx(dirfd(fds), entry->d_name, AT_STATX_DONT_SYNC, STATX_INO | STATX_BLOCKS, &file) ==
                0 &&
            makedev(file.stx_dev_major, file.stx_dev_minor) == look->anonymous)
            vec_push(&look->arena, &look->files,
                     (struct memory_file){file.stx_ino, (int64_t)file.stx_blocks * BLOCK_BYTES});
    }
}

static int by_inode(const void *a, const void *b)
{
    ino_t left = ((const struct memory_file *)a)->inode;
    ino_t right = ((const struct memory_file *)b)->inode;
    return (left > right) - (left < right);
}

/* Whether a mapping's first line, "RANGE MODE OFFSET MAJOR:MINOR INODE NAME", is of shared memory
 * that is not already counted as a file or a segment. */
static bool is_uncounted(const struct look *look, char *line, bool segments_counted)
{
    char *at = line;
    for (int skipped = 0; skipped < 3; skipped++)
        at += strcspn(at, " ") + (strchr(at, ' ') != NULL);
    unsigned long major = strtoul(at, &at, 16);
    unsigned long minor = strtoul(at + (*at == ':'), &at, 16);
    struct memory_file file = {.inode = strtoul(at, &at, 10)};
    if (makedev((unsigned)major, (unsigned)minor) != look->anonymous)
        return false;
    if (text_starts(at + strspn(at, " "), "/SYSV"))
        return !segments_counted;
    return look->files.count == 0 ||
           !bsearch(&file, look->files.items, look->files.count, sizeof file, by_inode);
}

static void count_shared_mappings(struct look *look, pid_t pid, bool segments_counted)
{
    AUTO_FCLOSE FILE *maps = fopen(text_format(&look->arena, "/proc/%d/smaps", pid), "re");
    AUTO_FREE char *line = NULL;
    size_t size = 0;
    for (bool counts = false; maps && getline(&line, &size, maps) > 0;)
        if (line[strcspn(line, ":-")] == '-')
            counts = is_uncounted(look, line, segments_counted);
        else if (counts && (text_starts(line, "Pss:") || text_starts(line, "Swap:")))
            look->usage->shared_bytes += KIB * strtoll(strchr(line, ':') + 1, NULL, 10);
}

static void count_shared(struct look *look, bool own_segments)
{
    if (look->files.count > 1)
        qsort(look->files.items, look->files.count, sizeof *look->files.items, by_inode);
    vec_each (file, &look->files)
        if (file == look->files.items || file->inode != file[-1].inode)
            look->usage->shared_bytes += file->bytes;
    struct shm_info segments;
    bool counted = own_segments && shmctl(0, SHM_INFO, (struct shmid_ds *)&segments) >= 0;
    if (counted)
        look->usage->shared_bytes += (int64_t)(segments.shm_rss + segments.shm_swp) * getpagesize();
    vec_each (pid, &look->mappers)
        count_shared_mappings(look, *pid, counted);
}

static bool count_process(struct look *look, pid_t pid, bool exact)
{
    char status[8192];
    if (!read_proc(pid, "status", status, sizeof status))
        return is_gone();
    struct usage *usage = look->usage;
    usage->processes++;
    usage->threads += field(status, "\nThreads:");
    if (!strstr(status, "\nVmRSS:") && field(status, "\nThreads:") > 1 &&
        !read_proc(pid = living_thread(&look->arena, pid), "status", status, sizeof status))
        return is_gone();

    int64_t kib = field(status, "\nRssAnon:") + field(status, "\nVmSwap:");
    usage->mapped_bytes = larger(usage->mapped_bytes, KIB * field(status, "\nRssFile:"));
    if (exact) {
        /* Between vfork and exec, a child shows all of its parent's memory as its own. */
        if (syscall(SYS_kcmp, pid, (pid_t)field(status, "\nPPid:"), KCMP_VM, 0, 0) == 0)
            return true;
        char rollup[2048];
        if (read_proc(pid, "smaps_rollup", rollup, sizeof rollup) && strstr(rollup, "\nPss_Anon:"))
            kib = field(rollup, "\nPss_Anon:") + field(rollup, "\nSwapPss:");
        else if (is_gone())
            kib = 0;
        find_memory_files(look, pid);
        if (field(status, "\nRssShmem:") > 0)
            vec_push(&look->arena, &look->mappers, pid);
    }
    usage->private_bytes += KIB * (kib + field(status, "\nVmPTE:"));
    return true;
}

static bool find_anonymous_device(dev_t *device)
{
    AUTO_CLOSE int fd = memfd_create("probe", MFD_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return false;
    *device = status.st_dev;
    return true;
}

bool usage_of_memory(const struct tree *tree, bool exact, struct usage *usage)
{
    struct look look = {.usage = usage};
    pids list = {0};
    *usage = (struct usage){0};
    bool seen =
        tree_list(tree, &look.arena, &list) && (!exact || find_anonymous_device(&look.anonymous));
    for (size_t i = 0; seen && i < list.count; i++)
        seen = count_process(&look, list.items[i], exact);
    if (seen && exact)
        count_shared(&look, tree->options->own_namespaces);
    arena_release(&look.arena);
    return seen;
}

static nanos own_cpu(pid_t pid)
{
    clockid_t clock = 0;
    return clock_getcpuclockid(pid, &clock) == 0 ? clock_read(clock) : 0;
}

/* cutime and cstime are the 14th and 15th fields after the name's closing parenthesis. */
static nanos waited_for_cpu(char *stat)
{
    char *at = strrchr(stat, ')');
    for (int skipped = 0; at && skipped < 14; skipped++)
        at = strchr(at + 1, ' ');
    if (!at)
        return 0;
    int64_t ticks = strtoll(at, &at, 10);
    return (ticks + strtoll(at, NULL, 10)) * (SECOND / sysconf(_SC_CLK_TCK));
}

bool usage_of_cpu(const struct tree *tree, nanos *cpu)
{
    if (tree->traced) {
        *cpu = tree->ended_cpu;
        vec_each (pid, &tree->followed)
            *cpu += own_cpu(*pid);
        return true;
    }
    AUTO_ARENA struct arena arena = {0};
    pids list = {0};
    struct rusage reaped;
    if (getrusage(RUSAGE_CHILDREN, &reaped) < 0 || !tree_list(tree, &arena, &list))
        return false;
    *cpu = clock_from_timeval(reaped.ru_utime) + clock_from_timeval(reaped.ru_stime);
    vec_each (pid, &list) {
        char stat[1024];
        if (read_proc(*pid, "stat", stat, sizeof stat))
            *cpu += waited_for_cpu(stat) + own_cpu(*pid);
        else if (!is_gone())
            return false;
    }
    return true;
}

int64_t usage_machine_shared_bytes(void)
{
    struct sysinfo machine;
    return sysinfo(&machine) == 0 ? (int64_t)(machine.sharedram * machine.mem_unit) : 0;
}

int64_t usage_maxrss_unit(void)
{
    return KIB;
}

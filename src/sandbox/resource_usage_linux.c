/* Resource usage from /proc; see resource_usage.h. Trusts only the kernel: the command chooses the
 * names of its processes and files, so those are never searched for fields. */
#include "sandbox/resource_usage.h"

#include "base/io.h"
#include "base/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/kcmp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* So that the sum of the sizes, which the command chooses, cannot overflow. */
#define LARGEST_MAPPING (INT64_C(1) << 40)

enum {
    KIB = 1024,
    BLOCK_BYTES = 512,
    USUAL_STATUS_BYTES = 8192,
    PIPE_PAGES = 17, /* the default capacity, and a page for the kernel's structures */
    SEMAPHORE_BYTES = 64,
    CHANNEL_SOCKETS = 2, /* init's end, and a batch worker's */
    USUAL_SOCKET_BYTES = 208 * KIB,
};

struct memory_file {
    ino_t inode;
    int64_t bytes;
};

typedef VEC(struct memory_file) memory_files;

/* Sizes in bytes; all 0 for a process that has exited. */
struct process_memory {
    pid_t tgid;
    pid_t pid; /* of a thread that still has the memory */
    pid_t parent;
    int64_t threads;
    int64_t anonymous;
    int64_t tables;
    int64_t shared;
    int64_t mapped;
    int64_t resident;
    int64_t fd_slots;
};

struct sample {
    struct arena arena;
    VEC(struct process_memory) processes;
    dev_t shmem_device; /* the kernel's own tmpfs, which holds memfds and shared mappings */
    ino_t input;
    memory_files files;
    memory_files pipes;
    memory_files sockets;  /* each with a size of 1 */
    memory_files mappings; /* shared ones of no file or segment, each with its end as its size */
};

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

static void add_memory_file(struct sample *sample, int directory, const char *name)
{
    /* Without DONT_SYNC, a descriptor on a stalled network file system would stall init. */
    struct statx file;
    if (statx(directory, name, AT_STATX_DONT_SYNC | AT_EMPTY_PATH,
              STATX_TYPE | STATX_INO | STATX_BLOCKS, &file) < 0)
        return;
    if (S_ISFIFO(file.stx_mode))
        vec_push(&sample->arena, &sample->pipes,
                 (struct memory_file){file.stx_ino, (int64_t)PIPE_PAGES * getpagesize()});
    else if (S_ISSOCK(file.stx_mode))
        vec_push(&sample->arena, &sample->sockets, (struct memory_file){file.stx_ino, 1});
    else if (makedev(file.stx_dev_major, file.stx_dev_minor) == sample->shmem_device)
        vec_push(&sample->arena, &sample->files,
                 (struct memory_file){file.stx_ino, file.stx_ino == sample->input
                                                        ? 0
                                                        : (int64_t)file.stx_blocks * BLOCK_BYTES});
}

/* An undumpable process's fd directory belongs to root. CAP_SYS_PTRACE still lets init list fdinfo
 * and copy each descriptor. */
static void find_memory_files(struct sample *sample, pid_t pid)
{
    struct arena *arena = &sample->arena;
    AUTO_CLOSEDIR DIR *fds = io_open_directory(AT_FDCWD, text_format(arena, "/proc/%d/fd", pid));
    AUTO_CLOSE int pidfd = fds ? -1 : (int)syscall(SYS_pidfd_open, pid, 0);
    if (pidfd >= 0)
        fds = io_open_directory(AT_FDCWD, text_format(arena, "/proc/%d/fdinfo", pid));
    for (const struct dirent *entry; fds && (entry = io_next_entry(fds));) {
        long number = strtol(entry->d_name, NULL, 10);
        AUTO_CLOSE int copy = pidfd < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, pidfd, number, 0);
        add_memory_file(sample, copy < 0 ? dirfd(fds) : copy, copy < 0 ? entry->d_name : "");
    }
}

static int by_inode(const void *a, const void *b)
{
    ino_t left = ((const struct memory_file *)a)->inode;
    ino_t right = ((const struct memory_file *)b)->inode;
    return (left > right) - (left < right);
}

/* Sorts the files, and adds up their sizes with each counted once, at its largest. */
static int64_t sum_distinct(memory_files *files)
{
    int64_t bytes = 0;
    if (files->count > 1)
        qsort(files->items, files->count, sizeof *files->items, by_inode);
    vec_each (file, files) {
        int64_t counted = file > files->items && file->inode == file[-1].inode ? file[-1].bytes : 0;
        file->bytes = larger(file->bytes, counted);
        bytes += file->bytes - counted;
    }
    return bytes;
}

/* Whether a mapping's first line, "RANGE MODE OFFSET MAJOR:MINOR INODE NAME", is of shared memory
 * that is not already counted as a file or a segment. If so, it is added to `mappings`. */
static bool add_mapping(struct sample *sample, char *line, bool segments_counted)
{
    char *at = line;
    uint64_t start = strtoull(at, &at, 16);
    uint64_t length = strtoull(at + 1, &at, 16) - start;
    uint64_t offset = strtoull(at + strlen(" rw-s"), &at, 16);
    unsigned long major = strtoul(at, &at, 16);
    unsigned long minor = strtoul(at + (*at == ':'), &at, 16);
    struct memory_file file = {strtoul(at, &at, 10),
                               smaller((int64_t)((offset + length) & INT64_MAX), LARGEST_MAPPING)};
    if (makedev((unsigned)major, (unsigned)minor) != sample->shmem_device)
        return false;
    bool counted =
        text_starts(at + strspn(at, " "), "/SYSV")
            ? segments_counted
            : sample->files.count > 0 &&
                  bsearch(&file, sample->files.items, sample->files.count, sizeof file, by_inode);
    if (!counted)
        vec_push(&sample->arena, &sample->mappings, file);
    return !counted;
}

/* With no shared page resident, the mappings are listed from `maps`, which is cheaper. */
static int64_t shared_mappings_pss(struct sample *sample, const struct process_memory *memory,
                                   bool segments_counted)
{
    const char *name = memory->shared > 0 ? "smaps" : "maps";
    AUTO_FCLOSE FILE *maps =
        fopen(text_format(&sample->arena, "/proc/%d/%s", memory->pid, name), "re");
    AUTO_FREE char *line = NULL;
    size_t size = 0;
    int64_t bytes = 0;
    for (bool counts = false; maps && getline(&line, &size, maps) > 0;)
        if (line[strcspn(line, ":-")] == '-')
            counts = add_mapping(sample, line, segments_counted);
        else if (counts && (text_starts(line, "Pss:") || text_starts(line, "Swap:")))
            bytes += KIB * strtoll(strchr(line, ':') + 1, NULL, 10);
    return bytes;
}

/* Returns the bytes in memfds and System V segments, and sets each process's `shared` to its
 * proportional share of the other shared mappings. */
static int64_t count_shared(struct sample *sample, bool own_segments)
{
    int64_t bytes = sum_distinct(&sample->files);
    struct shm_info segments;
    bool counted = own_segments && shmctl(0, SHM_INFO, (struct shmid_ds *)&segments) >= 0;
    if (counted)
        bytes += (int64_t)(segments.shm_rss + segments.shm_swp) * getpagesize();
    vec_each (memory, &sample->processes)
        memory->shared = shared_mappings_pss(sample, memory, counted);
    return bytes;
}

/* Returns /proc/PID/status, or NULL. A long Groups line can push the sizes past `room`. */
static const char *read_status(struct arena *arena, pid_t pid, char room[USUAL_STATUS_BYTES])
{
    struct buffer whole = {0};
    if (!procfs_read(pid, "status", room, USUAL_STATUS_BYTES))
        return NULL;
    if (strlen(room) < USUAL_STATUS_BYTES - 1)
        return room;
    return io_read_file(arena, AT_FDCWD, text_format(arena, "/proc/%d/status", pid), SIZE_MAX,
                        &whole)
               ? whole.data
               : NULL;
}

static bool read_memory(struct arena *arena, pid_t pid, struct process_memory *memory)
{
    char room[USUAL_STATUS_BYTES];
    const char *status = read_status(arena, pid, room);
    *memory = (struct process_memory){.tgid = pid, .pid = pid};
    if (!status)
        return procfs_is_gone();
    memory->threads = procfs_number(status, "\nThreads:");
    if (!strstr(status, "\nVmRSS:") && memory->threads > 1 &&
        !(status = read_status(arena, memory->pid = living_thread(arena, pid), room)))
        return procfs_is_gone();
    memory->parent = (pid_t)procfs_number(status, "\nPPid:");
    memory->anonymous =
        KIB * (procfs_number(status, "\nRssAnon:") + procfs_number(status, "\nVmSwap:"));
    memory->tables = KIB * procfs_number(status, "\nVmPTE:");
    memory->shared = KIB * procfs_number(status, "\nRssShmem:");
    memory->mapped = KIB * procfs_number(status, "\nRssFile:") + memory->shared;
    memory->resident = KIB * procfs_number(status, "\nVmRSS:");
    memory->fd_slots = procfs_number(status, "\nFDSize:");
    return true;
}

/* Replaces the anonymous size, which the kernel keeps only approximately, with the proportional one
 * (PSS). This walks the page tables. */
static void read_pss(struct process_memory *memory)
{
    char rollup[2048];
    struct proc_stat stat;
    /* Between vfork and exec, a child shows all of its parent's memory as its own. */
    if (syscall(SYS_kcmp, memory->pid, memory->parent, KCMP_VM, 0, 0) == 0)
        memory->anonymous = memory->tables = memory->shared = 0;
    else if (procfs_read(memory->pid, "smaps_rollup", rollup, sizeof rollup) &&
             strstr(rollup, "\nPss_Anon:"))
        memory->anonymous =
            KIB * (procfs_number(rollup, "\nPss_Anon:") + procfs_number(rollup, "\nSwapPss:"));
    /* Without CAP_SYS_PTRACE, an undumpable process has no PSS. Each page that it does not share
     * with its parent has cost it a fault. */
    else if (memory->parent != getpid() && procfs_stat(memory->pid, &stat))
        memory->anonymous = smaller(memory->anonymous, stat.faults * getpagesize());
}

/* When a process exits or execs during a sample, its share passes to processes that are read later
 * and would count twice. So each process is read again, and the smaller size is kept. */
static bool drop_released(struct arena *arena, struct process_memory *memory)
{
    struct process_memory now;
    if (!read_memory(arena, memory->pid, &now))
        return false;
    memory->anonymous = smaller(memory->anonymous, now.anonymous);
    memory->tables = smaller(memory->tables, now.tables);
    memory->shared = now.shared > 0 ? memory->shared : 0;
    return true;
}

static bool make_exact(struct sample *sample, bool own_segments, int64_t *shared_bytes)
{
    bool several = sample->processes.count > 1;
    struct stat status;
    AUTO_CLOSE int probe = memfd_create("probe", MFD_CLOEXEC);
    if (probe >= 0 && fstat(probe, &status) == 0)
        sample->shmem_device = status.st_dev;
    else if (sample->processes.count > 0)
        return false;
    vec_each (memory, &sample->processes) {
        read_pss(memory);
        find_memory_files(sample, memory->pid);
    }
    *shared_bytes = count_shared(sample, own_segments);
    vec_each (memory, &sample->processes) {
        if (several && !drop_released(&sample->arena, memory))
            return false;
        *shared_bytes += memory->shared;
    }
    return true;
}

/* The namespace's count includes sockets that are in flight, not yet accepted, or closed with data
 * unread. A sender can pass its buffer's size by one message, which is no larger than the buffer.
 * Without that count, the sockets that have a descriptor remain. */
static int64_t socket_capacity(const struct process_tree *tree, struct sample *sample)
{
    char text[256] = "\n";
    char size[32] = "";
    int64_t count = sum_distinct(&sample->sockets);
    if (tree->own_network &&
        io_read_small(AT_FDCWD, "/proc/self/net/sockstat", text + 1, sizeof text - 1))
        count =
            procfs_number(text, "\nsockets: used") - (tree->holds_channel ? CHANNEL_SOCKETS : 0);
    if (count <= 0)
        return 0;
    /* Some kernels show this file only in the first network namespace. */
    bool known = io_read_small(AT_FDCWD, "/proc/sys/net/core/wmem_default", size, sizeof size);
    return count * 2 * (known ? strtoll(size, NULL, 10) : USUAL_SOCKET_BYTES);
}

static int64_t buffer_capacity(const struct process_tree *tree, struct sample *sample, bool exact)
{
    struct seminfo semaphores = {0};
    int64_t bytes = sum_distinct(&sample->pipes) + socket_capacity(tree, sample);
    /* A shared mapping keeps the pages that no process has resident. */
    int64_t absent = sum_distinct(&sample->mappings);
    vec_each (memory, &sample->processes)
        absent -= memory->shared;
    bytes += larger(absent, 0);
    vec_each (memory, &sample->processes)
        bytes += exact ? 0 : memory->fd_slots * PIPE_PAGES * getpagesize();
    if (tree->options->own_namespaces && semctl(0, 0, SEM_INFO, &semaphores) >= 0)
        bytes += (int64_t)semaphores.semaem * SEMAPHORE_BYTES;
    return bytes;
}

/* Until its execve, the command's process holds only init's memory and sockets. */
static bool is_before_exec(const struct process_tree *tree, const pids *list)
{
    struct proc_stat stat;
    return list->count == 1 && list->items[0] == tree->command && !tree->exiting &&
           procfs_stat(tree->command, &stat) && stat.before_exec;
}

bool usage_of_memory(const struct process_tree *tree, bool exact, struct usage *usage)
{
    struct sample sample = {.input = tree->input};
    pids list = {0};
    *usage = (struct usage){0};
    bool seen = tree->empty || process_tree_list(tree, &sample.arena, &list);
    if (seen && is_before_exec(tree, &list)) {
        arena_release(&sample.arena);
        return true;
    }
    for (size_t i = 0; seen && i < list.count; i++) {
        struct process_memory memory;
        seen = read_memory(&sample.arena, list.items[i], &memory);
        usage->threads += memory.threads;
        if (list.items[i] == tree->exiting)
            usage->exiting_bytes = memory.resident;
        if (memory.threads > 0 && !process_tree_excludes(tree, list.items[i]))
            vec_push(&sample.arena, &sample.processes, memory);
    }
    seen = seen &&
           (!exact || make_exact(&sample, tree->options->own_namespaces, &usage->shared_bytes));
    vec_each (memory, &sample.processes) {
        usage->processes++;
        usage->private_bytes += memory->anonymous + memory->tables;
        if (memory->anonymous + memory->tables > usage->largest_bytes) {
            usage->largest_bytes = memory->anonymous + memory->tables;
            usage->largest = memory->parent == getpid() ? 0 : memory->tgid;
        }
        usage->mapped_bytes = larger(usage->mapped_bytes, memory->mapped);
    }
    if (tree->options->trace_forks)
        usage->buffer_bytes = buffer_capacity(tree, &sample, exact);
    arena_release(&sample.arena);
    return seen;
}

static nanos process_cpu(pid_t pid)
{
    clockid_t clock = 0;
    return clock_getcpuclockid(pid, &clock) == 0 ? clock_read(clock) : 0;
}

bool usage_of_activity(const struct process_tree *tree, struct activity *activity)
{
    const uint64_t odd_multiplier = 0x9e3779b97f4a7c15;
    AUTO_ARENA struct arena arena = {0};
    pids list = {0};
    *activity = (struct activity){0};
    if (!process_tree_list(tree, &arena, &list))
        return false;
    vec_each (pid, &list) {
        struct proc_stat stat;
        if (!procfs_stat(*pid, &stat))
            return false;
        activity->members = (activity->members + (uint64_t)stat.started_at) * odd_multiplier;
        activity->members = (activity->members + (uint64_t)*pid) * odd_multiplier;
        activity->threads += stat.threads;
        activity->faults += stat.faults;
        activity->resident_pages += stat.resident_pages;
    }
    return true;
}

bool usage_of_cpu(const struct process_tree *tree, nanos *cpu)
{
    if (tree->traced) {
        *cpu = tree->ended_cpu;
        vec_each (pid, &tree->tracees)
            *cpu += process_cpu(*pid);
        return true;
    }
    AUTO_ARENA struct arena arena = {0};
    pids list = {0};
    struct rusage reaped;
    if (getrusage(RUSAGE_CHILDREN, &reaped) < 0 || !process_tree_list(tree, &arena, &list))
        return false;
    *cpu = clock_from_timeval(reaped.ru_utime) + clock_from_timeval(reaped.ru_stime);
    vec_each (pid, &list) {
        struct proc_stat stat;
        if (procfs_stat(*pid, &stat))
            *cpu += stat.children_cpu + process_cpu(*pid);
        else if (!procfs_is_gone())
            return false;
    }
    return true;
}

int64_t usage_machine_shared_bytes(void)
{
    struct sysinfo machine;
    return sysinfo(&machine) == 0 ? (int64_t)(machine.sharedram * machine.mem_unit) : 0;
}

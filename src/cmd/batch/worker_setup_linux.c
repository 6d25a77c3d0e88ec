/* A batch worker's operations on Linux; see worker_setup.h. */
#include "cmd/batch/worker_setup.h"

#include "base/caps_and_id_maps.h"
#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

bool worker_setup_die_with_parent(pid_t parent)
{
    return prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent;
}

/* An ordinary user needs a user namespace to create network namespaces. No new capability stays
 * effective, since it would let a job's `stdout` open a file that the user made read-only. */
static bool enter_user_namespace(void)
{
    struct capabilities kept;
    if (!capabilities_get(&kept))
        return false;
    kept.permitted |= CAP_TO_MASK(CAP_SYS_ADMIN);
    return userns_enter() && capabilities_set(kept);
}

static bool enter_network_namespace(void)
{
    struct capabilities original;
    if (!capabilities_get(&original))
        return false;
    struct capabilities raised = original;
    raised.effective |= CAP_TO_MASK(CAP_SYS_ADMIN);
    return capabilities_set(raised) && unshare(CLONE_NEWNET) == 0 && capabilities_set(original);
}

static const char *read_table(struct arena *arena, int fd)
{
    struct buffer text = {0};
    return lseek(fd, 0, SEEK_SET) == 0 && io_read_all(arena, fd, SIZE_MAX, &text) ? text.data
                                                                                  : NULL;
}

/* A socket outlives its process only in flight on a Unix socket, which /proc/net/unix lists. */
bool worker_setup_new_network(bool root_caller, struct empty_network *network)
{
    static const char *const names[NETWORK_TABLES] = {"unix", "snmp", "snmp6", "netstat",
                                                      "ip6_flowlabel"};
    struct arena *arena = &network->arena;
    bool first = !network->when_new[0];
    if (first)
        memset(network->tables, -1, sizeof network->tables);
    arena_release(arena);
    if ((first && !root_caller && !enter_user_namespace()) || !enter_network_namespace())
        return false;
    for (size_t i = 0; i < NETWORK_TABLES; i++) {
        io_close(&network->tables[i]);
        int fd = open(text_format(arena, "/proc/self/net/%s", names[i]), O_RDONLY | O_CLOEXEC);
        network->tables[i] = fd;
        bool without_ipv6 = fd < 0 && errno == ENOENT && strchr(names[i], '6');
        if (!without_ipv6 && (fd < 0 || !(network->when_new[i] = read_table(arena, fd))))
            return false;
    }
    return true;
}

bool worker_setup_network_is_untouched(const struct empty_network *network)
{
    AUTO_ARENA struct arena arena = {0};
    for (size_t i = 0; i < NETWORK_TABLES; i++) {
        if (network->tables[i] < 0)
            continue;
        const char *now = read_table(&arena, network->tables[i]);
        if (!now || !text_equal(now, network->when_new[i]))
            return false;
    }
    return true;
}

/* Other C libraries do this as they free. */
void worker_setup_trim_heap(void)
{
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}

/* Without the seals, the command could grow the memfd past its memory limit. */
int worker_setup_input_file(const char *bytes, size_t length)
{
    AUTO_CLOSE int fd = memfd_create("input", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    return fd >= 0 && io_write_all(fd, bytes, length) && lseek(fd, 0, SEEK_SET) == 0 &&
                   fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK) == 0
               ? io_take(&fd)
               : -1;
}

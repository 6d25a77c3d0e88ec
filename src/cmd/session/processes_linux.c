/* Lists, measures and kills a session's processes. Runs in its PID 1, and trusts nothing that a
 * process controls; see pid1.h. */
#include "cmd/session/pid1.h"

#include "base/io.h"
#include "base/procfs.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define POLL_INTERVAL (5 * MILLISECOND)
#define LONGEST_GRACE (60 * SECOND)
/* Time for the inits to report that their commands were killed, and for killed processes to exit.
 */
#define EXIT_WAIT SECOND

enum {
    SMALL_BYTES = 16 << 20
};

typedef VEC(struct proc_stat) processes;

/* Lists every other process of the sandbox, sorted by process id. */
static bool list_processes(struct arena *arena, const struct process_tree *tree, processes *list)
{
    pids all = {0};
    struct proc_stat process;
    if (!process_tree_list(tree, arena, &all))
        return false;
    vec_each (pid, &all)
        if (procfs_stat(*pid, &process)) /* otherwise it has gone */
            vec_push(arena, list, process);
    return true;
}

/* Returns the memory of a process, other than files, with each page divided among the processes
 * that share it. This is slow. */
static int64_t proportional_memory(const struct proc_stat *process)
{
    char text[2048];
    if (!procfs_read(process->pid, "smaps_rollup", text, sizeof text))
        return process->resident_pages * getpagesize();
    return 1024 * (procfs_number(text, "\nPss_Anon:") + procfs_number(text, "\nPss_Shmem:") +
                   procfs_number(text, "\nSwapPss:"));
}

/* Reads the first 4095 bytes of a command line, which the process can set to anything. */
static strings read_cmdline(struct arena *arena, pid_t pid)
{
    char text[4096] = "";
    strings words = {0};
    AUTO_CLOSE int fd = open(text_format(arena, "/proc/%d/cmdline", pid), O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, text, sizeof text - 1);
    for (const char *at = text; at - text < length; at += strlen(at) + 1)
        vec_push(arena, &words, text_copy(arena, at));
    return words;
}

static int by_pid(const void *pid, const void *process)
{
    return *(const pid_t *)pid - ((const struct proc_stat *)process)->pid;
}

static struct proc_stat *find(const processes *all, pid_t pid)
{
    return all->count ? bsearch(&pid, all->items, all->count, sizeof *all->items, by_pid) : NULL;
}

/* Returns `top` if it is this process or an ancestor of it; otherwise the ancestor that is a child
 * of PID 1. */
static const struct proc_stat *ancestor(const processes *all, const struct proc_stat *process,
                                        pid_t top)
{
    /* /proc is not read atomically, so the parent links may form a cycle. */
    for (size_t steps = 0; process->pid != top && steps < all->count; steps++) {
        const struct proc_stat *parent = find(all, process->parent);
        if (!parent)
            break;
        process = parent;
    }
    return process;
}

static pids subtree_of(struct arena *arena, const processes *all, pid_t top)
{
    pids subtree = {0};
    vec_each (process, all)
        if (ancestor(all, process, top)->pid == top)
            vec_push(arena, &subtree, process->pid);
    return subtree;
}

static void signal_each(const pids *list, int signo)
{
    vec_each (pid, list)
        kill(*pid, signo);
}

int64_t session_init_tmp_bytes(const struct session_init *init)
{
    struct statvfs space;
    return fstatvfs(init->loop.fds.scratch, &space) < 0
               ? -1
               : (int64_t)((space.f_blocks - space.f_bfree) * space.f_frsize);
}

/* When temporary files alone exceed the memory limit, spare a small command that has not added to
 * them, so that the user can run rm. */
static bool may_make_room(const struct session_init *init)
{
    struct usage usage;
    if (session_init_tmp_bytes(init) > init->tmp_before ||
        init->tmp_before < init->whole.options.limits.memory_bytes / 2 ||
        !usage_of_memory(&init->loop.tree, true, &usage))
        return false;
    int64_t held = usage.private_bytes + usage.shared_bytes;
    return held < smaller(SMALL_BYTES, init->whole.options.limits.memory_bytes / 4);
}

/* Samples again: a command's own init may have killed it since the last sample, and no other
 * process should then die. `listed` is the sum over the process list, which misses some memory. */
static bool is_within_limit(const struct session_init *init, enum limit_id limit, int64_t listed)
{
    const struct limits *limits = &init->whole.options.limits;
    struct usage usage;
    if (limit != LIMIT_MEMORY)
        return listed <= limits->processes && usage_of_memory(&init->loop.tree, false, &usage) &&
               usage.threads <= limits->processes;
    int64_t tmp = session_init_tmp_bytes(init);
    int64_t room = limits->memory_bytes + limits->swap_bytes - tmp;
    return tmp >= 0 && listed <= room && usage_of_memory(&init->loop.tree, true, &usage) &&
           usage.private_bytes + usage.shared_bytes +
                   watchdog_buffer_charge(&init->loop.watchdog, &usage) <=
               room;
}

void processes_kill_largest(struct session_init *init, enum limit_id limit)
{
    AUTO_ARENA struct arena arena = {0};
    processes all = {0};
    if (!list_processes(&arena, &init->loop.tree, &all) || all.count == 0) {
        process_tree_signal(&init->loop.tree, SIGKILL);
        return;
    }
    int64_t *sums = arena_alloc(&arena, all.count, sizeof *sums);
    int64_t listed = 0;
    ptrdiff_t largest = 0;
    vec_each (process, &all) {
        ptrdiff_t top = ancestor(&all, process, 0) - all.items;
        int64_t share = limit == LIMIT_MEMORY ? proportional_memory(process) : process->threads;
        listed += share;
        sums[top] += share;
        largest = sums[top] > sums[largest] ? top : largest;
    }
    if (is_within_limit(init, limit, listed))
        return;
    if (limit == LIMIT_MEMORY && may_make_room(init)) {
        init->sample_from = clock_now() + 4 * POLL_INTERVAL;
        return;
    }
    pid_t victim = all.items[largest].pid;
    struct command_slot *slot = session_init_slot_of(init, victim);
    pids subtree = subtree_of(&arena, &all, victim);
    if (slot && limit == LIMIT_MEMORY)
        slot->used_bytes = init->loop.watchdog.used_bytes;
    if (slot)
        slot->hit[limit] = true;
    vec_each (pid, &subtree)
        kill(*pid, slot && *pid == victim ? SIGCHLD : SIGKILL);
    /* We get SIGCHLD only for our own children, so track only those. */
    init->evicted = all.items[largest].parent == 1 ? victim : 0;
}

static nanos end_of_grace(const struct session_init *init, int signo)
{
    return clock_now() +
           (signo == SIGKILL ? 0 : smaller(init->whole.options.limits.grace, LONGEST_GRACE));
}

void processes_kill_all(struct session_init *init)
{
    kill(-1, SIGKILL);
    /* Otherwise each init's exit would trigger this again, and kill commands that started since. */
    for (size_t i = 0; i < MAX_COMMANDS; i++)
        init->shared->slots[i].settled = true;
}

void processes_terminate_all(struct session_init *init, int signo)
{
    nanos kill_at = end_of_grace(init, signo);
    for (size_t i = 0; signo != SIGKILL && i < MAX_COMMANDS; i++)
        init->shared->slots[i].killed_by_owner = true;
    process_tree_signal(&init->loop.tree, signo);
    process_tree_signal(&init->loop.tree, SIGCONT);
    while (!init->loop.tree.empty && clock_now() < kill_at + 2 * EXIT_WAIT) {
        if (clock_now() >= kill_at + EXIT_WAIT)
            processes_kill_all(init);
        else if (clock_now() >= kill_at)
            process_tree_signal(&init->loop.tree, SIGKILL);
        session_init_wait(init, clock_now() + POLL_INTERVAL);
    }
}

static bool is_dead(const struct proc_stat *process)
{
    return !process || (process->state == 'Z' && process->threads <= 1);
}

/* Removes processes that have exited from the list, because their ids may be reused. */
static bool any_alive(const struct session_init *init, pids *list)
{
    AUTO_ARENA struct arena arena = {0};
    processes all = {0};
    list_processes(&arena, &init->loop.tree, &all);
    for (size_t i = list->count; i-- > 0;)
        if (is_dead(find(&all, list->items[i])))
            list->items[i] = list->items[--list->count];
    return list->count > 0;
}

static bool kill_subtree(struct arena *arena, struct session_init *init, const processes *all,
                         pid_t pid, struct error *error)
{
    pids subtree = subtree_of(arena, all, pid);
    nanos kill_at = end_of_grace(init, SIGTERM);
    struct command_slot *slot = session_init_slot_of(init, find(all, pid)->parent);
    if (slot)
        slot->killed_by_owner = true;
    signal_each(&subtree, SIGTERM);
    signal_each(&subtree, SIGCONT);
    while (any_alive(init, &subtree) && clock_now() < kill_at + EXIT_WAIT) {
        if (clock_now() >= kill_at)
            signal_each(&subtree, SIGKILL);
        session_init_wait(init, clock_now() + POLL_INTERVAL);
    }
    return subtree.count == 0 || fail(error, "process %d was killed, but has not ended yet", pid);
}

/* Sends one signal to a process, to the process group that it leads, or to all if `pid` is 0. */
static bool send_signal(struct session_init *init, const processes *all, pid_t pid, bool group,
                        int signo, struct error *error)
{
    vec_each (process, all) {
        if ((pid && process->pid != pid) || session_init_slot_of(init, process->pid))
            continue;
        if (kill(group ? -process->pid : process->pid, signo) < 0 && (pid || errno != ESRCH))
            return fail_errno(error, "cannot signal process %d", process->pid);
    }
    return true;
}

static bool handle_kill(struct arena *arena, struct session_init *init, const processes *all,
                        int client, struct error *error)
{
    struct packet asked;
    if (!protocol_receive(arena, client, &asked, NULL, error))
        return false;
    pid_t pid = (pid_t)fields_number(&asked.fields, "pid", 0);
    int signo = (int)fields_number(&asked.fields, "signal", 0);
    if (pid && (!find(all, pid) || session_init_slot_of(init, pid)))
        return fail(error, "the session has no process %d; `sbx session ps` lists them", pid);
    if (signo)
        return send_signal(init, all, pid, fields_number(&asked.fields, "group", 0), signo, error);
    if (pid)
        return kill_subtree(arena, init, all, pid, error);
    processes_terminate_all(init, SIGTERM);
    return init->loop.tree.empty ||
           fail(error, "the processes were killed, but have not ended yet");
}

static bool is_shown(const struct session_init *init, const struct proc_stat *process)
{
    return !is_dead(process) && !session_init_slot_of(init, process->pid);
}

/* Each process's fields begin with "pid". */
static void list(struct arena *arena, const struct session_init *init, const processes *all,
                 fields *answer)
{
    vec_each (process, all) {
        if (!is_shown(init, process))
            continue;
        strings arguments = read_cmdline(arena, process->pid);
        fields_add_number(arena, answer, "pid", process->pid);
        fields_add_number(arena, answer, "parent",
                          session_init_slot_of(init, process->parent) ? 1 : process->parent);
        fields_add_number(arena, answer, "threads", process->threads);
        fields_add_number(arena, answer, "memory", process->resident_pages * getpagesize());
        fields_add_number(arena, answer, "cpu", process->cpu);
        fields_add_number(arena, answer, "age",
                          larger(clock_read(CLOCK_BOOTTIME) - process->started_at, 0));
        fields_add_all(arena, answer, "argument", &arguments);
    }
}

static bool collect_stats(struct arena *arena, const struct session_init *init,
                          const processes *all, fields *answer, struct error *error)
{
    struct usage usage;
    int64_t tmp = session_init_tmp_bytes(init);
    nanos cpu = 0;
    if (!usage_of_memory(&init->loop.tree, true, &usage) || !usage_of_cpu(&init->loop.tree, &cpu) ||
        tmp < 0)
        return fail_errno(error, "cannot measure the session");
    int64_t shown = 0;
    vec_each (process, all)
        shown += is_shown(init, process);
    fields_add_number(arena, answer, "processes", shown);
    fields_add_number(arena, answer, "commands", init->shared->commands);
    fields_add_number(arena, answer, "running", init->shared->running);
    fields_add_number(arena, answer, "memory", usage.private_bytes + usage.shared_bytes + tmp);
    fields_add_number(arena, answer, "tmp", tmp);
    fields_add_number(arena, answer, "cpu", cpu);
    return true;
}

void processes_answer(struct session_init *init, enum packet_kind kind, int client)
{
    AUTO_ARENA struct arena arena = {0};
    struct packet answer = {.kind = PACKET_ANSWER};
    struct error error = {0};
    processes all = {0};
    if (!list_processes(&arena, &init->loop.tree, &all))
        error_add(&error, true, "cannot list the session's processes");
    else if (kind == PACKET_PS)
        list(&arena, init, &all, &answer.fields);
    else if (kind == PACKET_STATS)
        collect_stats(&arena, init, &all, &answer.fields, &error);
    else
        handle_kill(&arena, init, &all, client, &error);
    if (error.count)
        protocol_refuse(client, &error);
    else
        protocol_send(client, &answer, NULL, 0);
}

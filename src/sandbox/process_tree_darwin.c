/* The command's tree of processes on macOS; see process_tree.h. Runs in init, and trusts only the
 * kernel.
 *
 * An orphan goes to launchd, not to init. So the tree is init's descendants, its session, and
 * whatever is under this run's Seatbelt profile, which no process can leave. */
#include "sandbox/process_tree.h"

#include <errno.h>
#include <libproc.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

/* From the C library, which has no header for them. The answer is 0 if the operation is allowed. */
int sandbox_check(pid_t pid, const char *operation, int filter, ...);
extern const int SANDBOX_CHECK_NO_REPORT;

enum {
    FILTER_GLOBAL_NAME = 2,
    SPARE_PIDS = 256
};

struct process {
    pid_t pid;
    pid_t parent;
    bool listed;
};

static bool may_look_up(pid_t pid, const char *name)
{
    return sandbox_check(pid, "mach-lookup", FILTER_GLOBAL_NAME | SANDBOX_CHECK_NO_REPORT, name) ==
           0;
}

/* Only this run's profile allows one name and denies the other. The denial is checked first, so
 * that an unrelated process that confines itself between the two checks does not match. */
static bool is_marked(const struct process_tree *tree, const char *unmarked, pid_t pid)
{
    return *tree->mark && !may_look_up(pid, unmarked) && may_look_up(pid, tree->mark);
}

static bool list_machine(struct arena *arena, pids *all)
{
    for (int count = proc_listallpids(NULL, 0); count > 0;) {
        all->capacity = (size_t)count + SPARE_PIDS;
        all->items = arena_alloc(arena, all->capacity, sizeof(pid_t));
        count = proc_listallpids(all->items, (int)(all->capacity * sizeof(pid_t)));
        if (count > 0 && (all->count = (size_t)count) < all->capacity)
            return true;
    }
    return false;
}

bool process_tree_list(const struct process_tree *tree, struct arena *arena, pids *list)
{
    const char *unmarked = text_format(arena, "%s-not", tree->mark);
    VEC(struct process) others = {0};
    pids all = {0};
    pid_t init = getpid();
    if (!list_machine(arena, &all))
        return false;
    for (size_t i = all.count; i-- > 0;) { /* the kernel lists the newest first */
        struct proc_bsdshortinfo info;
        pid_t pid = all.items[i];
        /* Zombies have no such record. A process that init may not signal cannot be killed. */
        if (pid <= 1 || pid == init || kill(pid, 0) < 0 ||
            proc_pidinfo(pid, PROC_PIDT_SHORTBSDINFO, 0, &info, sizeof info) != sizeof info)
            continue;
        pid_t parent = (pid_t)info.pbsi_ppid;
        if (parent == init || getsid(pid) == init || is_marked(tree, unmarked, pid))
            vec_push(arena, list, pid);
        else
            vec_push(arena, &others, (struct process){.pid = pid, .parent = parent});
    }
    for (size_t i = 0; i < list->count; i++)
        vec_each (other, &others)
            if (!other->listed && other->parent == list->items[i]) {
                other->listed = true;
                vec_push(arena, list, other->pid);
            }
    return true;
}

bool process_tree_open(struct arena *arena, const struct spec *spec, struct process_tree *tree,
                       struct error *error)
{
    pids all = {0};
    *tree =
        (struct process_tree){.arena = arena, .options = &spec->options, .mark = spec->private_tmp};
    return list_machine(arena, &all) || fail_errno(error, "cannot list processes");
}

/* macOS cannot trace forks, so `traced` stays false. */
pid_t process_tree_spawn(struct process_tree *tree, int cgroup, bool may_block, void (*run)(void *),
                         void *data)
{
    (void)tree, (void)may_block;
    errno = ENOTSUP;
    pid_t pid = cgroup < 0 ? fork() : -1;
    if (pid == 0)
        run(data);
    return pid;
}

bool process_tree_next_event(struct process_tree *tree, bool wait, struct process_event *event)
{
    *event = (struct process_event){0};
    event->pid = wait4(-1, &event->status, WUNTRACED | (wait ? 0 : WNOHANG), &event->usage);
    if (event->pid < 0 && errno != EINTR) {
        AUTO_ARENA struct arena arena = {0};
        pids orphans = {0};
        tree->empty = process_tree_list(tree, &arena, &orphans) && orphans.count == 0;
        if (wait && !tree->empty)
            nanosleep(&(struct timespec){.tv_nsec = MILLISECOND}, NULL);
    }
    if (event->pid <= 0)
        return false;
    event->kind = WIFSTOPPED(event->status) ? PROCESS_STOPPED : PROCESS_ENDED;
    event->signal = WIFSTOPPED(event->status)    ? WSTOPSIG(event->status)
                    : WIFSIGNALED(event->status) ? WTERMSIG(event->status)
                                                 : 0;
    return true;
}

bool process_tree_is_busy(const struct process_tree *tree)
{
    AUTO_ARENA struct arena arena = {0};
    pids list = {0};
    process_tree_list(tree, &arena, &list);
    vec_each (pid, &list) {
        struct proc_taskinfo task;
        if (proc_pidinfo(*pid, PROC_PIDTASKINFO, 0, &task, sizeof task) == sizeof task &&
            task.pti_numrunning > 0)
            return true;
    }
    return false;
}

/* A process that is missed is listed the next time, and the caller tries again. */
void process_tree_signal(const struct process_tree *tree, int signo)
{
    AUTO_ARENA struct arena arena = {0};
    pids list = {0};
    process_tree_list(tree, &arena, &list);
    vec_each (pid, &list)
        kill(*pid, signo);
}

/* The native back end; see namespaces.h. This file has the clone, and the list of init's set-up
 * steps. It trusts the plan. */
#include "sandbox/namespaces.h"

#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool blocked(struct native *native, const char *what)
{
    native->obstacle = OBSTACLE_BACKEND;
    return fail_errno(&native->error, "cannot %s", what);
}

static bool write_maps(const struct plan *plan, const char *process)
{
    const struct task_options *options = &plan->task.options;
    struct arena *arena = plan->arena;
    return (options->change_ids || io_write_small(AT_FDCWD, "/proc/self/setgroups", "deny")) &&
           io_write_small(AT_FDCWD, text_format(arena, "/proc/%s/uid_map", process),
                          text_format(arena, "%u %u 1", options->uid, plan->host_uid)) &&
           io_write_small(AT_FDCWD, text_format(arena, "/proc/%s/gid_map", process),
                          text_format(arena, "%u %u 1", options->gid, plan->host_gid));
}

/* An ordinary user may map only its own ids, and init does that itself. Root's supervisor maps an
 * unused id instead; init then makes its files under that id, and gives up uid 0 for good as it
 * starts the command. */
static bool take_identity(struct native *native)
{
    const struct task_options *options = &native->plan->task.options;
    if (!options->change_ids)
        return write_maps(native->plan, "self") ||
               blocked(native, "map the ids in a user namespace");
    char mapped = 0;
    gid_t gid = options->gid;
    if (read(native->channel, &mapped, 1) != 1 || syscall(SYS_setgroups, 0, NULL) < 0 ||
        syscall(SYS_setresgid, gid, gid, gid) < 0)
        return blocked(native, "give up root's groups");
    setfsuid(options->uid);
    return (uid_t)setfsuid((uid_t)-1) == options->uid ||
           blocked(native, "change the file-system id");
}

static bool name_host(struct native *native)
{
    const char *name = native->plan->hostname;
    return sethostname(name, strlen(name)) == 0 || blocked(native, "use the new user namespace");
}

static bool open_sources(struct native *native)
{
    return sources_open(native, true);
}

static _Noreturn void become_init(struct native *native, struct launch *launch,
                                  const struct rlimit *files)
{
    static const struct {
        bool (*run)(struct native *);
        const char *name;
    } steps[] = {
        {take_identity, "ids mapped"}, /* before any file is made, which needs a mapped owner */
        {netns_begin, "network begun"},      {name_host, "host named"},
        {open_sources, "host paths opened"}, /* while the old root can still be seen */
        {root_build, "root built"},          {netns_join, "network joined"},
    };
    struct task *task = &native->plan->task;
    io_close(&launch->supervisor_end); /* or init would not see the supervisor die */
    message_step(native->channel, task, "namespaces made");
    mode_t callers_mask = umask(0);
    for (size_t i = 0; i < COUNT(steps); i++) {
        if (!steps[i].run(native))
            init_fail(native->channel, native->obstacle, &native->error);
        message_step(native->channel, task, steps[i].name);
    }
    umask(callers_mask);
    if (setrlimit(RLIMIT_NOFILE, files) < 0 &&
        !fail_errno(&native->error, "cannot restore the descriptor limit"))
        init_fail(native->channel, OBSTACLE_NONE, &native->error);
    launch->fds.scratch = native->scratch;
    init_run(task, launch->fds);
}

static bool clone_init(struct native *native, struct launch *launch, const struct rlimit *files)
{
    const struct plan *plan = native->plan;
    if (plan->task.options.change_ids && !sources_open(native, false))
        return false;
    /* With a cgroup, the command gets that namespace later, so that its own group is the top. */
    long flags = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS |
                 (plan->cgroup_path ? 0 : CLONE_NEWCGROUP);
    native->netns.wanted = plan->network != NETWORK_HOST && !launch->lent_network;
    native->netns.alone = !launch->stock;
    launch->pid = (pid_t)syscall(SYS_clone, flags | SIGCHLD, NULL, NULL, NULL, NULL);
    if (launch->pid == 0)
        become_init(native, launch, files);
    if (launch->pid < 0 && (errno == EAGAIN || errno == ENOMEM))
        return fail_errno(&native->error, "cannot start init");
    if (launch->pid < 0)
        return blocked(native, "make a user namespace");
    if (!plan->task.options.change_ids ||
        (write_maps(plan, text_format(plan->arena, "%d", launch->pid)) &&
         io_send(launch->supervisor_end, "", 1, NULL, 0)))
        return true;
    native->obstacle = OBSTACLE_ID_MAP;
    return fail_errno(&native->error, "no unused id can be mapped here");
}

bool native_launch(struct plan *plan, struct launch *launch, struct error *error)
{
    struct native native = {.plan = plan, .channel = launch->fds.channel, .scratch = -1};
    native.sources = arena_alloc(plan->arena, 2 * plan->mounts.count, sizeof(int));
    memset(native.sources, -1, 2 * plan->mounts.count * sizeof(int));
    native.stores = native.sources + plan->mounts.count;
    native.stocked = arena_alloc(plan->arena, plan->mounts.count, sizeof *native.stocked);
    stock_choose(&native, launch->stock);

    /* Each mount holds a descriptor during set-up. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) < 0 ||
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max}) < 0)
        return fail_errno(error, "cannot raise the descriptor limit");
    bool started = clone_init(&native, launch, &files);
    sources_close(&native);
    launch->obstacle = native.obstacle;
    if (!started)
        fail_with(error, NULL, &native.error);
    return (setrlimit(RLIMIT_NOFILE, &files) == 0 ||
            fail_errno(error, "cannot restore the descriptor limit")) &&
           started;
}

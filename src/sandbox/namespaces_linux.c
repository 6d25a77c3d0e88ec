/* The native back end; see namespaces.h. This file has the clone, and the list of init's set-up
 * steps. It trusts the plan. */
#include "sandbox/namespaces.h"

#include "base/credentials.h"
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

static bool blocked(struct setup *setup, const char *what)
{
    setup->fallback_reason = FALLBACK_BACKEND;
    return fail_errno(&setup->error, "cannot %s", what);
}

static bool write_maps(const struct plan *plan, pid_t pid)
{
    const struct spec_options *options = &plan->spec.options;
    return userns_map_ids(pid, options->uid, plan->host_uid, options->gid, plan->host_gid);
}

/* An ordinary user may map only its own ids, and init does that itself. Root's supervisor maps an
 * unused id instead; init then makes its files under that id, and gives up uid 0 for good as it
 * starts the command. */
static bool take_identity(struct setup *setup)
{
    const struct spec_options *options = &setup->plan->spec.options;
    if (!options->change_ids)
        return write_maps(setup->plan, 0) || blocked(setup, "map the ids in a user namespace");
    char mapped = 0;
    gid_t gid = options->gid;
    if (read(setup->channel, &mapped, 1) != 1 || syscall(SYS_setgroups, 0, NULL) < 0 ||
        syscall(SYS_setresgid, gid, gid, gid) < 0)
        return blocked(setup, "give up root's groups");
    setfsuid(options->uid);
    return (uid_t)setfsuid((uid_t)-1) == options->uid ||
           blocked(setup, "change the file-system id");
}

static bool name_host(struct setup *setup)
{
    const char *name = setup->plan->hostname;
    return sethostname(name, strlen(name)) == 0 || blocked(setup, "use the new user namespace");
}

static bool open_sources(struct setup *setup)
{
    return sources_open(setup, true);
}

static _Noreturn void become_init(struct setup *setup, struct launch *launch,
                                  const struct rlimit *files)
{
    static const struct {
        bool (*run)(struct setup *);
        const char *name;
    } steps[] = {
        {take_identity, "ids mapped"}, /* before any file is made, which needs a mapped owner */
        {netns_begin, "network begun"},      {name_host, "host named"},
        {open_sources, "host paths opened"}, /* while the old root can still be seen */
        {root_build, "root built"},          {netns_join, "network joined"},
    };
    struct spec *spec = &setup->plan->spec;
    io_close(&launch->supervisor_end); /* or init would not see the supervisor die */
    message_step(setup->channel, spec, "namespaces made");
    mode_t callers_mask = umask(0);
    for (size_t i = 0; i < COUNT(steps); i++) {
        if (!steps[i].run(setup))
            init_fail(setup->channel, setup->fallback_reason, &setup->error);
        message_step(setup->channel, spec, steps[i].name);
    }
    umask(callers_mask);
    if (setrlimit(RLIMIT_NOFILE, files) < 0 &&
        !fail_errno(&setup->error, "cannot restore the descriptor limit"))
        init_fail(setup->channel, FALLBACK_NONE, &setup->error);
    launch->fds.scratch = setup->scratch;
    init_run(spec, launch->fds);
}

static bool clone_init(struct setup *setup, struct launch *launch, const struct rlimit *files)
{
    const struct plan *plan = setup->plan;
    if (plan->spec.options.change_ids && !sources_open(setup, false))
        return false;
    /* With a cgroup, the command gets that namespace later, so that its own group is the top. */
    long flags = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS |
                 (plan->cgroup_path ? 0 : CLONE_NEWCGROUP);
    setup->netns.wanted = plan->network != NETWORK_HOST && !launch->shared_netns;
    setup->netns.alone = !launch->root_template;
    launch->pid = (pid_t)syscall(SYS_clone, flags | SIGCHLD, NULL, NULL, NULL, NULL);
    if (launch->pid == 0)
        become_init(setup, launch, files);
    if (launch->pid < 0 && (errno == EAGAIN || errno == ENOMEM))
        return fail_errno(&setup->error, "cannot start init");
    if (launch->pid < 0)
        return blocked(setup, "make a user namespace");
    if (!plan->spec.options.change_ids ||
        (write_maps(plan, launch->pid) && io_send(launch->supervisor_end, "", 1, NULL, 0)))
        return true;
    setup->fallback_reason = FALLBACK_ID_MAP;
    return fail_errno(&setup->error, "no unused id can be mapped here");
}

bool native_launch(struct plan *plan, struct launch *launch, struct error *error)
{
    struct setup setup = {.plan = plan, .channel = launch->fds.channel, .scratch = -1};
    setup.sources = arena_alloc(plan->arena, 2 * plan->mounts.count, sizeof(int));
    memset(setup.sources, -1, 2 * plan->mounts.count * sizeof(int));
    setup.stores = setup.sources + plan->mounts.count;
    setup.in_template = arena_alloc(plan->arena, plan->mounts.count, sizeof *setup.in_template);
    root_template_choose(&setup, launch->root_template);

    /* Each mount holds a descriptor during set-up. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) < 0 ||
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max}) < 0)
        return fail_errno(error, "cannot raise the descriptor limit");
    bool started = clone_init(&setup, launch, &files);
    sources_close(&setup);
    launch->fallback_reason = setup.fallback_reason;
    if (!started)
        fail_with(error, NULL, &setup.error);
    return (setrlimit(RLIMIT_NOFILE, &files) == 0 ||
            fail_errno(error, "cannot restore the descriptor limit")) &&
           started;
}

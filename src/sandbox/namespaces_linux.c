/* Clones init into new namespaces, and lists the steps of its set-up; see launch_in_namespaces in
 * launch.h. It trusts the spec. */
#include "sandbox/namespaces.h"

#include "base/caps_and_id_maps.h"
#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool blocked(struct setup *setup, const char *what)
{
    setup->fallback_reason = FALLBACK_BACKEND;
    return fail_errno(&setup->error, "cannot %s", what);
}

static bool write_maps(const struct spec *spec, pid_t pid)
{
    return userns_map_ids(pid, spec->options.uid, spec->namespaces.host_uid, spec->options.gid,
                          spec->namespaces.host_gid);
}

/* An ordinary user may map only its own ids, and init does that itself. Root's supervisor maps an
 * unused id instead; init then makes its files under that id, and gives up uid 0 for good as it
 * starts the command. */
static bool take_identity(struct setup *setup)
{
    const struct spec_options *options = &setup->spec->options;
    if (!options->change_ids)
        return write_maps(setup->spec, 0) || blocked(setup, "map the ids in a user namespace");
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
    const char *name = setup->ns->hostname;
    return sethostname(name, strlen(name)) == 0 || blocked(setup, "use the new user namespace");
}

static bool open_sources(struct setup *setup)
{
    return sources_open(setup, true);
}

static bool await_job(struct setup *setup)
{
    return !setup->launch->waits_for_job || warm_receive_job(setup);
}

static _Noreturn void become_init(struct setup *setup, const struct rlimit *files)
{
    static const struct {
        bool (*run)(struct setup *);
        const char *name;
    } steps[] = {
        {take_identity, "ids mapped"}, /* before any file is made, which needs a mapped owner */
        {netns_begin, "network begun"},      {name_host, "host named"},
        {open_sources, "host paths opened"}, /* while the old root can still be seen */
        {root_build, "mounts placed"},       {await_job, "job known"}, /* likewise */
        {root_enter, "root built"},          {netns_join, "network joined"},
    };
    struct launch *launch = setup->launch;
    io_close(&launch->supervisor_end); /* or init would not see the supervisor die */
    message_step(setup->channel, setup->spec, "namespaces made");
    mode_t callers_mask = umask(0);
    for (size_t i = 0; i < COUNT(steps); i++) {
        if (!steps[i].run(setup))
            init_fail(setup->channel, setup->fallback_reason, &setup->error);
        message_step(setup->channel, setup->spec, steps[i].name);
    }
    umask(callers_mask);
    if (setrlimit(RLIMIT_NOFILE, files) < 0 &&
        !fail_errno(&setup->error, "cannot restore the descriptor limit"))
        init_fail(setup->channel, FALLBACK_NONE, &setup->error);
    launch->fds.scratch = setup->scratch;
    if (launch->serve)
        launch->serve(setup->spec, launch->fds, launch->context);
    init_run(setup->spec, launch->fds, NULL);
}

static bool clone_init(struct setup *setup, const struct rlimit *files)
{
    struct launch *launch = setup->launch;
    const struct spec *spec = setup->spec;
    if (spec->options.change_ids && !sources_open(setup, false))
        return false;
    long flags = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS |
                 (setup->ns->new_cgroup ? CLONE_NEWCGROUP : 0);
    launch->pid = (pid_t)syscall(SYS_clone, flags | SIGCHLD, NULL, NULL, NULL, NULL);
    if (launch->pid == 0)
        become_init(setup, files);
    if (launch->pid < 0 && (errno == EAGAIN || errno == ENOMEM))
        return fail_errno(&setup->error, "cannot start init");
    if (launch->pid < 0)
        return blocked(setup, "make a user namespace");
    if (!spec->options.change_ids ||
        (write_maps(spec, launch->pid) && io_send(launch->supervisor_end, "", 1, NULL, 0)))
        return true;
    setup->fallback_reason = FALLBACK_ID_MAP;
    return fail_errno(&setup->error, "no unused id can be mapped here");
}

bool launch_in_namespaces(const struct spec *spec, struct launch *launch, struct error *error)
{
    /* Set-up may hold a descriptor for each mount. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) < 0 ||
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max}) < 0)
        return fail_errno(error, "cannot raise the descriptor limit");

    const struct namespaces *ns = launch->added ? launch->added : &spec->namespaces;
    struct setup setup = {.spec = spec,
                          .ns = ns,
                          .launch = launch,
                          .channel = launch->fds.channel,
                          .scratch = -1,
                          .in_batch = launch->root_template != NULL};
    size_t count = 2 * ns->mounts.count;
    setup.sources = memset(arena_alloc(&setup.arena, count, sizeof(int)), -1, count * sizeof(int));
    setup.layer_dirs = setup.sources + ns->mounts.count;
    if (launch->root_template && ns->allows_template &&
        root_template_matches(launch->root_template, ns))
        setup.root_template = launch->root_template;

    bool started = (launch->added ? warm_send_job(&setup) : clone_init(&setup, &files)) ||
                   fail_with(error, NULL, &setup.error);
    launch->fallback_reason = setup.fallback_reason;
    for (size_t i = 0; i < count; i++)
        io_close(&setup.sources[i]);
    arena_release(&setup.arena);
    return (setrlimit(RLIMIT_NOFILE, &files) == 0 ||
            fail_errno(error, "cannot restore the descriptor limit")) &&
           started;
}

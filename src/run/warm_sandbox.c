/* Builds a warm sandbox, and decides whether a job may have it; see warm_sandbox.h. */
#include "run/warm_sandbox.h"

#include "base/io.h"
#include "base/os_compat.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

/* What init has used of a spec by the time it waits, besides the mounts. */
static const char *describe_namespaces(struct arena *arena, const struct spec *spec)
{
    const struct spec_options *options = &spec->options;
    const struct namespaces *ns = &spec->namespaces;
    struct buffer text = {0};
    buffer_format(arena, &text, "%u %u %u %u %d%d%d%d%d%d%d%d %s\n", options->uid, options->gid,
                  ns->host_uid, ns->host_gid, options->change_ids,
                  options->limits.tmp_bytes == UNLIMITED, ns->new_network, ns->loopback,
                  ns->new_cgroup, ns->forbid_userns, ns->read_only_proc, ns->socket_masks,
                  ns->hostname);
    if (ns->home_binds.count > 0)
        buffer_format(arena, &text, "%s/", ns->mounts.items[ns->home].path);
    vec_each (bind, &ns->home_binds)
        buffer_format(arena, &text, "/%d%d%d%s/", bind->writable, bind->create, bind->recursive,
                      bind->name);
    return text.data;
}

/* A file that has replaced this one has a later change time, even if it reuses the inode number. A
 * directory such as /tmp changes all the time, so its birth time serves, unless it is overlaid. */
static void describe_file(struct arena *arena, struct buffer *text, const char *path, bool overlaid,
                          nanos *newest)
{
    struct stat status;
    if (!path || lstat(path, &status) < 0)
        return;
    nanos born = S_ISDIR(status.st_mode) && !overlaid ? system_birth_time(path) : 0;
    nanos changed = born ? born : clock_from_timespec(status.st_ctim);
    buffer_format(arena, text, " %ju:%ju:%jd", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino,
                  (intmax_t)changed);
    *newest = larger(*newest, changed);
}

/* The description includes the host's files at the source and at the mount point, because the
 * kernel detaches a mount whose mount point is replaced. Raises `*newest` to their change times. */
static const char *describe_mount(struct arena *arena, const struct plan *plan, size_t index,
                                  nanos *newest)
{
    const struct mount *mount = &plan->spec.namespaces.mounts.items[index];
    const struct rule *cover = rules_above(&plan->mounts, mount->path);
    const char *const texts[] = {mount->path, mount->source, mount->text, mount->layer_dir};
    bool sealed_early = mount->kind == MOUNT_HIDE || mount->kind == MOUNT_SKELETON;
    struct buffer text = {0};
    for (size_t i = 0; i < COUNT(texts); i++)
        buffer_format(arena, &text, "%zu:%s", texts[i] ? strlen(texts[i]) + 1 : 0,
                      texts[i] ? texts[i] : "");
    buffer_format(arena, &text, " %d %o %u %u %u %d%d%d%d%d%d%d", mount->kind, mount->mode,
                  mount->uid, mount->gid, mount->overlay_index, mount->point, mount->id_mapped,
                  mount->noexec, mount->optional, mount->whiteout, mount->from_parent_mount,
                  sealed_early && mount->has_children);
    describe_file(arena, &text, mount->source, mount->kind == MOUNT_OVERLAY, newest);
    if (cover && rule_access(cover) != ACCESS_NONE)
        describe_file(arena, &text, rule_source_at(arena, cover, mount->path), false, newest);
    /* An overlay keeps the lower directories that were looked up on the way to the mount point. */
    for (const char *above = path_parent(arena, mount->path);
         cover && cover->kind == MOUNT_OVERLAY && strlen(above) > strlen(cover->path);
         above = path_parent(arena, above))
        describe_file(arena, &text, rule_source_at(arena, cover, above), true, newest);
    return text.data;
}

static bool launch_waiting(struct warm_sandbox *warm, const struct plan *plan)
{
    int ends[2];
    if (!io_channel(ends))
        return false;
    struct launch launch = {
        .fds = {ends[1], -1, -1, .scratch = -1}, .supervisor_end = ends[0], .waits_for_job = true};
    bool launched = plan->backend->launch(plan, &plan->spec, &launch, &(struct error){0});
    io_close(&ends[1]);
    warm->channel = ends[0];
    warm->pid = launch.pid > 0 ? launch.pid : 0;
    return launched;
}

/* The files are described before init opens them, so a change in between is noticed too. */
static bool build(struct warm_sandbox *warm, const struct machine *machine,
                  const struct policy *policy, bool shared_netns)
{
    AUTO_ARENA struct arena arena = {0};
    const struct plan_request request = {.warm = true, .shared_netns = shared_netns};
    const struct backend *backend = backend_preferred(policy);
    struct plan plan;
    nanos newest = 0;
    if (!backend->can_warm || backend_broken(backend, machine) ||
        dependency_first_missing(policy) ||
        (warm->mount_table = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC)) < 0 ||
        !plan_make(&arena, policy, &request, machine, backend, &plan, &(struct error){0}) ||
        plan.unavailable)
        return false;
    nanos settled = clock_read(CLOCK_REALTIME) - LONGEST_TICK;
    warm->namespaces = describe_namespaces(&warm->arena, &plan.spec);
    for (size_t i = 0; i < plan.mounts.count; i++)
        vec_push(&warm->arena, &warm->mounts,
                 text_copy(&warm->arena, describe_mount(&arena, &plan, i, &newest)));
    /* A second change within one tick would leave the change time as it is. */
    return newest <= settled && launch_waiting(warm, &plan);
}

void warm_sandbox_build(struct warm_sandbox *warm, const struct machine *machine,
                        const struct policy *policy, bool shared_netns)
{
    if (!build(warm, machine, policy, shared_netns))
        warm_sandbox_discard(warm);
}

/* Init has mounted its scratch file system over the host's /proc, so no source may involve that. */
static bool can_add(const struct mount *mount)
{
    return (mount->kind == MOUNT_READ || mount->kind == MOUNT_WRITE) && mount->source &&
           !mount->has_children && !path_within(mount->source, "/proc") &&
           !text_equal(mount->source, "/");
}

/* Returns why the job cannot have the sandbox. Otherwise `added` gets the mounts that it lacks. */
static const char *find_difference(const struct supervisor *s, struct namespaces *added)
{
    const struct warm_sandbox *warm = s->options->warm;
    const struct namespaces *ns = &s->spec->namespaces;
    struct pollfd fds[] = {{warm->channel, POLLIN, 0}, {warm->mount_table, POLLPRI, 0}};
    size_t matched = 0;
    if (!system_poll(fds, COUNT(fds), 0) || fds[0].revents)
        return "its init has ended";
    if (fds[1].revents)
        return "the host's mounts have changed";
    if (!s->plan->backend->can_warm || s->options->kept_fds.count > 0 ||
        !text_equal(describe_namespaces(s->arena, s->spec), warm->namespaces))
        return "the job has other namespaces or descriptors";
    for (size_t i = 0; i < ns->mounts.count; i++)
        if (matched < warm->mounts.count &&
            text_equal(describe_mount(s->arena, s->plan, i, &(nanos){0}),
                       warm->mounts.items[matched]))
            matched++;
        else if (can_add(&ns->mounts.items[i]))
            vec_push(s->arena, &added->mounts, ns->mounts.items[i]);
        else
            return "a path differs";
    return matched == warm->mounts.count ? NULL : "a path differs";
}

bool warm_sandbox_take(struct supervisor *s)
{
    struct warm_sandbox *warm = s->options->warm;
    if (!warm || !warm->pid)
        return false;
    struct namespaces *added = arena_alloc(s->arena, 1, sizeof *added);
    const char *difference = find_difference(s, added);
    attempt_trace(s, difference ? text_format(s->arena, "warm sandbox discarded: %s", difference)
                                : "warm sandbox taken");
    if (!difference) {
        s->launch.added = added;
        s->launch.pid = warm->pid;
        s->launch.supervisor_end = io_take(&warm->channel);
        warm->pid = 0;
    }
    warm_sandbox_discard(warm);
    return !difference;
}

void warm_sandbox_discard(struct warm_sandbox *warm)
{
    /* Init exits at end-of-file. A child of this process may have a copy of the descriptor. */
    if (warm->channel >= 0)
        shutdown(warm->channel, SHUT_RDWR);
    io_close(&warm->channel);
    io_close(&warm->mount_table);
    arena_release(&warm->arena);
    *warm = WARM_SANDBOX_NONE;
}

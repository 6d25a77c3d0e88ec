/* Passes a job from the supervisor to the init of a warm sandbox; see struct launch. Init trusts
 * the supervisor. */
#include "sandbox/namespaces.h"

#include "base/io.h"

#include <string.h>

enum {
    STREAMS = 3,
    JOB_FDS = STREAMS + 2
};

/* A job is sent as this header, then the spec with the descriptors, then each added mount. */
struct job_header {
    struct init_fds fds; /* the supervisor's numbers, which only say what is sent */
    size_t mount_count;
};

/* Sent with the source's descriptor, if the supervisor has opened the source. */
struct added_mount {
    struct mount mount;
    char path[PATH_MAX];
    char source[PATH_MAX];
};

/* Points to each of the job's descriptors, in the order in which they are sent. */
static size_t list_fds(const struct spec *spec, struct init_fds *fds, int *places[JOB_FDS])
{
    size_t count = 0;
    for (; count < STREAMS; count++)
        places[count] = &spec->fds.items[count].fd;
    if (fds->cgroup >= 0)
        places[count++] = &fds->cgroup;
    if (fds->socket_broker >= 0)
        places[count++] = &fds->socket_broker;
    return count;
}

static bool send_mount(int channel, const struct mount *mount, int source)
{
    struct added_mount added = {.mount = *mount};
    return snprintf(added.path, PATH_MAX, "%s", mount->path) < PATH_MAX &&
           snprintf(added.source, PATH_MAX, "%s", mount->source) < PATH_MAX &&
           io_send(channel, &added, sizeof added, &source, source >= 0);
}

bool warm_send_job(struct setup *setup)
{
    int channel = setup->launch->supervisor_end;
    struct job_header header = {setup->launch->fds, setup->ns->mounts.count};
    int *places[JOB_FDS];
    int fds[JOB_FDS];
    size_t count = list_fds(setup->spec, &header.fds, places);
    for (size_t i = 0; i < count; i++)
        fds[i] = *places[i];
    if (setup->spec->options.change_ids && header.mount_count > 0 && !sources_open(setup, false))
        return false;
    bool sent = io_send(channel, &header, sizeof header, NULL, 0) &&
                spec_send(channel, setup->spec, fds, count);
    for (size_t i = 0; sent && i < header.mount_count; i++)
        sent = send_mount(channel, &setup->ns->mounts.items[i], setup->sources[i]);
    if (!sent)
        setup->fallback_reason = FALLBACK_WARM_SANDBOX;
    return sent || fail_errno(&setup->error, "cannot reach the warm sandbox");
}

static bool add_mount(struct setup *setup)
{
    struct added_mount added;
    AUTO_CLOSE int source = -1;
    if (!io_receive(setup->channel, &added, sizeof added, &source, 1))
        return fail_errno(&setup->error, "cannot receive a mount");
    added.mount.path = added.path;
    added.mount.source = added.source;
    return (source >= 0 || source_open(setup, &added.mount, &source)) &&
           root_add_mount(setup, &added.mount, &source);
}

bool warm_receive_job(struct setup *setup)
{
    struct spec *spec = arena_alloc(&setup->arena, 1, sizeof *spec);
    struct init_fds *own = &setup->launch->fds;
    struct job_header header;
    int *places[JOB_FDS];
    int fds[JOB_FDS];
    if (!io_receive(setup->channel, &header, sizeof header, NULL, 0) ||
        !spec_receive(&setup->arena, setup->channel, spec, fds, JOB_FDS))
        return fail_errno(&setup->error, "cannot receive the job");
    own->cgroup = header.fds.cgroup;
    own->socket_broker = header.fds.socket_broker;
    for (size_t i = 0, count = list_fds(spec, own, places); i < count; i++)
        *places[i] = fds[i];
    spec->namespaces = setup->spec->namespaces; /* they are not sent */
    setup->spec = spec;
    bool ready = scratch_resize(setup, setup->ns->mounts.count + header.mount_count);
    for (size_t i = 0; ready && i < header.mount_count; i++)
        ready = add_mount(setup);
    return ready;
}

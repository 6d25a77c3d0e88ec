/* Starts, monitors and stops the gateway process; see gateway_control.h. */
#include "features/proxy/gateway_control.h"

#include "base/io.h"
#include "base/os_compat.h"
#include "base/path.h"
#include "base/path_directories.h"
#include "features/proxy/gateway_shared_state.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#define DIRECTORY_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

enum {
    EVENTS_PER_READ = 64 /* so that a flood of events cannot stall the supervisor */
};

int gateway_listen(uint16_t *port, struct error *error)
{
    struct endpoint any_port = endpoint_loopback(AF_INET, 0);
    union socket_address bound = {0};
    socklen_t length = sizeof bound;
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0 || fcntl(fd, F_SETFD, FD_CLOEXEC) < 0 || !tcp_listen(fd, &any_port) ||
        getsockname(fd, &bound.any, &length) < 0) {
        error_add(error, true, "cannot listen on the loopback for the proxy");
        return -1;
    }
    *port = ntohs(bound.v4.sin_port);
    return io_take(&fd);
}

/* A directory that has its bundles, and is not locked, belonged to an sbx that was killed. */
static void remove_stale_bundles(struct arena *arena, const char *parent)
{
    AUTO_CLOSEDIR DIR *entries = io_open_directory(AT_FDCWD, parent);
    for (const struct dirent *entry; entries && (entry = io_next_entry(entries));) {
        struct stat status;
        if (fnmatch(BUNDLE_DIRECTORY_PREFIX "[0-9]*-????????????????", entry->d_name, 0) != 0)
            continue;
        AUTO_CLOSE int fd = openat(dirfd(entries), entry->d_name, DIRECTORY_FLAGS);
        if (fd >= 0 && fstat(fd, &status) == 0 && status.st_uid == geteuid() &&
            faccessat(fd, SYSTEM_BUNDLE_NAME, F_OK, 0) == 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
            path_remove_tree(AT_FDCWD, path_join(arena, parent, entry->d_name));
    }
}

static bool make_bundle_directory(struct gateway *gateway, const char *path, struct error *error)
{
    if (!path)
        return true;
    remove_stale_bundles(gateway->arena, path_parent(gateway->arena, path));
    if (mkdir(path, 0700) < 0)
        return fail_errno(error, "cannot make %s for the gateway's CA certificate", path);
    gateway->bundle_directory = path;
    int fd = gateway->bundle_lock = open(path, DIRECTORY_FLAGS);
    return (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0 && fchmod(fd, 0755) == 0) ||
           fail_errno(error, "cannot prepare %s for the gateway's CA certificate", path);
}

static bool await_bundles(struct gateway *gateway, struct error *error)
{
    struct pollfd input = {.fd = gateway->channel, .events = POLLIN};
    while (gateway->bundle_directory && !gateway->has_bundles) {
        if (!system_poll(&input, 1, NEVER))
            return fail_errno(error, "cannot wait for the network gateway");
        if (!gateway_read(gateway))
            return fail(error, "%s", gateway->failure);
    }
    return true;
}

bool gateway_start(struct gateway *gateway, struct arena *arena, const struct network_plan *plan,
                   int broker, int proxy_fd, struct error *error)
{
    *gateway = (struct gateway){.arena = arena};
    int ends[2];
    if (!make_bundle_directory(gateway, plan->trust.directory, error))
        return false;
    if (!io_channel(ends))
        return fail_errno(error, "cannot make a channel to the network gateway");
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    __attribute__((cleanup(change_channels_close))) struct change_channels channels;
    bool ready =
        change_channels_open(plan, &gateway->channels, &channels) && io_set_nonblocking(ours);
    pid_t pid = ready ? fork() : -1;
    if (pid < 0) {
        change_channels_close(&gateway->channels);
        return fail_errno(error, "cannot start the network gateway");
    }
    if (pid == 0)
        gateway_main(plan, theirs, channels, broker, proxy_fd);
    gateway->pid = pid;
    gateway->channel = io_take(&ours);
    io_close(&theirs); /* so that the wait ends if the gateway dies */
    return await_bundles(gateway, error);
}

int gateway_fd(const struct gateway *gateway)
{
    return gateway->pid > 0 && !gateway->ended ? gateway->channel : -1;
}

static void read_events(struct gateway *gateway)
{
    for (int i = 0; i < EVENTS_PER_READ && !gateway->ended; i++) {
        ssize_t got = read(gateway->channel, (char *)&gateway->event + gateway->event_length,
                           sizeof gateway->event - gateway->event_length);
        if (got < 0 && (errno == EAGAIN || errno == EINTR))
            return;
        gateway->ended = got <= 0;
        gateway->event_length += got > 0 ? (size_t)got : 0;
        if (gateway->event_length == sizeof gateway->event) {
            if (gateway->event.kind == EVENT_FAILED || !gateway->forward ||
                !gateway->forward(gateway->forward_context, &gateway->event))
                gateway_record(gateway, gateway->arena, &gateway->event);
            gateway->event_length = 0;
        }
    }
}

bool gateway_read(struct gateway *gateway)
{
    if (gateway_fd(gateway) >= 0) {
        read_events(gateway);
        if (gateway->ended && !gateway->failure)
            gateway->failure = "the network gateway ended before the command did";
    }
    return !gateway->failure;
}

bool gateway_stop(struct gateway *gateway, struct error *error)
{
    /* The bundles hold only public certificates, so a failure to remove them is not an error. */
    if (gateway->bundle_directory) {
        path_remove_tree(AT_FDCWD, gateway->bundle_directory);
        io_close(&gateway->bundle_lock);
    }
    if (gateway->pid <= 0)
        return true;
    gateway_read(gateway);
    struct pollfd input = {.fd = gateway->channel, .events = POLLIN};
    nanos deadline = clock_now() + DRAIN_TIME;
    if (shutdown(gateway->channel, SHUT_WR) == 0)
        while (!gateway->ended && clock_until(deadline) > 0 &&
               system_poll(&input, 1, clock_until(deadline)))
            read_events(gateway);

    /* Root without CAP_KILL cannot signal a gateway that has changed its uid, so waitpid must not
     * block in that case. */
    bool will_exit = kill(gateway->pid, SIGKILL) == 0 || gateway->ended;
    while (waitpid(gateway->pid, NULL, will_exit ? 0 : WNOHANG) < 0 && errno == EINTR)
        continue;
    gateway->pid = 0;
    io_close(&gateway->channel);
    change_channels_close(&gateway->channels);
    return !gateway->failure || fail(error, "%s", gateway->failure);
}

bool gateway_start_on_host(struct gateway *gateway, struct arena *arena,
                           const struct network_plan *plan, strings *environment, uint16_t *port,
                           struct error *error)
{
    AUTO_CLOSE int listener = gateway_listen(port, error);
    if (listener < 0)
        return false;
    strings planned = network_variables(arena, plan, plan->proxy_port);
    strings actual = network_variables(arena, plan, *port);
    strings updated = {0};
    vec_each (entry, environment) {
        size_t i = 0;
        while (i < planned.count && !text_equal(*entry, planned.items[i]))
            i++;
        vec_push(arena, &updated, i < planned.count ? actual.items[i] : *entry);
    }
    *environment = updated;
    return gateway_start(gateway, arena, plan, -1, listener, error);
}

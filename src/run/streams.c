/* The descriptors that the command gets; see streams.h. */
#include "run/streams.h"

#include "base/io.h"
#include "run/ask.h"
#include "run/open_host_file.h"
#include "run/supervisor.h"

#include <fcntl.h>
#include <unistd.h>

static const char *const option_names[] = {"--stdin", "--stdout", "--stderr"};
static const char *const stream_names[] = {"standard input", "standard output", "standard error"};

static bool open_file(const struct supervisor *s, int number)
{
    const struct run_options *options = s->options;
    struct streams *streams = s->streams;
    struct error *error = &s->outcome->error;
    if (!options->files[number])
        return true;
    if (text_equal(options->files[number], "-"))
        return fail(error, "%s -: leave the option out to use sbx's own stream, or write ./-",
                    option_names[number]);
    struct fifo_wait wait = {s->outcome, s->signals,
                             s->policy ? policy_number(s->policy, KEY_TIMEOUT)
                                       : s->spec->options.limits.timeout,
                             streams->opened_at};
    streams->ends[number] = hostfile_open_waiting(
        s->arena, s->layers->cwd, &s->writable_dirs, option_names[number], options->files[number],
        number == STDIN_FILENO ? O_RDONLY : O_WRONLY, &wait, error);
    vec_push(s->arena, &streams->owned, streams->ends[number]);
    return streams->ends[number] >= 0;
}

/* A directory would lead out of the sandbox by "..". */
static bool check_inherited_fd(struct arena *arena, int fd, int number, const char *name,
                               struct plan_request *request, struct error *error)
{
    struct stat status;
    int flags = fcntl(fd, F_GETFL);
    if (flags < 0 || fstat(fd, &status) < 0)
        return fail(error, "%s is not open", name);
    if (S_ISDIR(status.st_mode))
        return fail(
            error,
            "%s is a directory, which would lead out of the sandbox; show it with read instead",
            name);
    const char *path =
        S_ISREG(status.st_mode) && (flags & O_ACCMODE) == O_RDONLY ? io_path_of(arena, fd) : NULL;
    if (path && !path_within(path, "/proc") && access(path, R_OK) == 0)
        vec_push(arena, &request->inputs, (struct input){number, path});
    return true;
}

bool streams_open_inputs(const struct supervisor *s, struct plan_request *request)
{
    struct arena *arena = s->arena;
    const struct run_options *options = s->options;
    struct streams *streams = s->streams;
    struct error *error = &s->outcome->error;
    *streams =
        (struct streams){.ends = {options->streams[0], options->streams[1], options->streams[2]},
                         .pumps = {pump_make(-1, -1), pump_make(-1, -1)},
                         .feed = pump_make(-1, -1),
                         .fed = -1,
                         .opened_at = clock_now(),
                         .terminal = terminal_none()};
    vec_each (fd, &options->kept_fds) {
        const char *name = text_format(arena, "--keep-fd: descriptor %d", *fd);
        if (!check_inherited_fd(arena, *fd, *fd, name, request, error))
            return false;
        if (fcntl(*fd, F_GETFD) & FD_CLOEXEC)
            return fail(error, "%s is not open", name); /* it is one of sbx's own */
        if (hostfile_same(*fd, options->report_fd))
            return fail(error, "%s is the report's, which the command must not write", name);
    }
    if (!open_file(s, STDIN_FILENO))
        return false;
    for (int number = 0; number < 3; number++)
        if (streams->ends[number] >= 0 && (number == STDIN_FILENO || !options->files[number]) &&
            !check_inherited_fd(arena, streams->ends[number], number, stream_names[number], request,
                                error))
            return false;
    return true;
}

/* A symbolic link may stay within a writable directory and still point to a hidden file. */
static bool check_input(const struct supervisor *s, const char *name)
{
    struct error *error = &s->outcome->error;
    const char *path = path_join(s->arena, s->layers->cwd, name);
    struct resolved found = path_resolve(s->arena, "/", path);
    bool via_untrusted_link = false;
    if (!writable_dirs_check_links(&s->writable_dirs, &found, &via_untrusted_link, error))
        return false;
    if (via_untrusted_link && !s->plan)
        return fail(error,
                    "--stdin: a symbolic link, which a command could have left, leads %s to %s; "
                    "name that instead",
                    name, found.path);
    return (!via_untrusted_link ||
            rules_covering(&s->plan->view.settled, found.path)->kind != MOUNT_HIDE ||
            fail(error,
                 "--stdin: a symbolic link, which a run could have left, leads %s to the hidden "
                 "%s; name that instead",
                 name, found.path));
}

bool streams_check_outputs(struct arena *arena, const struct policy_layers *layers,
                           const struct policy *policy, const struct run_options *options,
                           struct error *error)
{
    for (int number = STDOUT_FILENO; number <= STDERR_FILENO; number++)
        if (options->files[number] &&
            !overwrite_check(arena, layers, policy, options, option_names[number],
                             options->files[number], error))
            return false;
    return true;
}

bool streams_open_outputs(const struct supervisor *s)
{
    const struct run_options *options = s->options;
    struct streams *streams = s->streams;
    struct error *error = &s->outcome->error;
    int *ends = streams->ends;
    if (options->files[STDIN_FILENO] && !check_input(s, options->files[STDIN_FILENO]))
        return false;
    if (!streams_check_outputs(s->arena, s->layers, s->policy, options, error))
        return false;
    for (int number = STDOUT_FILENO; number <= STDERR_FILENO; number++)
        if (!open_file(s, number))
            return false;
    if (options->files[STDOUT_FILENO] && options->files[STDERR_FILENO] &&
        hostfile_same(ends[STDOUT_FILENO], ends[STDERR_FILENO]))
        ends[STDERR_FILENO] = ends[STDOUT_FILENO];
    for (int number = STDOUT_FILENO; number <= STDERR_FILENO; number++)
        if (options->files[number] && !hostfile_empty(ends[number]))
            return fail_errno(error, "%s: cannot empty %s", option_names[number],
                              options->files[number]);
    return true;
}

/* A root caller's command has another uid, and under gVisor the command owns no host file, so the
 * command could not reopen /dev/stdin or /dev/stdout. A pipe or a deleted file has no name, so
 * widening its mode gives nobody else access. */
static bool allow_reopening(struct arena *arena, int fd)
{
    struct stat status;
    int mode = fcntl(fd, F_GETFL) & O_ACCMODE;
    if (fstat(fd, &status) < 0)
        return false;
    if (geteuid() != 0 && status.st_uid != geteuid())
        return true; /* only its owner can change the mode */
    bool unnamed = S_ISFIFO(status.st_mode) ? !io_path_of(arena, fd)
                                            : S_ISREG(status.st_mode) && status.st_nlink == 0;
    return !unnamed || fchmod(fd, (status.st_mode & 0777) | (mode != O_WRONLY ? S_IROTH : 0) |
                                      (mode != O_RDONLY ? S_IWOTH : 0)) == 0;
}

static bool map_fd(const struct supervisor *s, int number, int fd)
{
    struct fd_mapping passed = {number, fd, false};
    passed.reopen =
        s->plan && rules_at(&s->plan->mounts, text_format(s->arena, SPEC_INPUTS_DIR "/%d", number));
    vec_push(s->arena, &s->spec->fds, passed);
    bool is_owner = !s->spec->options.change_ids && !s->summary->backend->guest_kernel;
    return fd == FD_TERMINAL || is_owner || allow_reopening(s->arena, fd) ||
           fail_errno(&s->outcome->error, "cannot let the command reopen descriptor %d", number);
}

static bool connect_input(const struct supervisor *s)
{
    struct streams *streams = s->streams;
    struct error *error = &s->outcome->error;
    int end = streams->ends[STDIN_FILENO];
    if (!s->spec->options.in_session || !hostfile_is_regular(end))
        return map_fd(s, STDIN_FILENO, end);
    int ends[2];
    if (!io_pipe(ends))
        return fail_errno(error, "cannot make a pipe for standard input");
    streams->fed = ends[0];
    streams->feed = pump_make(fcntl(end, F_DUPFD_CLOEXEC, 0), ends[1]);
    streams->feed.to_file = true; /* it never blocks, so it may be given all there is */
    return ((streams->feed.from >= 0 && io_set_nonblocking(ends[1])) ||
            fail_errno(error, "cannot set up a pipe")) &&
           map_fd(s, STDIN_FILENO, ends[0]);
}

void streams_step_feed(struct arena *arena, struct streams *streams)
{
    pump_step(arena, &streams->feed, false);
    if (pump_wants(&streams->feed).fd < 0)
        io_close(&streams->feed.to);
}

/* RLIMIT_FSIZE also counts the output that output_overflow = truncate is about to drop from a
 * spool. Unless there is room for that, only a pipe lets the command go on. */
static bool can_spool(const struct limits *limits)
{
    const int64_t room = 32 << 20;
    return !limits->truncate_output || limits->output_bytes > limits->file_bytes ||
           limits->file_bytes == UNLIMITED || limits->file_bytes - limits->output_bytes >= room;
}

/* `echo >/dev/stderr` opens with O_TRUNC, which would drop whatever a spool had not yet passed on.
 * So a log that standard error appends to is written through a pipe. */
static bool is_error_log(const struct streams *streams, int fd)
{
    return (fcntl(fd, F_GETFL) & O_APPEND) && hostfile_same(fd, streams->ends[STDERR_FILENO]);
}

/* Returns the command's descriptor, or -1 if a pipe has to serve. */
static int open_spool(const struct supervisor *s, int stream)
{
    const char *directory = s->options->spool_directory;
    struct pump *pump = &s->streams->pumps[stream];
    if (s->options->no_spools || s->options->overlay_state || s->summary->backend->guest_kernel ||
        !can_spool(&s->spec->options.limits) || is_error_log(s->streams, pump->to))
        return -1;
    int fd = spool_open(s->arena, &s->streams->spools[stream], pump, directory, &s->spec->options);
#ifdef __linux__
    if (fd < 0)
        vec_push(s->arena, &s->outcome->notices,
                 text_format(s->arena,
                             "%s was a pipe instead of a file; sbx needs 64M of free space for the "
                             "file, and as much%s in %s",
                             stream_names[STDOUT_FILENO + stream],
                             s->spec->options.controllers & CONTROL_MEMORY ? " on a disk" : "",
                             directory ? directory : "its directory, /var/tmp or /tmp"));
#endif
    return fd;
}

static bool connect_output(const struct supervisor *s, int number)
{
    const struct run_options *options = s->options;
    struct streams *streams = s->streams;
    struct outcome *outcome = s->outcome;
    struct error *error = &outcome->error;
    const struct limits *limits = &s->spec->options.limits;
    int stream = number - STDOUT_FILENO;
    int end = streams->ends[number];
    bool captures = outcome->output[stream].wanted = options->capture[stream];
    /* With a file's own descriptor the command could read it, truncate it or change its mode. In a
     * session, a background process could hold the caller's pipe open and so withhold EOF. A
     * pipe can lead to the terminal, so it must be paused during a question there. */
    bool prompts = options->ask && text_equal(options->ask, ASK_TERMINAL);
    if (!captures && !options->relays_output && end >= 0 && !s->spec->options.in_session &&
        !prompts && limits->output_bytes == UNLIMITED &&
        (!s->summary->backend->isolates || !hostfile_is_regular(end)))
        return map_fd(s, number, end);

    /* Two streams that go to one place share a pipe or a spool, and so keep their order. */
    if (stream == STREAM_ERR && !captures && streams->pumps[STREAM_OUT].shared &&
        !options->capture[STREAM_OUT] && hostfile_same(end, streams->ends[STDOUT_FILENO]))
        return map_fd(s, number, s->spec->fds.items[s->spec->fds.count - 1].fd);
    struct pump *pump = &streams->pumps[stream];
    *pump = pump_make(-1, end);
    pump->shared = &streams->output;
    pump->captured = captures ? &outcome->output[stream] : NULL;
    if (pump->to_file) {
        const char *path = io_path_of(s->arena, end);
        pump->path = path && hostfile_is(end, path) ? path : NULL;
        pump->own.left = limits->file_bytes;
    }
    int spool = pump->to_file ? open_spool(s, stream) : -1;
    if (spool >= 0)
        return map_fd(s, number, spool);
    int ends[2];
    if (!io_pipe(ends))
        return fail_errno(error, "cannot make a pipe for %s", stream_names[number]);
    vec_push(s->arena, &streams->inner, ends[1]);
    pump->from = ends[0];
#ifdef F_SETPIPE_SZ
    /* Best effort: at exit, Node drops the output that a pipe had no room for. */
    if (stream == STREAM_OUT && pump->to_file && is_error_log(streams, end) && spool_has_room(end))
        fcntl(ends[0], F_SETPIPE_SZ, 1 << 20);
#endif
    return (io_set_nonblocking(ends[0]) || fail_errno(error, "cannot set up a pipe")) &&
           map_fd(s, number, ends[1]);
}

static void close_pumps(struct streams *streams)
{
    streams_launched(streams);
    for (size_t i = 0; i < OUTPUT_STREAMS; i++) {
        io_close(&streams->pumps[i].from);
        streams->pumps[i] = pump_make(-1, -1);
        spool_close(&streams->spools[i]);
    }
    terminal_close(&streams->terminal);
}

bool streams_connect(const struct supervisor *s)
{
    const struct run_options *options = s->options;
    struct streams *streams = s->streams;
    struct error *error = &s->outcome->error;
    close_pumps(streams); /* of an earlier launch that failed */
    streams->output = (struct byte_limit){.left = s->spec->options.limits.output_bytes};
    int candidates[3];
    bool inside[3] = {false};
    for (int number = 0; number < 3; number++)
        candidates[number] = options->no_terminal || (number > 0 && options->capture[number - 1])
                                 ? -1
                                 : streams->ends[number];
    if (!terminal_open(&streams->terminal, candidates, streams->ends[STDOUT_FILENO], inside,
                       &s->spec->options, error))
        return false;
    streams->terminal.output.shared = &streams->output;

    for (int number = 0; number < 3; number++)
        if (!(inside[number]           ? map_fd(s, number, FD_TERMINAL)
              : number == STDIN_FILENO ? connect_input(s)
                                       : connect_output(s, number)))
            return false;
    vec_each (fd, &options->kept_fds)
        if (!map_fd(s, *fd, *fd))
            return false;
    return true;
}

void streams_launched(struct streams *streams)
{
    vec_each (fd, &streams->inner)
        io_close(fd);
    streams->inner.count = 0;
}

void streams_close(struct streams *streams)
{
    struct pump *feed = &streams->feed;
    int unread = 0;
    close_pumps(streams);
    /* Leave the input file's offset where the command stopped reading the pipe. */
    if (streams->fed >= 0 && ioctl(streams->fed, FIONREAD, &unread) == 0)
        lseek(streams->ends[STDIN_FILENO], -(off_t)(feed->end - feed->start) - unread, SEEK_CUR);
    io_close(&feed->from);
    io_close(&feed->to);
    io_close(&streams->fed);
    vec_each (fd, &streams->owned)
        io_close(fd);
}

/* Gets a local image from podman or docker; nothing is pulled. The engine needs the caller's own
 * privileges, so it runs outside any sandbox, and is never taken from a writable directory. */
#include "features/packages/cache_entry.h"

#include "base/io.h"

#include <errno.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    ID_LENGTH = DIGEST_SIZE - 1,
    MAX_OUTPUT_BYTES = 2048,
    CHUNK_BYTES = 64 << 10
};

struct engine_image {
    const char *engine;
    const char *id;
};

static const char *find_engine(const struct cache *cache, const char *name)
{
    struct arena *arena = cache->arena;
    strings writable_dirs = writable_dirs_of(arena, cache->policy->layers, cache->policy);
    return writable_dirs_find_program(arena, &writable_dirs, name);
}

/* Starts a program with the given standard output and error, and with no signal blocked. */
static pid_t spawn(const char *const *argv, int out, int err)
{
    pid_t pid = fork();
    if (pid != 0)
        return pid;
    sigset_t none;
    sigemptyset(&none);
    if (dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) >= 0 &&
        dup2(out, STDOUT_FILENO) >= 0 && dup2(err, STDERR_FILENO) >= 0 &&
        sigprocmask(SIG_SETMASK, &none, NULL) == 0)
        execv(argv[0], (char *const *)argv);
    dprintf(err, "%s", strerror(errno));
    _exit(EXIT_SBX_FAILED);
}

/* Adds to `output` what a pipe holds, keeping only the last part. Returns what read(2) did. */
static ssize_t read_messages(struct cache *cache, int pipe, struct buffer *output)
{
    char bytes[MAX_OUTPUT_BYTES];
    ssize_t length = read(pipe, bytes, sizeof bytes);
    if (length > 0 && output->length > MAX_OUTPUT_BYTES)
        output->length = 0;
    if (length > 0)
        buffer_add(cache->arena, output, bytes, (size_t)length);
    return length;
}

static bool write_archive(struct cache *cache, int archive, const char *bytes, size_t length)
{
    return (io_write_all(archive, bytes, length) ||
            fail_errno(cache->error, "cannot save the image in %s", cache->path)) &&
           entry_check_space(cache);
}

/* Returns whether the engine succeeded. Its standard output is copied to `archive`, unless that is
 * -1. `output` receives the last part of what else it printed, or why it could not start. */
static bool run_engine(struct cache *cache, const char *const *argv, int archive,
                       struct buffer *output)
{
    int out[2] = {-1, -1};
    int err[2] = {-1, -1};
    int status = 0;
    pid_t pid =
        io_pipe(out) && io_set_nonblocking(out[0]) && io_pipe(err) && io_set_nonblocking(err[0])
            ? spawn(argv, archive < 0 ? err[1] : out[1], err[1])
            : -1;
    AUTO_CLOSE int data = out[0];
    AUTO_CLOSE int messages = err[0];
    io_close(&out[1]);
    io_close(&err[1]);
    buffer_format(cache->arena, output, "%s", pid < 0 ? strerror(errno) : "");
    /* Read until the process exits, not until EOF: rootless podman leaves a background process that
     * keeps the pipes open. */
    for (pid_t ended = 0; pid > 0;) {
        char bytes[CHUNK_BYTES];
        ssize_t saved = read(data, bytes, sizeof bytes);
        ssize_t message_length = read_messages(cache, messages, output);
        if (ended && saved <= 0 && message_length <= 0)
            return ended == pid && WIFEXITED(status) && WEXITSTATUS(status) == 0;
        ended = ended ? ended : waitpid(pid, &status, WNOHANG);
        int awaited = saved != 0 ? data : message_length != 0 ? messages : -1;
        if ((saved > 0 && !write_archive(cache, archive, bytes, (size_t)saved)) ||
            !cache_wait(cache, awaited, ended || message_length > 0 ? 0 : 10 * MILLISECOND)) {
            if (!ended && kill(pid, SIGKILL) == 0)
                waitpid(pid, NULL, 0);
            break;
        }
    }
    return false;
}

/* Finds the image id in output that may also contain warnings, or returns NULL. docker prefixes the
 * id with "sha256:", and podman does not. */
static const char *find_image_id(struct arena *arena, const char *text)
{
    strings lines = text_split(arena, text, "\r\n");
    vec_each (line, &lines) {
        const char *id = *line + (text_starts(*line, "sha256:") ? strlen("sha256:") : 0);
        if (strlen(id) == ID_LENGTH && text_consists_of(id, "0123456789abcdef"))
            return id;
    }
    return NULL;
}

/* Saves the image by id, because its name may refer to another image by now. It comes through a
 * pipe, because a confined engine, such as docker from a snap, cannot write to the cache. */
static bool fill_from_engine(struct cache *cache, void *context)
{
    const struct engine_image *image = context;
    const char *archive = path_join(cache->arena, cache->scratch, "saved.tar");
    const char *const argv[] = {image->engine, "save", image->id, NULL};
    struct buffer output = {0};
    AUTO_CLOSE int fd = path_open(AT_FDCWD, archive, O_WRONLY | O_CREAT | O_EXCL, S_IRUSR);
    if (fd < 0)
        return fail_errno(cache->error, "cannot make %s", archive);
    if (!run_engine(cache, argv, fd, &output))
        return cache_fail(cache, "%s save failed: %s", image->engine,
                          text_trim(cache->arena, output.data));
    return image_unpack(cache, archive);
}

const char *engine_image_entry(struct cache *cache, const char *name)
{
    static const char *const engines[] = {"podman", "docker"};
    struct arena *arena = cache->arena;
    struct engine_image image = {.id = find_image_id(arena, name)};
    struct error causes = {0};
    if (image.id && entry_exists(entry_path(cache, "image", image.id)))
        return entry_path(cache, "image", image.id);
    if (!cache->runner)
        return NULL;
    for (size_t i = 0; i < COUNT(engines) && !cache->stop_signal; i++) {
        if (!(image.engine = find_engine(cache, engines[i])))
            continue;
        const char *const argv[] = {image.engine, "image", "inspect", "--format",
                                    "{{.Id}}",    name,    NULL};
        struct buffer output = {0};
        if (run_engine(cache, argv, -1, &output) &&
            (image.id = find_image_id(arena, output.data))) {
            const char *entry = entry_path(cache, "image", image.id);
            const char *label = text_format(arena, "root = %s", cache->setting->text);
            return entry_make(cache, entry, label, fill_from_engine, &image) ? entry : NULL;
        }
        error_add(&causes, false, "  %s: %s", engines[i], text_trim(arena, output.data));
    }
    if (causes.count == 0)
        setting_error(cache->error, cache->setting,
                      "neither podman nor docker is on the PATH outside the writable directories; "
                      "install one, or name a saved archive");
    else
        setting_error(cache->error, cache->setting, "cannot find the image %s; pull it first",
                      name);
    fail_with(cache->error, NULL, &causes);
    return NULL;
}

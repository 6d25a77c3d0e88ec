/* usage: core_alone DIRECTORY COMMAND [ARG...]
 * Runs a command under a spec that is written by hand, in which only DIRECTORY is writable. It is
 * linked with base/, spec/ and sandbox/ and nothing else of sbx. */
#include "base/io.h"
#include "sandbox/launch.h"

#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    AUTO_ARENA struct arena arena = {0};
    const struct limits unlimited = {
        UNLIMITED, UNLIMITED, 0,         UNLIMITED, UNLIMITED,
        UNLIMITED, UNLIMITED, UNLIMITED, UNLIMITED, .processes = UNLIMITED};
    struct spec spec = {.options = {.limits = unlimited, .own_namespaces = true},
                        .workdir = "/",
                        .private_tmp = "",
                        .namespaces = {"alone", geteuid(), getegid(), .new_network = true}};
    int channel[2];
    if (argc < 3 || !io_channel(channel))
        return EXIT_SBX_FAILED;
    vec_push(&arena, &spec.namespaces.mounts,
             (struct mount){MOUNT_READ, "/", "/", .mode = S_IFDIR});
    vec_push(&arena, &spec.namespaces.mounts,
             (struct mount){MOUNT_WRITE, argv[1], argv[1], .mode = S_IFDIR});
    vec_push(&arena, &spec.namespaces.mounts,
             (struct mount){MOUNT_DEVICE, "/dev/null", "/dev/null", .mode = S_IFCHR});
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        vec_push(&arena, &spec.fds, (struct fd_mapping){.number = fd, .fd = fd});
    for (int i = 2; i < argc; i++)
        vec_push(&arena, &spec.argv, argv[i]);

    struct launch launch = {.fds = {channel[1], -1, -1, .scratch = -1},
                            .supervisor_end = channel[0]};
    struct error error = {0};
    struct message message = {0};
    bool launched = launch_in_namespaces(&spec, &launch, &error);
    io_close(&channel[1]);
    while (launched && message.kind != MESSAGE_ENDED && message_receive(channel[0], &message, NULL))
        if (message.kind == MESSAGE_FAILED)
            error_add(&error, false, "%s", message.text);
    error_print(&error);
    if (!launched || waitpid(launch.pid, NULL, 0) < 0 || message.kind != MESSAGE_ENDED)
        return EXIT_SBX_FAILED;
    return WEXITSTATUS(message.exit_info.status);
}

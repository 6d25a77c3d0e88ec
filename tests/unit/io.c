/* src/base/io.c and system.h: descriptors, files and signals. */
#include "base/io.h"

#include "base/clock.h"
#include "base/os_compat.h"
#include "support/harness.h"

#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

SUITE(util_io);

Test(util_io, reading_stops_at_the_limit)
{
    AUTO_ARENA struct arena arena = {0};
    struct buffer fits = {0};
    struct buffer endless = {0};
    write_file("f", "12345");
    cr_assert(io_read_file(&arena, AT_FDCWD, "f", 5, &fits));
    cr_assert_str_eq(fits.data, "12345");
    cr_assert(!io_read_file(&arena, AT_FDCWD, "/dev/zero", 100000, &endless) && errno == EFBIG);
    char small[4];
    cr_assert(io_read_small(AT_FDCWD, "f", small, sizeof small));
    cr_assert_str_eq(small, "123");
}

Test(util_io, replacing_a_file_follows_no_link_and_leaves_no_litter)
{
    succeeds("echo kept >target; ln -s target f; mkdir d");
    cr_assert(io_replace_file("f", "new\n", 4, 0640));
    cr_assert(!io_replace_file("d", "new\n", 4, 0640));
    prints("cat f target; stat -c %a f; ls", "new\nkept\n640\nd\nf\ntarget\n");
}

Test(util_io, a_listing_has_no_dot_entries)
{
    succeeds("mkdir d; touch d/.f; ln -s d link");
    AUTO_CLOSEDIR DIR *directory = io_open_directory(AT_FDCWD, "d");
    cr_assert_str_eq(io_next_entry(directory)->d_name, ".f");
    cr_assert(!io_next_entry(directory) && errno == 0);
    cr_assert_null(io_open_directory(AT_FDCWD, "link"));
}

Test(util_io, a_channel_carries_bytes_and_descriptors)
{
    int channel[2];
    int ends[2];
    int got[2];
    char text[3] = {0};
    cr_assert(io_channel(channel) && io_pipe(ends));
    cr_assert(io_send(channel[0], "a", 1, &ends[1], 1) && io_send(channel[0], "b", 1, NULL, 0));
    cr_assert(io_receive(channel[1], text, 2, got, 2));
    cr_assert_str_eq(text, "ab");
    cr_assert(fcntl(got[0], F_GETFD) == FD_CLOEXEC && got[1] == -1);
    cr_assert(io_write_all(got[0], "c", 1) && read(ends[0], text, 1) == 1 && text[0] == 'c');

    io_close(&channel[0]);
    cr_assert(!io_receive(channel[1], text, 1, NULL, 0) && errno == EPIPE);
    cr_assert(!io_send(channel[1], "a", 1, NULL, 0) && errno == EPIPE);
}

Test(util_io, close_others_keeps_exactly_those_named)
{
    pid_t pid = fork();
    if (pid == 0) {
        for (int fd = 3; fd < 20; fd++)
            dup2(STDERR_FILENO, fd);
        bool right = io_close_others((const int[]){9, -1, 3, 10}, 4);
        for (int fd = 2; fd < 20; fd++)
            right &= (fcntl(fd, F_GETFD) >= 0) == (fd <= 3 || fd == 9 || fd == 10);
        _exit(!right);
    }
    int status = -1;
    cr_assert(pid > 0 && waitpid(pid, &status, 0) == pid && status == 0);
}

Test(util_io, a_descriptor_has_a_path_only_while_that_names_it)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int fd = creat("f", 0644);
    cr_assert_str_eq(io_path_of(&arena, fd), fmt("%s/project/f", getenv("T")));
    succeeds("rm f; touch 'f (deleted)'");
    cr_assert_null(io_path_of(&arena, fd));
}

Test(util_io, a_watched_signal_makes_its_descriptor_readable)
{
    sigset_t signals;
    cr_assert(sigemptyset(&signals) == 0 && sigaddset(&signals, SIGUSR1) == 0);
    AUTO_CLOSE int fd = system_watch_signals(&signals);
    struct pollfd watch = {.fd = fd, .events = POLLIN};
    cr_assert(system_poll(&watch, 1, -SECOND) && !watch.revents && system_next_signal(fd) == 0);
    cr_assert(raise(SIGUSR1) == 0 && system_poll(&watch, 1, NEVER) && watch.revents);
    cr_assert_eq(system_next_signal(fd), SIGUSR1);
}

Test(util_io, the_digest_is_sha256)
{
    char digest[DIGEST_SIZE];
    system_digest("text", 4, digest);
    prints("printf text | sha256sum", fmt("%s  -\n", digest));
}

/* usage: landlock_network SBX
 * Measures what the supervisor's socket calls cost on the landlock back end: connections to a
 * server of the command's own, and a launch. It runs itself inside the sandbox as that command. */
#include "bench/measure.h"

#include <arpa/inet.h>
#include <limits.h>

enum {
    CONNECTIONS = 2000,
    ROUNDS = 7,
    LAUNCHES = 101
};

static bool connect_to_itself(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr *raw = (struct sockaddr *)&address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    bool works = bind(listener, raw, sizeof address) == 0 && listen(listener, 1) == 0 &&
                 getsockname(listener, raw, &(socklen_t){sizeof address}) == 0;
    for (int i = 0; works && i < CONNECTIONS; i++) {
        int fd = socket(AF_INET, SOCK_STREAM, 0);
        works = connect(fd, raw, sizeof address) == 0 && close(accept(listener, NULL, NULL)) == 0 &&
                close(fd) == 0;
    }
    return works;
}

/* Interleaves runs of `program` under two values of `network`, and gives their medians in ms. */
static void compare(const char *sbx, const char *const networks[2], const char *program,
                    size_t rounds, double medians[2])
{
    nanos times[2][LAUNCHES];
    for (size_t round = 0; round < rounds; round++)
        for (size_t i = 0; i < 2; i++) {
            const char *argv[] = {sbx,        "-pci",      "--discover", "no",      "--backend",
                                  "landlock", "--network", networks[i],  "--waive", "network",
                                  "--read",   program,     "--",         program,   NULL};
            if ((times[i][round] = measure_run(argv, 0)) < 0) {
                fprintf(stderr, "%s failed with network = %s\n", program, networks[i]);
                exit(EXIT_FAILURE);
            }
        }
    for (size_t i = 0; i < 2; i++)
        medians[i] = measure_percentile(times[i], rounds, 50);
}

int main(int argc, char **argv)
{
    char self[PATH_MAX];
    double ms[2];
    if (argc == 1)
        return connect_to_itself() ? EXIT_SUCCESS : EXIT_FAILURE;
    if (!realpath("/proc/self/exe", self))
        return EXIT_FAILURE;
    compare(argv[1], (const char *[]){"host", "loopback"}, self, ROUNDS, ms);
    printf("landlock: a run that makes %d connections to itself, median of %d, interleaved\n"
           "  network = host      %7.2f ms\n"
           "  network = loopback  %7.2f ms, %.0f microseconds more for each\n",
           CONNECTIONS, ROUNDS, ms[0], ms[1], (ms[1] - ms[0]) * 1000 / CONNECTIONS);
    compare(argv[1], (const char *[]){"none", "loopback"}, "/bin/true", LAUNCHES, ms);
    printf("landlock: launching /bin/true, median of %d, interleaved\n"
           "  network = none      %7.2f ms\n  network = loopback  %7.2f ms\n",
           LAUNCHES, ms[0], ms[1]);
    return EXIT_SUCCESS;
}

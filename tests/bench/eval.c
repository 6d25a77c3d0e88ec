/* usage: eval SBX
 * Times an answer of sbx eval to 1+1, from a warm interpreter and from a fresh one, against the
 * same Python with no sandbox. The four are interleaved. */
#include "bench/measure.h"

#include <string.h>

#define PYTHON "/usr/bin/python3"

enum {
    ROUNDS = 200,
    WARM_REQUESTS = 20 /* in each round */
};

struct client {
    pid_t pid;
    int to;
    FILE *from;
};

static bool start(const char *sbx, struct client *client)
{
    int in[2];
    int out[2];
    posix_spawn_file_actions_t actions;
    if (pipe2(in, O_CLOEXEC) < 0 || pipe2(out, O_CLOEXEC) < 0)
        return false;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, in[0], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, out[1], STDOUT_FILENO);
    const char *argv[] = {sbx, "eval", "--", PYTHON, NULL};
    int failure = posix_spawn(&client->pid, sbx, &actions, NULL, (char *const *)argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(in[0]);
    close(out[1]);
    client->to = in[1];
    client->from = fdopen(out[0], "r");
    return !failure && client->from;
}

static bool ask(const struct client *client)
{
    static const char request[] = "{\"code\": \"1+1\"}\n";
    char reply[1024];
    return write(client->to, request, strlen(request)) > 0 &&
           fgets(reply, sizeof reply, client->from) && strstr(reply, "\"result\": 2,");
}

static bool stop(const struct client *client)
{
    int status = 0;
    close(client->to);
    bool exited = waitpid(client->pid, &status, 0) == client->pid && status == 0;
    return fclose(client->from) == 0 && exited;
}

static void print_pair(const char *name, nanos *samples, size_t count, const char *bare_name,
                       nanos *bare, size_t bare_count, const char *target)
{
    double median = measure_percentile(samples, count, 50);
    double bare_median = measure_percentile(bare, bare_count, 50);
    printf("%-28s %9.3f %9.3f\n", bare_name, bare_median, measure_percentile(bare, bare_count, 99));
    printf("%-28s %9.3f %9.3f %9.3f (target: at most %s)\n", name, median,
           measure_percentile(samples, count, 99), median / bare_median, target);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return fputs("usage: eval /PATH/TO/SBX\n", stderr), EXIT_FAILURE;
    if (access(PYTHON, X_OK) < 0)
        return puts("eval: " PYTHON " is not installed"), EXIT_SUCCESS;
    size_t rounds = measure_rounds(ROUNDS);
    nanos *empty = calloc(rounds * (3 + WARM_REQUESTS), sizeof(nanos));
    if (!empty)
        return EXIT_FAILURE;
    nanos *with_json = empty + rounds;
    nanos *first = with_json + rounds;
    nanos *warm = first + rounds;
    bool ok = true;
    for (size_t round = 0; ok && round < rounds; round++) {
        struct client client;
        empty[round] = measure_run((const char *[]){PYTHON, "-c", "pass", NULL}, 0);
        with_json[round] = measure_run((const char *[]){PYTHON, "-c", "import json", NULL}, 0);
        nanos began = clock_now();
        ok = empty[round] > 0 && with_json[round] > 0 && start(argv[1], &client) && ask(&client);
        first[round] = clock_now() - began;
        for (size_t i = 0; ok && i < WARM_REQUESTS; i++) {
            began = clock_now();
            ok = ask(&client);
            warm[round * WARM_REQUESTS + i] = clock_now() - began;
        }
        ok = ok && stop(&client);
    }
    if (ok) {
        printf("sbx eval of 1+1, %zu rounds\n%-28s %9s %9s %9s\n", rounds, "", "median ms",
               "p99 ms", "ratio");
        print_pair("warm eval", warm, rounds * WARM_REQUESTS, "python3 -c pass", empty, rounds,
                   "0.05");
        print_pair("first answer", first, rounds, "python3 -c 'import json'", with_json, rounds,
                   "2");
    } else {
        fputs("eval: a run failed\n", stderr);
    }
    free(empty);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

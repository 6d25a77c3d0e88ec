/* The main of a benchmark that works in a new directory under $HOME. */
#pragma once

#include "bench/measure.h"

#include <err.h>
#include <limits.h>
#include <signal.h>

static inline int tree_main(int argc, char **argv, void (*measure)(const char *sbx))
{
    char sbx[PATH_MAX];
    char tree[PATH_MAX];
    const char *home = getenv("HOME");
    if (argc != 2 || !home)
        errx(2, "give the path of sbx, with HOME set");
    if (!realpath(argv[1], sbx))
        err(1, "%s", argv[1]);
    snprintf(tree, sizeof tree, "%s/sbx-bench.XXXXXX", home);
    if (!mkdtemp(tree))
        err(1, "%s", tree);

    /* A child measures, so that the tree is removed after a failure or a Ctrl-C too. */
    pid_t pid = fork();
    if (pid == 0) {
        if (chdir(tree) < 0)
            err(1, "%s", tree);
        measure(sbx);
        return 0;
    }
    signal(SIGINT, SIG_IGN);
    int status = 0;
    bool measured = pid > 0 && waitpid(pid, &status, 0) == pid && status == 0;
    measured &= measure_run((const char *const[]){"rm", "-rf", tree, NULL}, 0) >= 0;
    return !measured;
}

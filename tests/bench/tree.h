/* For benchmarks that work on trees of files, in a new directory under $HOME. */
#pragma once

#include "bench/measure.h"

#include <err.h>
#include <limits.h>
#include <signal.h>
#include <sys/stat.h>

enum {
    FILES_IN_EACH = 100
};

/* A directory's files are links to one, which are much quicker to make. */
static inline void make_tree(const char *tree, int directories)
{
    if (mkdir(tree, 0755) < 0)
        err(1, "%s", tree);
    for (int d = 0; d < directories; d++) {
        char first[64];
        char path[64];
        snprintf(path, sizeof path, "%s/d%d", tree, d);
        snprintf(first, sizeof first, "%s/d%d/f0", tree, d);
        if (mkdir(path, 0755) < 0 || close(creat(first, 0644)) < 0)
            err(1, "%s", first);
        for (int f = 1; f < FILES_IN_EACH; f++) {
            snprintf(path, sizeof path, "%s/d%d/f%d", tree, d, f);
            if (link(first, path) < 0)
                err(1, "%s", path);
        }
    }
}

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

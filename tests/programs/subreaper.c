/* usage: subreaper COMMAND [ARG...]
 * Runs a command as a container's process 1 would, waiting for that process alone. Then prints how
 * many orphans the command left, and the CPU time that wait4(2) reported for it. */
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    struct rusage used;
    int status = 0;
    pid_t child = argc < 2 || prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) < 0 ? -1 : fork();
    if (child == 0)
        _exit(execvp(argv[1], argv + 1));
    if (child < 0 || wait4(child, &status, 0, &used) < 0) {
        perror("subreaper");
        return 1;
    }
    int orphans = 0;
    while (wait(NULL) > 0)
        orphans++;
    printf("{\"status\": %d, \"orphans\": %d, \"cpu_ms\": %ld}\n",
           WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), orphans,
           (used.ru_utime.tv_sec + used.ru_stime.tv_sec) * 1000 +
               (used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1000);
    return 0;
}

/* from_thread COMMAND...: starts the command from a thread that ends once the file "ready" exists.
 * Then it makes the file "thread-ended", and exits with the command's status. */
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

static void *start(void *command)
{
    char **argv = command;
    pid_t child = 0;
    if (posix_spawnp(&child, argv[0], NULL, NULL, argv, environ) != 0)
        _exit(127);
    while (access("ready", F_OK) < 0) {
        if (waitpid(child, NULL, WNOHANG) != 0)
            _exit(125);
        usleep(10000);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    int status = 0;
    if (argc < 2 || pthread_create(&thread, NULL, start, argv + 1) != 0 ||
        pthread_join(thread, NULL) != 0 || creat("thread-ended", 0644) < 0 || wait(&status) < 0)
        return 125;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

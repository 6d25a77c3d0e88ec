/* macOS has no back end that can hold a session, so each of these fails; see socket_and_proc.h. */
#include "cmd/session/socket_and_proc.h"

#include <errno.h>

static int unsupported(void)
{
    errno = ENOTSUP;
    return -1;
}

int session_listen(int directory)
{
    (void)directory;
    return unsupported();
}

int session_connect(int directory)
{
    (void)directory;
    return unsupported();
}

int session_accept(int listener)
{
    (void)listener;
    return unsupported();
}

bool session_is_owner(int connection)
{
    (void)connection;
    return false;
}

bool session_is_uncovered(const char *path)
{
    (void)path;
    return true;
}

bool session_list_processes(struct arena *arena, const struct process_tree *tree, processes *list)
{
    (void)arena;
    (void)tree;
    (void)list;
    return unsupported() == 0;
}

int64_t session_share_of(const struct proc_stat *process)
{
    return process->resident_bytes;
}

strings session_arguments_of(struct arena *arena, pid_t pid)
{
    (void)arena;
    (void)pid;
    return (strings){0};
}

nanos session_age_of(const struct proc_stat *process)
{
    (void)process;
    return 0;
}

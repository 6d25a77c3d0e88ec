/* sbx eval cannot stop or measure the interpreter on macOS, so none starts; see processes.h. */
#include "cmd/eval/processes.h"

bool eval_processes_expect(int socket, struct error *error)
{
    (void)socket;
    return fail(error, "sbx eval needs Linux");
}

bool eval_processes_identify(int socket, struct eval_processes *processes)
{
    (void)socket, (void)processes;
    return false;
}

bool eval_processes_sample(struct eval_processes *processes, bool stop)
{
    (void)processes, (void)stop;
    return false;
}

void eval_processes_continue(const struct eval_processes *processes)
{
    (void)processes;
}

void eval_processes_interrupt(const struct eval_processes *processes)
{
    (void)processes;
}

bool eval_end_with_parent(pid_t parent)
{
    (void)parent;
    return false;
}

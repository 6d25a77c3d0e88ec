/* Counts refusals, and notes which ones their processes survived; see denials.h. */
#include "features/audit/denials.h"

void denials_begin_call(struct denials *denials, struct arena *arena, pid_t pid)
{
    denials->call = (struct watched_call){.thread = pid};
    denials->scratch = arena;
    denials->refused = false;
}

static const struct process *caller(struct denials *denials)
{
    return activity_process(denials->scratch, denials->plan, &denials->call);
}

static void note_caller(struct denials *denials, struct denial *denial)
{
    pid_t pid = caller(denials)->pid;
    denial->survived = false;
    denial->violation |= denials->call.violates;
    for (size_t i = 0; i < denial->caller_count; i++)
        if (denial->callers[i] == pid)
            return;
    if (denial->caller_count < MAX_CALLERS)
        denial->callers[denial->caller_count++] = pid;
}

void denials_note_success(struct denials *denials)
{
    vec_each (denial, &denials->list)
        for (size_t i = 0; denial->caller_count < MAX_CALLERS && i < denial->caller_count; i++)
            if (denial->callers[i] == caller(denials)->pid) {
                denial->callers[i] = denial->callers[--denial->caller_count];
                denial->survived = denial->caller_count == 0;
            }
}

void denials_add(struct denials *denials, struct denial denial)
{
    struct arena *arena = denials->plan->arena;
    denials->refused = true;
    /* A refused socket(2) names no host, and is judged by calls_note_filtered. */
    denials->call.violates |= text_equal(denial.kind, "network") && !denials->call.filtered &&
                              !(denial.value && text_equal(denial.value, "loopback"));
    if (denials->activity)
        activity_refusal(denials->scratch, denials->activity, &denials->call, denial.kind,
                         denial.target, false);
    vec_each (known, &denials->list)
        if (text_equal(known->target, denial.target) && text_equal(known->kind, denial.kind)) {
            known->count++;
            note_caller(denials, known);
            /* Writing a file takes the file, but replacing it takes its directory. */
            if (known->rule && known->value && denial.value &&
                !path_within(denial.value, known->value)) {
                known->value = text_copy(arena, denial.value);
                known->rule = denial.rule;
            }
            return;
        }
    if (denials->list.count == MAX_DENIALS) {
        denials->unlisted++;
        return;
    }
    denial.target = text_copy(arena, denial.target);
    denial.value = denial.value ? text_copy(arena, denial.value) : NULL;
    denial.count = 1;
    denial.program = caller(denials)->program ? text_copy(arena, caller(denials)->program) : NULL;
    note_caller(denials, &denial);
    vec_push(arena, &denials->list, denial);
}

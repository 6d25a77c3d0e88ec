/* The keeper's dealings with the session's processes one by one: listing them, adding them up and
 * ending them; see session_init.h. */
#include "cmd/session/session_init.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/statvfs.h>

#define LOOK_AGAIN (5 * MILLISECOND)
#define LONGEST_GRACE (60 * SECOND)
/* For inits to report that their commands were killed, and for the killed to go. */
#define LAST_WORDS SECOND

enum {
    SMALL_BYTES = 16 << 20
};

static int by_pid(const void *pid, const void *process)
{
    return *(const pid_t *)pid - ((const struct process *)process)->pid;
}

static struct process *find(const processes *all, pid_t pid)
{
    return all->count ? bsearch(&pid, all->items, all->count, sizeof *all->items, by_pid) : NULL;
}

/* The process `top` if it is this one or above it, or else the keeper's child that is. */
static const struct process *ancestor(const processes *all, const struct process *process,
                                      pid_t top)
{
    /* The list was not read in one instant, so it may hold a cycle. */
    for (size_t steps = 0; process->pid != top && steps < all->count; steps++) {
        const struct process *parent = find(all, process->parent);
        if (!parent)
            break;
        process = parent;
    }
    return process;
}

static pids family_of(struct arena *arena, const processes *all, pid_t top)
{
    pids family = {0};
    vec_each (process, all)
        if (ancestor(all, process, top)->pid == top)
            vec_push(arena, &family, process->pid);
    return family;
}

static void signal_each(const pids *list, int signo)
{
    vec_each (pid, list)
        kill(*pid, signo);
}

int64_t keeper_tmp_bytes(const struct keeper *keeper)
{
    struct statvfs space;
    return fstatvfs(keeper->fds.scratch, &space) < 0
               ? -1
               : (int64_t)((space.f_blocks - space.f_bfree) * space.f_frsize);
}

/* Once files alone fill the memory, a small command that adds to none may still remove some. */
static bool may_make_room(struct arena *arena, const struct keeper *keeper, const processes *all)
{
    struct usage usage;
    if (keeper_tmp_bytes(keeper) > keeper->tmp_before ||
        keeper->tmp_before < keeper->whole.options.limits.memory_bytes / 2 ||
        !usage_of_memory(&keeper->tree, true, &usage))
        return false;
    int64_t held = usage.private_bytes + usage.shared_bytes;
    vec_each (process, all)
        if (keeper_lodging_of(keeper, process->pid))
            held -= session_share_of(arena, process);
    return held < smaller(SMALL_BYTES, keeper->whole.options.limits.memory_bytes / 4);
}

/* A command's own init may have ended it since the keeper's look, and the largest of those left is
 * then innocent. `listed` is what the processes were just seen to have, which misses some memory.
 */
static bool is_relieved(const struct keeper *keeper, enum limit_id limit, int64_t listed)
{
    const struct limits *limits = &keeper->whole.options.limits;
    struct usage usage;
    if (limit != LIMIT_MEMORY)
        return listed <= limits->processes && usage_of_memory(&keeper->tree, false, &usage) &&
               usage.threads <= limits->processes;
    int64_t tmp = keeper_tmp_bytes(keeper);
    int64_t room = limits->memory_bytes + limits->swap_bytes - tmp;
    return tmp >= 0 && listed <= room && usage_of_memory(&keeper->tree, true, &usage) &&
           usage.private_bytes + usage.shared_bytes <= room;
}

void keeper_evict_largest(struct keeper *keeper, enum limit_id limit)
{
    AUTO_ARENA struct arena arena = {0};
    processes all = {0};
    if (!session_list_processes(&arena, &keeper->tree, &all) || all.count == 0) {
        tree_signal(&keeper->tree, SIGKILL);
        return;
    }
    int64_t *sums = arena_alloc(&arena, all.count, sizeof *sums);
    int64_t listed = 0;
    ptrdiff_t largest = 0;
    vec_each (process, &all) {
        ptrdiff_t top = ancestor(&all, process, 0) - all.items;
        int64_t share =
            limit == LIMIT_MEMORY ? session_share_of(&arena, process) : process->threads;
        listed += share;
        sums[top] += share;
        largest = sums[top] > sums[largest] ? top : largest;
    }
    if (is_relieved(keeper, limit, listed))
        return;
    if (limit == LIMIT_MEMORY && may_make_room(&arena, keeper, &all)) {
        keeper->meter_from = clock_now() + 4 * LOOK_AGAIN;
        return;
    }
    pid_t victim = all.items[largest].pid;
    struct lodging *lodging = keeper_lodging_of(keeper, victim);
    pids family = family_of(&arena, &all, victim);
    if (lodging)
        lodging->hit[limit] = true;
    vec_each (pid, &family)
        kill(*pid, lodging && *pid == victim ? SIGCHLD : SIGKILL);
    /* Any other parent would reap it unheard. */
    keeper->evicted = all.items[largest].parent == 1 ? victim : 0;
}

static nanos end_of_grace(const struct keeper *keeper, int signo)
{
    return clock_now() +
           (signo == SIGKILL ? 0 : smaller(keeper->whole.options.limits.grace, LONGEST_GRACE));
}

void keeper_kill_all(struct keeper *keeper)
{
    kill(-1, SIGKILL);
    /* Or the end of each init would be a reason to do it again, to commands that came since. */
    for (size_t i = 0; i < MAX_COMMANDS; i++)
        keeper->ledger->lodgings[i].settled = true;
}

void keeper_end_all(struct keeper *keeper, int signo)
{
    nanos kill_at = end_of_grace(keeper, signo);
    for (size_t i = 0; signo != SIGKILL && i < MAX_COMMANDS; i++)
        keeper->ledger->lodgings[i].dismissed = true;
    tree_signal(&keeper->tree, signo);
    tree_signal(&keeper->tree, SIGCONT);
    while (!keeper->tree.empty && clock_now() < kill_at + 2 * LAST_WORDS) {
        if (clock_now() >= kill_at + LAST_WORDS)
            keeper_kill_all(keeper);
        else if (clock_now() >= kill_at)
            tree_signal(&keeper->tree, SIGKILL);
        keeper_turn(keeper, false, clock_now() + LOOK_AGAIN);
    }
}

static bool is_dead(const struct process *process)
{
    return !process || (process->state == 'Z' && process->threads <= 1);
}

/* Forgets those that have ended, whose ids may be given out again. */
static bool any_lives(const struct keeper *keeper, pids *list)
{
    AUTO_ARENA struct arena arena = {0};
    processes all = {0};
    session_list_processes(&arena, &keeper->tree, &all);
    for (size_t i = list->count; i-- > 0;)
        if (is_dead(find(&all, list->items[i])))
            list->items[i] = list->items[--list->count];
    return list->count > 0;
}

static bool end_family(struct arena *arena, struct keeper *keeper, const processes *all, pid_t pid,
                       struct error *error)
{
    if (!find(all, pid) || keeper_lodging_of(keeper, pid))
        return fail(error, "the session has no process %d; `sbx session ps` lists them", pid);
    pids family = family_of(arena, all, pid);
    nanos kill_at = end_of_grace(keeper, SIGTERM);
    struct lodging *lodging = keeper_lodging_of(keeper, find(all, pid)->parent);
    if (lodging)
        lodging->dismissed = true;
    signal_each(&family, SIGTERM);
    signal_each(&family, SIGCONT);
    while (any_lives(keeper, &family) && clock_now() < kill_at + LAST_WORDS) {
        if (clock_now() >= kill_at)
            signal_each(&family, SIGKILL);
        keeper_turn(keeper, false, clock_now() + LOOK_AGAIN);
    }
    return family.count == 0 || fail(error, "process %d was killed, but has not ended yet", pid);
}

static bool end_asked(struct arena *arena, struct keeper *keeper, const processes *all, int client,
                      struct error *error)
{
    struct packet asked;
    if (!wire_receive(arena, client, &asked, NULL, error))
        return false;
    pid_t pid = (pid_t)fields_number(&asked.fields, "pid", 0);
    if (pid)
        return end_family(arena, keeper, all, pid, error);
    keeper_end_all(keeper, SIGTERM);
    return keeper->tree.empty || fail(error, "the processes were killed, but have not ended yet");
}

static bool is_shown(const struct keeper *keeper, const struct process *process)
{
    return !is_dead(process) && !keeper_lodging_of(keeper, process->pid);
}

/* Each process's fields begin with "pid". */
static void list(struct arena *arena, const struct keeper *keeper, const processes *all,
                 fields *answer)
{
    vec_each (process, all) {
        if (!is_shown(keeper, process))
            continue;
        strings arguments = session_arguments_of(arena, process->pid);
        fields_add_number(arena, answer, "pid", process->pid);
        fields_add_number(arena, answer, "parent",
                          keeper_lodging_of(keeper, process->parent) ? 1 : process->parent);
        fields_add_number(arena, answer, "threads", process->threads);
        fields_add_number(arena, answer, "memory", process->resident_bytes);
        fields_add_number(arena, answer, "cpu", process->cpu);
        fields_add_number(arena, answer, "age", process->age);
        fields_add_all(arena, answer, "argument", &arguments);
    }
}

static bool add_up(struct arena *arena, const struct keeper *keeper, const processes *all,
                   fields *answer, struct error *error)
{
    struct usage usage;
    int64_t tmp = keeper_tmp_bytes(keeper);
    nanos cpu = 0;
    if (!usage_of_memory(&keeper->tree, true, &usage) || !usage_of_cpu(&keeper->tree, &cpu) ||
        tmp < 0)
        return fail_errno(error, "cannot measure the session");
    int64_t shown = 0;
    vec_each (process, all)
        shown += is_shown(keeper, process);
    fields_add_number(arena, answer, "processes", shown);
    fields_add_number(arena, answer, "commands", keeper->ledger->commands);
    fields_add_number(arena, answer, "running", keeper->ledger->running);
    fields_add_number(arena, answer, "memory", usage.private_bytes + usage.shared_bytes + tmp);
    fields_add_number(arena, answer, "tmp", tmp);
    fields_add_number(arena, answer, "cpu", cpu);
    return true;
}

void keeper_answer(struct keeper *keeper, enum packet_kind kind, int client)
{
    AUTO_ARENA struct arena arena = {0};
    struct packet answer = {.kind = PACKET_ANSWER};
    struct error error = {0};
    processes all = {0};
    if (!session_list_processes(&arena, &keeper->tree, &all))
        error_add(&error, true, "cannot list the session's processes");
    else if (kind == PACKET_PS)
        list(&arena, keeper, &all, &answer.fields);
    else if (kind == PACKET_STATS)
        add_up(&arena, keeper, &all, &answer.fields, &error);
    else
        end_asked(&arena, keeper, &all, client, &error);
    if (error.count)
        wire_refuse(client, &error);
    else
        wire_send(client, &answer, NULL, 0);
}

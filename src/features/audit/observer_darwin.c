/* macOS has nothing like seccomp's notifications, so there is no observer; see observer.h. */
#include "features/audit/observer.h"

bool observer_prepare(struct observer *observer, struct plan *plan, struct error *error)
{
    (void)observer;
    (void)plan;
    return fail(error, "--explain-denials needs Linux; run without it, and look for the sandbox's "
                       "refusals in the system log");
}

void observer_listen(struct observer *observer, int listener)
{
    (void)observer;
    (void)listener;
}

int observer_fd(const struct observer *observer)
{
    (void)observer;
    return -1;
}

void observer_step(struct observer *observer, int events)
{
    (void)observer;
    (void)events;
}

void observer_finish(struct observer *observer, const struct exit_info *exit_info)
{
    (void)observer;
    (void)exit_info;
}

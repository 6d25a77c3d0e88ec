/* No back end on macOS can hold a session, so a server never starts; see server.h. */
#include "cmd/session/server.h"
#include "run/supervisor.h"

#include <errno.h>

int session_connect(int directory)
{
    (void)directory;
    errno = ENOTSUP;
    return -1;
}

static bool prepare(void *state, struct supervisor *s)
{
    (void)state;
    return fail(&s->outcome->error, "the %s back end cannot hold a session; sessions need Linux",
                s->plan->backend->name);
}

const struct feature session_server_feature = {.prepare = prepare};

/* The gateway process, from fork to exit. It trusts the plan. */
#pragma once

#include "net/rules.h"

/* `supervisor` is the channel of event.h; `well` and `listener` are as gateway_start has them. */
_Noreturn void gateway_main(const struct network_plan *plan, int supervisor, int broker,
                            int proxy_fd);

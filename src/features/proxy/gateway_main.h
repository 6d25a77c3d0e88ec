/* The gateway process, from fork to exit. It trusts the plan. */
#pragma once

#include "policy/network_rules.h"

/* `supervisor` is the channel of gateway_event.h. For `broker` and `proxy_fd`, see
 * gateway_start. */
_Noreturn void gateway_main(const struct network_plan *plan, int supervisor, int broker,
                            int proxy_fd);

/* Applies allow_request and the secrets to one request. A pure function; runs in the gateway, on a
 * request from the command, which is not trusted. */
#pragma once

#include "features/proxy/http_head.h"
#include "policy/network_decision.h"

/* For a target that access_is_inspected. Refuses the request, or changes it into what is to be
 * forwarded: the path that was matched, and `values` (one for each of the plan's secrets) in place
 * of the placeholders. A refusal never quotes a value. */
struct access_refusal inspect_request(struct arena *arena, const struct network_plan *plan,
                                      const strings *values, struct http_request *request);

/* For a request that inspect_request has accepted. Returns a notice if a field still holds the
 * placeholder of one of the target's secrets, or NULL. */
const char *inspect_unreplaced(struct arena *arena, const struct network_plan *plan,
                               const struct http_request *request);

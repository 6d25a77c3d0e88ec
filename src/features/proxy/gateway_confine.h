/* Restricts the gateway to resolving names, connecting and relaying. Runs in the gateway while it
 * is single-threaded, before it reads any data from the command. */
#pragma once

#include "base/error.h"

bool gateway_confine(struct error *error);

/* Takes from the gateway all but what it needs: to resolve names, and to connect and relay. Run by
 * the gateway while it has one thread, before it reads a byte of the command's. */
#pragma once

#include "util/error.h"

bool gateway_confine(struct error *error);

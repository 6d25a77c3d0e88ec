/* sbx batch: many jobs, JSON Lines in and one report per line out.
 *
 * The front reads lines and writes reports. Each worker is a supervisor that runs one job at a
 * time. */
#pragma once

#include "cmd/verbs.h"

extern const struct verb verb_batch;

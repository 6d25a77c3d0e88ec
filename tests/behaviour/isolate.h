/* What the tests of isolate's command line share. Each starts with `isolate` on the PATH, as a link
 * to sbx, and with box 0 made: $BOX is its box/. */
#pragma once

#include "base/arena.h"
#include "support/sandbox.h"

#define ISOLATE_SUITE(name) TestSuite(name, .init = isolate_enter, .fini = harness_leave)

void isolate_enter(void);

/* A script that runs `shell`, which has no single quote, in box 0 with any number of processes. */
const char *in_box(const char *options, const char *shell);

/* The lines of a meta file that are no measurement, each followed by a space. */
const char *fate_in(const char *path);
double measure_in(const char *path, const char *key);

/* `isolate -M meta ARGUMENTS` ends with this status and this fate. */
void ends(const char *arguments, int status, const char *fate);

/* What the tests of sbx learn share. */
#pragma once

#include "support/internet.h"
#include "support/sandbox.h"

/* Adds ../outside/yes and ../outside/no, which append each question to ../asked. */
void learn_enter(void);

#define LEARN_SUITE(name) TestSuite(name, .init = learn_enter, .fini = harness_leave)

#define YES "--ask $OUTSIDE/yes "
#define NO "--ask $OUTSIDE/no "

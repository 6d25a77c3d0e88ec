/* What the tests of sessions share. */
#pragma once

#include "support/sandbox.h"

#define SESSION_SUITE(name) TestSuite(name, .init = sandbox_enter, .fini = session_suite_leave)

/* The start of a command line that runs in the session "s". */
#define EXEC "sbx session exec s "

/* A line of script that waits for a condition. */
#define UNTIL(condition) "\nuntil " condition "; do sleep 0.01; done\n"

#define SESSION_DIRECTORY "\"$HOME/.local/state/sbx/sessions/s\""

void session_suite_leave(void);

/* Opens "s". It closes itself in the end, should the test crash. */
void open_session(const char *options);

/* The report of an exec in it, whatever its status. */
json_t *exec_report(const char *arguments);

/* The command lines of its processes, one to a line. */
const char *session_commands(void);

/* Waits for a process with this command line. One that a shell has just put in the background may
 * still have the shell's. */
void await_command(const char *line);

/* Leaves "sleep 700" running in it. */
void leave_sleeper(void);

const char *holder_pid(void);

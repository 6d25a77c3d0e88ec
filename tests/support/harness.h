/* What a behaviour test is written with. Each test gets a directory of its own, $T, holding
 * project/ (the current directory), home/ ($HOME) and outside/ ($OUTSIDE). Scripts run under bash
 * with a small fixed environment: the sbx under test is first on the PATH, $PROGRAMS holds the
 * built tests/programs/, and $SOURCE is the top of the source tree. */
#pragma once

#include <criterion/criterion.h>
#include <jansson.h>
#include <stdbool.h>

#define NO_SUCH_FILE "No such file or directory"

#define SUITE(name) TestSuite(name, .init = harness_enter, .fini = harness_leave)

struct result {
    const char *script;
    int status; /* as a shell reports it */
    const char *out;
    const char *err;
};

void harness_enter(void);
void harness_leave(void);

/* Strings returned here last until the test ends. */
__attribute__((format(printf, 1, 2))) const char *fmt(const char *format, ...);
void write_file(const char *path, const char *text); /* makes missing directories */
const char *read_file(const char *path);

/* The script with bash's options for ending at the first command that fails. A failure inside a
 * pipeline counts too, unless the script has "| head" or "| grep -q", whose writer may get SIGPIPE.
 * bash ignores a failure after "!" or before "&&", so such a command checks nothing unless it is
 * the last. */
const char *stop_on_error(const char *script);

/* Runs stop_on_error(script) with no input, and fails the test if it hangs or a sanitizer reports
 * an error. */
struct result sh(const char *script);

/* Each of these runs a script and asserts on it. */
const char *succeeds(const char *script);                        /* returns its output */
void prints(const char *script, const char *output);             /* 0, and exactly this output */
void exits(const char *script, int status, const char *message); /* stderr holds the message */
void refused(const char *script, const char *message);           /* sbx refused: 125 */
void is_false(const char *script); /* 1 and no output, as from test(1) or printenv(1) */

/* The command ran and failed, and neither by a signal nor by a syntax error. Its stderr holds the
 * text of EACCES, EPERM, EROFS or EBUSY, or for denied_with, the message. */
void denied(const char *script);
void denied_with(const char *script, const char *message);

void assert_contains(const char *text, const char *part);
void assert_lacks(const char *text, const char *part);

/* Parses one JSON value. `field` follows a dotted path such as "enforced.memory" and gives a
 * string's text, other values as compact JSON, and "(absent)" for none. */
json_t *parse_json(const char *text);
const char *field(const json_t *object, const char *path);
double number(const json_t *object, const char *path);

/* Runs `sbx --report FILE ARGUMENTS`, whatever its status, and returns the report. */
json_t *report_of(const char *arguments);

/* These skip the test, and say why, when the machine lacks something. */
void skip(const char *reason);
void need_program(const char *name);
void need_namespaces(void);
void need_landlock(void);
void need_root(void);
bool is_root(void);

/* What to multiply a time by on a slow machine: $TEST_SLOWDOWN, or 1. */
double slowdown(void);

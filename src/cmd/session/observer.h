/* exec's --changes, --explain-denials and --audit. They need the plan, which only the server has,
 * so the server forks an observer for the command. It runs those features' hooks outside the
 * sandbox, and trusts the client. It stays while any process has the command's seccomp filter,
 * whose calls would fail without it.
 *
 * The client sends PACKET_OBSERVE, with the audit's file, and gets an answer and a spec with the
 * filters. More such packets follow, each with an "event": "listener", "connection" or "end". The
 * answer to the last is what the features found. */
#pragma once

#include "cmd/session/session_dir.h"
#include "run/report.h"
#include "run/supervisor.h"

/* In the server; see observer_linux.c. It answers `client`, and closes no descriptor. */
void observer_fork(const struct supervisor *server, const struct packet *request, int client,
                   int audit_fd);

/* The rest is in observer_client.c. */

struct observed {
    int observer; /* the connection, or -1 */
    struct report_file audit;
};

/* If the options need an observer, starts one, and clears them so that the client's own features
 * ignore them. It must come before attempt_prepare. */
bool observer_start(const struct session *session, struct run_options *options,
                    struct supervisor *s, struct observed *observed);

/* After attempt_conclude: adds the results to the outcome, and closes the connection. */
void observer_collect(struct supervisor *s, struct observed *observed);

/* The results as fields, and back. */
fields observer_pack(struct arena *arena, struct outcome *outcome);
void observer_unpack(struct arena *arena, const fields *results, struct outcome *outcome);

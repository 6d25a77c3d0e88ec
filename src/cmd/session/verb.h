/* sbx session: a sandbox that stays. */
#pragma once

#include "cmd/arguments.h"
#include "cmd/session/session_dir.h"

int verb_session(int argc, char **argv);

/* Its own verbs. Each gets the arguments from its name on, and returns sbx's exit status. */
int session_open(int argc, char **argv);
int session_exec(int argc, char **argv);
int session_list(int argc, char **argv);
int session_ps(int argc, char **argv);
int session_stats(int argc, char **argv);
int session_kill(int argc, char **argv);
int session_stop_verb(int argc, char **argv);
int session_diff(int argc, char **argv);
int session_apply(int argc, char **argv);
int session_close(int argc, char **argv);

/* Prints help for one of them. */
int session_help(const char *name, const struct run_option *own);

/* For those that take no policy: reads `own` options and up to `most` words, and finds
 * the session that the first word names. Returns -1 to go on, or a status. */
int session_read(struct arena *arena, int argc, char **argv, const struct run_option *own,
                 size_t most, struct arguments *arguments, struct session *session);

/* Adds an error for each shared option that is given and is not a bit of `allowed`. */
void session_refuse_options(const char *verb, const struct arguments *arguments, unsigned allowed,
                            struct error *error);

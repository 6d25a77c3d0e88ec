/* The caller's terminal, relayed to the command's private one. The command never holds the
 * caller's, so it can neither type into it nor leave it in a strange mode. Runs in the supervisor.
 *
 * sbx takes the terminal, in raw mode, at once when it is the command's input. In a pipeline
 * another program may want it, so there sbx waits until the command asks for it or a line is typed.
 */
#pragma once

#include "run/stream_copy.h"

struct terminal {
    int fd; /* the caller's; -1 if there is none */
    bool is_input;
    bool is_output;
    bool wanted;    /* by the command */
    bool taken;     /* raw, with `saved` to restore */
    bool contested; /* another program is reading it */
    struct termios saved;
    bool typed_suspend;
    bool typed_interrupt;
    struct pump input;
    struct pump output;
};

struct terminal terminal_none(void);

/* Looks for a terminal among three descriptors, marks those that are it in `inside`, and describes
 * it in `options`. */
bool terminal_open(struct terminal *terminal, const int candidates[3], int standard_output,
                   bool inside[3], struct spec_options *options, struct error *error);

/* Starts relaying to the private terminal's master, which it now owns. */
bool terminal_attach(struct terminal *terminal, int master);

bool terminal_is_foreground(int fd);

/* Takes the terminal if the command wants it and sbx is in the foreground. Returns `taken`. */
bool terminal_take(struct terminal *terminal);
/* Whether Ctrl-C reaches sbx as a signal, rather than as a byte to relay. */
bool terminal_sends_signals(const struct terminal *terminal);

/* Relays what the command has written so far. */
void terminal_flush(struct arena *arena, struct terminal *terminal);
void terminal_restore(struct terminal *terminal);
void terminal_resize(const struct terminal *terminal);

struct pollfd terminal_wants_input(const struct terminal *terminal);

/* Returns true if that made sbx take the terminal. */
bool terminal_step_input(struct arena *arena, struct terminal *terminal);

void terminal_close(struct terminal *terminal);

/* Asks the user a yes-or-no question, on the terminal or through a program, as --ask chooses. Runs
 * outside the sandbox. A question must be printable text that the caller has validated. Only
 * ask_wait blocks, so a supervisor can ask from its poll loop. */
#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"

#include <poll.h>
#include <sys/types.h>
#include <termios.h>

#define ASK_TERMINAL "terminal"
#define ASK_TIME (60 * SECOND)

enum {
    MAX_QUESTION_BYTES = 1024
};

enum ask_result {
    ASK_PENDING,
    ASK_YES,
    ASK_NO,
    ASK_TIMED_OUT,
    ASK_FAILED /* nobody could be asked */
};

/* The state of a question on the terminal; see ask_terminal.c. */
struct prompt {
    enum {
        PROMPT_WAITING,  /* for the terminal, which is still as it was */
        PROMPT_SETTLING, /* input is discarded until `quiet_at` */
        PROMPT_SHOWN
    } stage;
    nanos quiet_at;
    struct termios saved;
    char typed[8];
};

/* A zeroed asker is closed. The members other than `delegate` are private. */
struct asker {
    enum {
        ASKER_CLOSED,
        ASKER_TERMINAL,
        ASKER_PROGRAM,
        ASKER_DELEGATE
    } kind;
    int delegate; /* a channel to a process that calls ask_receive, or -1; not owned */
    const char *program;
    const char *search_path; /* the program's PATH */
    int fd;                  /* the terminal, or the channel for the delegate's reply */

    bool asking;
    char question[MAX_QUESTION_BYTES];
    nanos deadline;
    pid_t child;
    struct prompt prompt;
};

/* `how` is the value of --ask. A program in or through `writable_dirs` is refused. */
bool ask_open(struct arena *arena, const char *how, const strings *writable_dirs,
              struct asker *asker, struct error *error);
/* For a process without the terminal, which passes its questions to one that has it. */
struct asker ask_through(int delegate);
void ask_close(struct asker *asker);

/* The terminal shows `question`; a program gets `arguments`. One question is open at a time. */
void ask_begin(struct asker *asker, const char *question, const strings *arguments);
/* What to wait for before the next ask_step. It may lower `*until`. */
struct pollfd ask_wants(const struct asker *asker, nanos *until);
/* Any result but ASK_PENDING ends the question. */
enum ask_result ask_step(struct asker *asker);
void ask_cancel(struct asker *asker);

/* Steps until there is a result. Gives up with ASK_FAILED when one of the two descriptors becomes
 * readable; each may be -1. */
enum ask_result ask_wait(struct asker *asker, int signals, int cancel);

/* The delegate's side. Returns a channel for ask_reply, or -1 if the sender is gone. That channel
 * becomes readable if the sender withdraws the question. */
int ask_receive(int channel, char question[MAX_QUESTION_BYTES]);
void ask_reply(int *reply, enum ask_result result);

/* ask_terminal.c, for ask.c. */
int prompt_open_terminal(void);
enum ask_result prompt_step(struct prompt *prompt, int terminal, const char *question);
void prompt_end(struct prompt *prompt, int terminal, enum ask_result result);

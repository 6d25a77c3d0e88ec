/* Asks on the terminal for a batch's workers, which are in the background. Runs in the main
 * process, and trusts the workers. An answer lasts for the whole batch. */
#pragma once

#include "run/ask.h"

#include <jansson.h>

/* A zeroed queue is closed. */
struct question_queue {
    struct asker asker;
    int channel;
    json_t *answers; /* by question */
};

/* `*delegate` becomes the workers' end of the channel, which the caller closes. */
bool question_queue_open(struct arena *arena, struct question_queue *queue, int *delegate,
                         struct error *error);
void question_queue_close(struct question_queue *queue);

/* The descriptor to poll for input, or -1. */
int question_queue_fd(const struct question_queue *queue);

/* Answers the next question. It blocks, so that no report is written over the prompt, but returns
 * early if `signals` becomes readable. */
void question_queue_serve(struct question_queue *queue, int signals);

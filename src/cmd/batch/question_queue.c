/* Asks on the terminal for a batch's workers; see question_queue.h. */
#include "cmd/batch/question_queue.h"

#include "base/io.h"
#include "features/proxy/gateway_changes.h"

bool question_queue_open(struct arena *arena, struct question_queue *queue, int *delegate,
                         struct error *error)
{
    int ends[2];
    if (!io_channel(ends))
        return fail_errno(error, "cannot make a channel for the jobs' questions");
    *queue = (struct question_queue){.channel = ends[0], .answers = json_object()};
    *delegate = ends[1];
    return ask_open(arena, ASK_TERMINAL, NULL, &queue->asker, error);
}

void question_queue_close(struct question_queue *queue)
{
    if (!queue->answers)
        return;
    ask_close(&queue->asker);
    io_close(&queue->channel);
    json_decref(queue->answers);
    queue->answers = NULL;
}

int question_queue_fd(const struct question_queue *queue)
{
    return queue->answers ? queue->channel : -1;
}

void question_queue_serve(struct question_queue *queue, int signals)
{
    char question[MAX_QUESTION_BYTES];
    int reply = ask_receive(queue->channel, question);
    if (reply < 0)
        return;
    const json_t *known = json_object_get(queue->answers, question);
    enum ask_result result = json_is_true(known) ? ASK_YES : ASK_NO;
    if (!known && json_object_size(queue->answers) < MAX_QUESTIONS) {
        ask_begin(&queue->asker, question, NULL);
        result = ask_wait(&queue->asker, signals, reply);
        if (result != ASK_FAILED)
            json_object_set_new(queue->answers, question, json_boolean(result == ASK_YES));
    }
    ask_reply(&reply, result);
}

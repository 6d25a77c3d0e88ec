/* The records between init and the supervisor; see init_messages.h. */
#include "spec/init_messages.h"

#include "base/io.h"

bool message_send(int channel, enum message_kind kind, int64_t value, const char *text, int fd)
{
    struct message message = {.kind = kind, .value = value};
    if (text)
        snprintf(message.text, sizeof message.text, "%s", text);
    return io_send(channel, &message, sizeof message, &fd, fd >= 0);
}

bool message_receive(int channel, struct message *message, int *fd)
{
    if (!io_receive(channel, message, sizeof *message, fd, fd != NULL))
        return false;
    message->text[sizeof message->text - 1] = '\0';
    return true;
}

void message_step(int channel, const struct spec *spec, const char *step)
{
    if (spec->options.verbose)
        message_send(channel, MESSAGE_STEP, clock_now(), step, -1);
}

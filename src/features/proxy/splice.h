/* Moves data between sockets through a pipe without copying it, where the system supports that.
 * Runs in the gateway. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

bool splice_open(int ends[2]);

/* Moves data from a socket to the pipe, or the reverse. Returns what recv(2) or send(2) would. */
ssize_t splice_move(int from, int to, size_t length);

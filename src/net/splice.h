/* Moves bytes between sockets through a pipe, without copying them, where the system can. Run by
 * the gateway. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

bool splice_open(int ends[2]);

/* From a socket to the pipe, or the other way. Returns what recv(2) or send(2) would. */
ssize_t splice_move(int from, int to, size_t length);

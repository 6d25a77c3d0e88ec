/* Starts the command through a wrapper program that confines it, such as macOS's sandbox-exec. The
 * wrapper executes sbx again, and that sbx finds and executes the command. A failure of the wrapper
 * is therefore never taken for the command's status, and the wrapper sees neither the command line
 * nor the environment. */
#pragma once

#include "spec/spec.h"

#define WRAPPER_VERB "--as-command"

struct exec_wrapper {
    strings argv; /* the spec's `wrapper`, and the number of `file` */
    int file;     /* unlinked; holds a struct exec_status and then the encoded spec */
};

/* In init. Returns the file's mapped exec_status, or MAP_FAILED. */
void *exec_wrapper_prepare(struct arena *arena, const struct spec *spec,
                           struct exec_wrapper *wrapper);

/* In the sbx that the wrapper has executed, with its last argument. Closes the file. Returns the
 * mapped exec_status, or NULL. */
struct exec_status *exec_wrapper_resume(struct arena *arena, const char *argument,
                                        struct spec *spec);

/* Starting the command through a program that confines it, as macOS's sandbox-exec does. That
 * program executes sbx again, which then finds and executes the command. So its failure is never
 * taken for the command's status, and it sees neither the command nor its variables. */
#pragma once

#include "sandbox/command.h"

#define WRAPPER_VERB "--as-command"

/* In init. Puts the task in a nameless file in its private directory, after a birth record, which
 * it maps and returns. The record blames `program` until sbx has started again. NULL on failure. */
struct exec_status *wrapper_prepare(const struct spec *spec, const char *program, int *file);

/* In the command's process. Executes `wrapper`, with the file's number as one more argument. It
 * returns only on failure. */
void wrapper_exec(struct arena *arena, const strings *wrapper, int file, struct error *error);

/* In sbx, started again with that argument. Closes the file. NULL on failure. */
struct exec_status *wrapper_resume(struct arena *arena, const char *argument, struct spec *spec);

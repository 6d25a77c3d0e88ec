/* The rules that take away: hide, protect, and what sbx guards of its own. Runs in the supervisor.
 */
#pragma once

#include "plan/file_view.h"

/* Comes after every grant, since a restriction follows a file to each place where it shows. */
void restrictions_gather(struct view *view, struct error *error);

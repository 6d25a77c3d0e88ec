/* The hide and protect rules, of the policy and for sbx's own files. Runs in the supervisor. */
#pragma once

#include "plan/file_view.h"

/* Comes after every grant, since a restriction follows a file to each place where it shows. */
void restrictions_gather(struct view *view, struct error *error);

/* Keeps tools' own configuration working where hiding, a private directory or the user namespace
 * would break it. Runs in the supervisor, once the view has been gathered. */
#pragma once

#include "plan/plan.h"

/* Whether a variable names a file or directories of trusted certificates. */
bool tool_config_is_ca_variable(const char *name);

/* Shows what the inherited CA variables name, unless that is hidden. */
void tool_config_show_certificates(struct plan *plan);

/* Passes on the settings of a hidden ~/.npmrc, without its credentials. Adds a notice for each
 * other hidden file that holds both, if the policy has its toolchain's preset. */
void tool_config_pass_settings(struct plan *plan);

/* Replaces root's files that ssh_config includes with copies that belong to the command. */
void tool_config_copy_ssh_includes(struct plan *plan);

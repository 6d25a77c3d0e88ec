/* The features that hook into a run; see run/feature.h. */
#pragma once

#include "run/supervisor.h"

/* In the order in which their hooks are called. It ends with NULL. */
extern const struct feature *const all_features[];

extern const struct feature feature_socket_notify, feature_proxy, feature_ask, feature_audit,
    feature_artifacts, feature_scratch_home, feature_quarantine, feature_changes,
    feature_git_warnings;

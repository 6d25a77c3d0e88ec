/* The list of features; see features.h. */
#include "features/features.h"

/* Files are quarantined before the changes are listed, so that the list has their new names.
 * The features that subscribe to seccomp notifications come before the one that sends them. */
const struct feature *const all_features[] = {
#ifdef __linux__
    &feature_socket_notify, /* makes the channel that the gateway starts with */
#endif
    &feature_proxy,         &feature_ask,
    &feature_audit,         &feature_artifacts,
#ifdef __linux__
    &feature_scratch_home,  &feature_seccomp_notify,
#endif
    &feature_quarantine,    &feature_changes,
    &feature_git_warnings,  NULL,
};

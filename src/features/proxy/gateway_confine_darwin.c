/* Confines the gateway on macOS; see gateway_shared_state.h. */
#include "features/proxy/gateway_shared_state.h"

#include <stdint.h>
#include <unistd.h>

#define NOBODY ((uid_t)-2)

/* Part of the C library. Apple's header marks it deprecated, but there is no replacement. */
int sandbox_init(const char *profile, uint64_t flags, char **problem);

/* Names are resolved by mDNSResponder, which the C library finds through these services. */
static const char profile[] =
    "(version 1)"
    "(deny default)"
    "(allow sysctl-read file-read-metadata system-socket)"
    "(allow file-read* (subpath \"/private/etc\") (subpath \"/usr/lib\") (subpath \"/System\")"
    "  (subpath \"/Library/Preferences\") (literal \"/private/var/run/resolv.conf\"))"
    "(allow mach-lookup (global-name \"com.apple.dnssd.service\")"
    "  (global-name \"com.apple.system.opendirectoryd.libinfo\")"
    "  (global-name \"com.apple.system.notification_center\")"
    "  (global-name \"com.apple.SystemConfiguration.DNSConfiguration\"))"
    "(allow network-outbound (remote ip) (literal \"/private/var/run/mDNSResponder\"))"
    "(allow network-inbound (local ip \"localhost:*\"))";

bool gateway_confine(struct error *error)
{
    if (geteuid() == 0 && (setgroups(0, NULL) < 0 || setgid(NOBODY) < 0 || setuid(NOBODY) < 0))
        return fail_errno(error, "the network gateway cannot drop its privileges");
    char *problem = NULL;
    return sandbox_init(profile, 0, &problem) == 0 ||
           fail(error, "the network gateway cannot confine itself: %s", problem);
}

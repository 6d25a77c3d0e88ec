/* Confines the gateway on macOS; see confine.h. */
#include "net/confine.h"

#include <sandbox.h>
#include <unistd.h>

#define NOBODY ((uid_t)-2)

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

bool confine(struct error *error)
{
    if (geteuid() == 0 && (setgroups(0, NULL) < 0 || setgid(NOBODY) < 0 || setuid(NOBODY) < 0))
        return fail_errno(error, "the network gateway cannot drop its privileges");
        /* Deprecated, but what sandbox-exec itself rests on, and there is no successor. */
#pragma clang diagnostic ignored "-Wdeprecated-declarations"
    char *problem = NULL;
    return sandbox_init(profile, 0, &problem) == 0 ||
           fail(error, "the network gateway cannot confine itself: %s", problem);
}

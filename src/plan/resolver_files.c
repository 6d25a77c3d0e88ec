/* Plans /etc/hosts and /etc/resolv.conf for a sandbox whose name server is the gateway's DNS stub.
 * Runs in the supervisor; the hosts file may come from an image, and is not trusted. */
#include "plan/plan.h"

#include "policy/network_decision.h"

#include <string.h>

static bool parse_host(const char *word, struct endpoint *host)
{
    return endpoint_parse_host(word, strlen(word), host);
}

const char *resolver_local_hosts(const struct plan *plan, const char *hosts)
{
    AUTO_ARENA struct arena scratch = {0};
    struct buffer kept = {0};
    strings lines = text_split(&scratch, hosts, "\r\n");
    vec_each (line, &lines) {
        strings words =
            text_split(&scratch, text_slice(&scratch, *line, strcspn(*line, "#")), " \t");
        struct endpoint host;
        if (words.count == 0 || !parse_host(words.items[0], &host) || !endpoint_is_loopback(&host))
            continue;
        for (size_t i = 1; i < words.count; i++)
            if (parse_host(words.items[i], &host) &&
                (text_equal(host.host, "localhost") ||
                 !access_names_host(&plan->gateway.allow, &host)))
                buffer_format(plan->arena, &kept, "%s %s\n", words.items[0], words.items[i]);
    }
    return kept.data ? kept.data : "";
}

void resolver_use_stub(struct plan *plan)
{
    /* Without "search .", the C library would also try each name in the hostname's domain. */
    view_place_text(&plan->view, "/etc/resolv.conf", 0644, "nameserver 127.0.0.1\nsearch .\n")
        ->forced = true;
}

/* A plan as a Seatbelt profile; see backend_list.h. It trusts the plan, but no name in it: a path
 * is only ever a parameter, and never part of the profile's text.
 *
 * Among the rules on one operation the last match decides. A rule on a single operation, such as
 * file-write-unlink, comes before any rule on its family, such as file-write*. */
#include "backend/backend_list.h"

#define READING "file-read*"
#define WRITING "file-write* file-link"
#define RUNNING "process-exec"

/* (deny default) leaves out the operations that are denied by name here. Cloning a directory would
 * copy the hidden files in it; the two fcntls change a file through a read-only descriptor; and
 * kern.procargs2 holds other processes' variables. confstr(3) asks dirhelper for the names of the
 * user's temporary and cache directories, which gives no access to them. */
static const char base[] =
    "(version 1)\n"
    "(deny default)\n"
    "(deny process-info* file-link)\n"
    "(deny file-clone (vnode-type DIRECTORY))\n"
    "(deny system-fcntl (fcntl-command 80 110))\n"
    "(allow process-fork file-map-executable ipc-posix-sem ipc-posix-shm)\n"
    "(allow signal process-info* (target same-sandbox))\n"
    "(allow sysctl-read)\n"
    "(deny sysctl-read (sysctl-name-prefix \"kern.procargs\"))\n"
    "(allow sysctl-write (sysctl-name \"kern.grade_cputype\") (sysctl-name \"kern.tcsm_enable\"))\n"
    "(allow system-socket (socket-domain AF_UNIX))\n"
    "(allow mach-lookup\n"
    "  (global-name \"com.apple.system.opendirectoryd.libinfo\")\n"
    "  (global-name \"com.apple.system.opendirectoryd.membership\")\n"
    "  (global-name \"com.apple.system.notification_center\")\n"
    "  (global-name \"com.apple.bsd.dirhelper\")\n"
    "  (global-name \"com.apple.system.logger\")\n"
    "  (global-name \"com.apple.logd\"))\n"
    "; What the loader reads for any program.\n"
    "(allow file-read* (literal \"/\") (subpath \"/usr/lib\") (subpath \"/System/Library\")\n"
    "  (subpath \"/System/Cryptexes\") (subpath \"/System/Volumes/Preboot/Cryptexes\")\n"
    "  (subpath \"/private/var/db/dyld\") (subpath \"/private/var/select\"))\n"
    "(allow file-read-metadata (literal \"/var\") (literal \"/etc\"))\n";

/* The extension comes with a terminal that the command itself has made. */
static const char devices[] =
    "(allow pseudo-tty)\n"
    "(allow file-read* (literal \"/dev\")\n"
    "  (literal \"/dev/stdin\") (literal \"/dev/stdout\") (literal \"/dev/stderr\"))\n"
    "(allow file-read* file-write-data file-ioctl\n"
    "  (subpath \"/dev/fd\") (literal \"/dev/dtracehelper\") (literal \"/dev/ptmx\"))\n"
    "(allow file-read* file-write*\n"
    "  (require-all (regex #\"^/dev/ttys[0-9]+$\") (extension \"com.apple.sandbox.pty\")))\n"
    "(allow file-read-metadata file-ioctl (regex #\"^/dev/ttys[0-9]+$\"))\n";

/* /usr/bin/cc, git, make and python3 are shims for the programs in these directories. Those of
 * Xcode load frameworks from all over its bundle, whose name often includes a version. */
#define DEVELOPER_TOOLS                                                                            \
    "\n  (subpath \"/Library/Developer\") (regex #\"^/Applications/Xcode[^/]*[.]app(/|$)\"))\n"

static const char developer_settings[] =
    "(allow file-read* (literal \"/private/var/db/xcode_select_link\")\n"
    "  (literal \"/Library/Preferences/com.apple.dt.Xcode.plist\"))\n"
    "(allow file-read-metadata (literal \"/Applications\") (literal \"/Library\")\n"
    "  (path-ancestors \"/private/var/db/xcode_select_link\"))\n";

/* SCDynamicStoreCreate returns NULL without configd, which crashes many HTTP clients as they look
 * for the system's proxy. */
static const char proxy_settings[] =
    "(allow mach-lookup (global-name \"com.apple.SystemConfiguration.configd\"))\n";

/* Only here is trustd allowed: it fetches the URLs in a certificate that it is asked to verify, so
 * it would be a way around the proxy. */
static const char host_network[] =
    "(allow network-outbound (remote ip \"*:*\"))\n"
    "(allow network-bind network-inbound (local ip \"*:*\"))\n"
    "(allow network-outbound\n"
    "  (remote unix-socket (path-literal \"/private/var/run/mDNSResponder\")))\n"
    "(allow system-socket (socket-domain AF_SYSTEM))\n"
    "(allow mach-lookup\n"
    "  (global-name \"com.apple.dnssd.service\")\n"
    "  (global-name \"com.apple.SystemConfiguration.DNSConfiguration\")\n"
    "  (global-name \"com.apple.SystemConfiguration.configd\")\n"
    "  (global-name \"com.apple.trustd.agent\"))\n";

/* No service has that name. Init identifies the run's processes by their right to look it up. */
static const char private_directory[] =
    "(allow " READING " " WRITING " (subpath (param \"TMP\")))\n"
    "(allow file-read-metadata (path-ancestors (param \"TMP\")))\n"
    "(deny file-write-unlink (literal (param \"TMP\")))\n"
    "(allow network-bind network-inbound (local unix-socket (subpath (param \"TMP\"))))\n"
    "(allow network-outbound (remote unix-socket (subpath (param \"TMP\"))))\n"
    "(allow mach-lookup (global-name (param \"TMP\")))\n";

struct profile {
    const struct plan *plan;
    struct arena *arena;
    const rules *view;
    bool lists_commands;
    struct buffer text;
    strings paths;  /* the parameters P1, P2 and so on */
    strings pinned; /* paths that must not be renamed */
};

static void add(struct profile *p, const char *text)
{
    buffer_format(p->arena, &p->text, "%s", text);
}

static const char *parameter(struct profile *p, const char *path)
{
    if (p->paths.count == 0 || !text_equal(p->paths.items[p->paths.count - 1], path))
        vec_push(p->arena, &p->paths, path);
    return text_format(p->arena, "(param \"P%zu\")", p->paths.count);
}

static void add_rule(struct profile *p, const char *action, const char *filter, const char *path)
{
    buffer_format(p->arena, &p->text, "(%s (%s %s))\n", action, filter, parameter(p, path));
}

/* Rules match by path, so renaming an ancestor directory would free a file from its rule. */
static void pin(struct profile *p, const char *path)
{
    for (; path[1]; path = path_parent(p->arena, path))
        if (rule_access_in_place(rules_covering(p->view, path)) == ACCESS_WRITE)
            vec_push(p->arena, &p->pinned, path);
}

/* Writes only the rights in which a path differs from its parent rule. */
static void add_path(struct profile *p, const struct rule *rule)
{
    enum access around = rule_access_in_place(rules_above(p->view, rule->path));
    enum access access = rule_access_in_place(rule);
    if (rule->kind == MOUNT_DEVICE) {
        add_rule(p, "allow " READING " file-write-data file-ioctl", "literal", rule->path);
        return;
    }
    if (access == around)
        return;
    if (access == ACCESS_NONE)
        add_rule(p, "deny " READING " " RUNNING, "subpath", rule->path);
    if (around == ACCESS_NONE)
        add_rule(p, p->lists_commands ? "allow " READING : "allow " READING " " RUNNING, "subpath",
                 rule->path);
    if (around == ACCESS_NONE && rule->path[1])
        add_rule(p, "allow file-read-metadata", "path-ancestors", rule->path);
    if (access == ACCESS_WRITE || around == ACCESS_WRITE) {
        add_rule(p, access == ACCESS_WRITE ? "allow " WRITING : "deny " WRITING, "subpath",
                 rule->path);
        pin(p, rule->path);
    }
}

/* The view does not have these paths, so add_path would not deny what is hidden among them. */
static void add_developer_tools(struct profile *p)
{
    add(p, "; The developer tools.\n");
    add(p, p->lists_commands ? "(allow " READING DEVELOPER_TOOLS
                             : "(allow " READING " " RUNNING DEVELOPER_TOOLS);
    add(p, developer_settings);
    vec_each (rule, &p->plan->view.asked)
        if (rule->kind == MOUNT_HIDE && rule->setting && rule->setting->origin.kind != FROM_PRESET)
            add_rule(p, "deny " READING " " RUNNING, "subpath", rule->path);
}

/* The view is sorted, so the more specific rule comes later. */
static void add_view(struct profile *p)
{
    add(p, "; Files.\n");
    vec_each (rule, p->view) {
        if (rule->inert || rule->kind == MOUNT_PROC || rule->kind == MOUNT_DEVPTS)
            continue;
        add_path(p, rule);
        if (text_equal(rule->path, "/dev") && rule->kind != MOUNT_HIDE)
            add(p, devices);
    }
    /* TIOCSTI, by number: macOS 14.2 does not define the name, and would refuse the profile. */
    add(p, "(deny file-ioctl (ioctl-command 2147578994))\n");
    vec_each (followed_link, &p->plan->view.followed_links) {
        const char *path = followed_link->link.path;
        const struct rule *cover = rules_covering(p->view, path);
        if (followed_link->pinned)
            pin(p, path);
        if (rule_access_in_place(cover) == ACCESS_NONE && cover->kind != MOUNT_HIDE &&
            !path_within(path, "/dev"))
            add_rule(p, "allow file-read-metadata", "literal", path);
    }
}

static void add_pins(struct profile *p)
{
    add(p, "; What cannot be renamed or removed.\n");
    strings_sort(&p->pinned);
    vec_each (path, &p->pinned)
        if (path == p->pinned.items || !text_equal(*path, path[-1]))
            add_rule(p, "deny file-write-unlink", "literal", *path);
}

/* Executing a file takes no right to read it, so what is hidden has to be left out again. */
static void add_commands(struct profile *p)
{
    strings allowed = {0};
    vec_each (grant, &p->plan->spec.landlock_rules)
        if (grant->rights & RIGHT_EXECUTE &&
            rule_access_in_place(rules_covering(p->view, grant->path)) != ACCESS_NONE)
            vec_push(p->arena, &allowed, grant->path);
    strings_sort(&allowed);
    add(p, "; Commands.\n");
    vec_each (path, &allowed) {
        if (path != allowed.items && text_equal(*path, path[-1]))
            continue;
        add_rule(p, "allow " RUNNING, "subpath", *path);
        for (size_t i = rules_from(p->view, *path);
             i < p->view->count && path_within(p->view->items[i].path, *path); i++)
            if (!p->view->items[i].inert && rule_access_in_place(&p->view->items[i]) == ACCESS_NONE)
                add_rule(p, "deny " RUNNING, "subpath", p->view->items[i].path);
    }
}

static void add_port(struct profile *p, uint16_t port)
{
    buffer_format(p->arena, &p->text, "(allow network-outbound (remote tcp \"localhost:%u\"))\n",
                  port);
}

static void add_network(struct profile *p, uint16_t proxy_port)
{
    const struct network_plan *gateway = &p->plan->gateway;
    add(p, "; Network.\n");
    if (p->plan->network == NETWORK_HOST)
        add(p, host_network);
    else if (gateway->proxy || gateway->ports.count > 0)
        add(p, proxy_settings);
    if (gateway->proxy)
        add_port(p, proxy_port);
    vec_each (port, &gateway->ports)
        add_port(p, *port);
    vec_each (rule, p->view)
        if (rule->setting && rule->setting->key == KEY_ALLOW_SOCKET && rule->kind == MOUNT_READ)
            buffer_format(p->arena, &p->text,
                          "(allow network-outbound (remote unix-socket (path-literal %s)))\n",
                          parameter(p, rule->path));
}

static void add_own(struct profile *p, const strings *own)
{
    add(p, "; The private temporary directory.\n");
    add(p, private_directory);
    if (!p->lists_commands)
        add(p, "(allow " RUNNING " (subpath (param \"TMP\")))\n");
    vec_each (path, own) {
        add_rule(p, path == own->items ? "allow " READING " " RUNNING : "allow " READING, "literal",
                 *path);
        add_rule(p, "allow file-read-metadata", "path-ancestors", *path);
    }
}

strings seatbelt_arguments(const struct plan *plan, const strings *own, uint16_t proxy_port)
{
    struct arena *arena = plan->arena;
    struct profile p = {.plan = plan,
                        .arena = arena,
                        .view = &plan->view.settled,
                        .lists_commands = policy_get(plan->policy, KEY_ALLOW_COMMAND) != NULL};
    add(&p, base);
    if (policy_number(plan->policy, KEY_ROOT) == ROOT_SYSTEM)
        add_developer_tools(&p);
    add_view(&p);
    add_pins(&p);
    if (p.lists_commands)
        add_commands(&p);
    add_network(&p, proxy_port);
    add_own(&p, own);

    strings arguments = {0};
    strings_add(arena, &arguments, SEATBELT_PROGRAM, "-p", p.text.data);
    for (size_t i = 0; i < p.paths.count; i++)
        strings_add(arena, &arguments, "-D",
                    text_format(arena, "P%zu=%s", i + 1, p.paths.items[i]));
    strings_add(arena, &arguments, "-D", text_format(arena, "TMP=%s", plan->spec.private_tmp),
                "--");
    return arguments;
}

const char *seatbelt_shell_command(const struct plan *plan)
{
    struct arena *arena = plan->arena;
    strings arguments = seatbelt_arguments(plan, &(strings){0}, plan->gateway.proxy_port);
    struct buffer line = {0};
    buffer_format(arena, &line, "%s -p '\n%s'", arguments.items[0], arguments.items[2]);
    for (size_t i = 3; i < arguments.count; i++)
        buffer_format(arena, &line, i % 2 ? " \\\n  %s" : " %s",
                      text_shell_word(arena, arguments.items[i]));
    vec_each (word, &plan->spec.argv)
        buffer_format(arena, &line, " %s", text_shell_word(arena, *word));
    return text_format(arena, "%s%s\n", line.data, plan->spec.argv.count ? "" : " /bin/sh");
}

/* Plans which certificates the gateway verifies servers against, and the CA bundles that make the
 * command trust the gateway. The gateway writes the bundles before the launch. Runs in the
 * supervisor. */
#include "plan/plan.h"

#include "base/io.h"
#include "base/os_compat.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define INSIDE_DIRECTORY "/dev/.ca"
#define SYSTEM_WGETRC "/etc/wgetrc"

enum {
    MAX_WGETRC_BYTES = 1 << 20
};

/* Where Debian, Fedora, SUSE and Alpine keep their bundles. */
static const char system_bundles[] =
    "/etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt "
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem /etc/ssl/ca-bundle.pem /etc/ssl/cert.pem";

/* These are set even if the caller has not, for clients that bring a bundle of their own. */
static const char always_set[] =
    "SSL_CERT_FILE CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO PIP_CERT "
    "CARGO_HTTP_CAINFO AWS_CA_BUNDLE DENO_CERT";

static void add_file(struct arena *arena, strings *files, const char *root, const char *path)
{
    struct resolved found = path_resolve(arena, root, path);
    if (!found.missing && S_ISREG(found.status.st_mode) && !strings_have(files, found.path))
        vec_push(arena, files, found.path);
}

/* Adds a file, or the entries of a directory that are named as openssl-rehash(1) names them. */
static void add_certificates(struct plan *plan, strings *files, const char *written)
{
    const char *path = path_join(plan->arena, plan->policy->layers->cwd, written);
    AUTO_CLOSEDIR DIR *directory = opendir(path);
    add_file(plan->arena, files, "/", path);
    for (const struct dirent *entry; directory && (entry = io_next_entry(directory));)
        if (fnmatch("????????.[0-9]", entry->d_name, 0) == 0)
            add_file(plan->arena, files, "/", path_join(plan->arena, path, entry->d_name));
}

static void add_variable(struct plan *plan, strings *files, const char *name, const char *value)
{
    strings paths = text_split(plan->arena, value, text_equal(name, "SSL_CERT_DIR") ? ":" : "");
    vec_each (path, &paths)
        add_certificates(plan, files, *path);
}

/* The real paths, relative to `root`, of the system's bundles there. */
static strings find_system_bundles(struct arena *arena, const char *root)
{
    strings names = text_split(arena, system_bundles, " ");
    strings paths = {0};
    vec_each (name, &names)
        add_file(arena, &paths, root, *name);
    return paths;
}

/* A discovered sbx.ini can set any variable without being trusted, so it must not choose who may
 * receive a secret. */
static bool is_set_by_project(const struct plan *plan, const struct variable *variable)
{
    const char *assignment = text_format(plan->arena, "%s=%s", variable->name, variable->value);
    vec_each (setting, &plan->policy->values[KEY_ENV])
        vec_each (file, &plan->policy->layers->discovered)
            if (text_equal((*setting)->text, assignment) &&
                checked_in_has_layer(file, (*setting)->origin.layer))
                return true;
    return false;
}

/* Whether the caller chose the value, through the environment or through `env`. */
static bool is_callers(const struct plan *plan, const struct variable *variable)
{
    const char *assignment = text_format(plan->arena, "%s=%s", variable->name, variable->value);
    return variable->inherited ||
           (policy_lists(plan->policy, KEY_ENV, assignment) && !is_set_by_project(plan, variable));
}

static void choose_roots(struct plan *plan)
{
    strings *roots = &plan->gateway.trust.roots;
    *roots = find_system_bundles(plan->arena, "/");
    for (char **entry = environ; *entry; entry++) {
        const char *name = text_slice(plan->arena, *entry, strcspn(*entry, "="));
        if (tool_config_is_ca_variable(name) && getenv(name))
            add_variable(plan, roots, name, getenv(name));
    }
    vec_each (variable, &plan->variables)
        if (tool_config_is_ca_variable(variable->name) && !variable->inherited &&
            is_callers(plan, variable))
            add_variable(plan, roots, variable->name, variable->value);
}

static void mount_bundle(struct plan *plan, const char *source, const char *path)
{
    struct rule *rule = view_place(&plan->view, MOUNT_READ, path);
    view_note_source(rule, source, &(struct stat){.st_mode = S_IFREG | 0644});
    rule->layer = LAYER_LAST;
    rule->forced = true;
}

static const char *path_inside(const struct plan *plan, const char *path)
{
    return plan->backend->mounts ? path_join(plan->arena, INSIDE_DIRECTORY, path_name(path)) : path;
}

/* Returns the path inside the sandbox of the new bundle, or of an earlier one that is the same. */
static const char *add_bundle(struct plan *plan, const char *name, strings sources)
{
    struct arena *arena = plan->arena;
    struct trust_plan *trust = &plan->gateway.trust;
    struct ca_bundle bundle = {.path = path_join(arena, trust->directory, name),
                               .sources = sources,
                               .for_java = text_ends(name, ".jks")};
    vec_each (earlier, &trust->bundles)
        if (earlier->for_java == bundle.for_java && earlier->sources.count == sources.count &&
            text_equal(text_join(arena, &earlier->sources, "\n"), text_join(arena, &sources, "\n")))
            return path_inside(plan, earlier->path);
    vec_push(arena, &trust->bundles, bundle);
    if (plan->backend->mounts)
        mount_bundle(plan, bundle.path, path_inside(plan, bundle.path));
    return path_inside(plan, bundle.path);
}

static const char *replace_system_bundle(struct plan *plan)
{
    struct arena *arena = plan->arena;
    const char *root = plan->view.image && plan->backend->mounts ? plan->view.image : "/";
    strings paths = find_system_bundles(arena, root);
    strings sources = {0};
    if (paths.count > 0)
        vec_push(arena, &sources, path_join(arena, root, paths.items[0] + 1));
    const char *inside =
        add_bundle(plan, SYSTEM_BUNDLE_NAME, sources.count ? sources : plan->gateway.trust.roots);
    view_settle(&plan->view);
    vec_each (path, &paths)
        if (plan->backend->mounts && rule_shows(arena, rules_covering(&plan->view.settled, *path),
                                                *path, path_join(arena, root, *path + 1)))
            mount_bundle(plan, plan->gateway.trust.bundles.items[0].path, *path);
    return inside;
}

/* A variable that names a file keeps its meaning: it gets a copy of that file with the CA added. */
static void redirect_variables(struct plan *plan, const char *system)
{
    struct arena *arena = plan->arena;
    vec_each (variable, &plan->variables) {
        strings file = {0};
        if (!tool_config_is_ca_variable(variable->name))
            continue;
        add_file(arena, &file, "/", path_join(arena, plan->policy->layers->cwd, variable->value));
        if (is_set_by_project(plan, variable))
            vec_push(arena, &plan->view.notices,
                     text_format(arena,
                                 "sbx.ini sets %s, which the gateway does not take from a project, "
                                 "so TLS may fail; set it in the environment of sbx",
                                 variable->name));
        else if (file.count > 0 && is_callers(plan, variable))
            *variable = (struct variable){
                variable->name,
                add_bundle(plan, text_format(arena, "%s.pem", variable->name), file), false};
    }
    /* The variables set here would override SSL_CERT_FILE, so they must not trust less. */
    const char *general = plan_variable(plan, "SSL_CERT_FILE");
    const char *fallback =
        general ? add_bundle(plan, "all.pem", plan->gateway.trust.roots) : system;
    strings names = text_split(arena, always_set, " ");
    vec_each (name, &names)
        if (!plan_variable(plan, *name) || !*plan_variable(plan, *name))
            plan_set_variable(plan, text_format(arena, "%s=%s", *name, fallback));
}

/* Java reads neither PEM files nor the variables, and each JDK may have a key store of its own. */
static void add_java_store(struct plan *plan)
{
    const char *store = add_bundle(plan, "java.jks", plan->gateway.trust.roots);
    const char *options = plan_variable(plan, "JAVA_TOOL_OPTIONS");
    bool inherited = options && options == getenv("JAVA_TOOL_OPTIONS");
    plan_set_variable(plan, text_format(plan->arena,
                                        "JAVA_TOOL_OPTIONS=-Djavax.net.ssl.trustStore=%s%s%s",
                                        store, options ? " " : "", options ? options : ""))
        ->inherited = inherited;
}

/* A cafile in any npmrc makes npm ignore NODE_EXTRA_CA_CERTS. This variable overrides both, so its
 * bundle has the certificates of every CA variable. */
static void add_npm_cafile(struct plan *plan)
{
    if (!plan_variable(plan, "npm_config_cafile") && !plan_variable(plan, "NPM_CONFIG_CAFILE"))
        plan_set_variable(plan,
                          text_format(plan->arena, "npm_config_cafile=%s",
                                      add_bundle(plan, "all.pem", plan->gateway.trust.roots)));
}

/* A wget built with GnuTLS reads no CA variable. Where the system's bundle cannot be mounted over,
 * it gets a copy of its system-wide settings that also names `bundle`. Every user can read the
 * copy, so it omits settings that are private or hidden. */
static void add_wgetrc(struct plan *plan, const char *bundle)
{
    struct arena *arena = plan->arena;
    if (plan->backend->mounts || plan_variable(plan, "SYSTEM_WGETRC"))
        return;
    struct resolved found = path_resolve(arena, "/", SYSTEM_WGETRC);
    struct buffer original = {0};
    bool copied = !found.missing && S_ISREG(found.status.st_mode) &&
                  (found.status.st_mode & S_IROTH) &&
                  rule_shows(arena, rules_covering(&plan->view.settled, found.path), found.path,
                             found.path) &&
                  io_read_file(arena, AT_FDCWD, found.path, MAX_WGETRC_BYTES, &original);
    struct ca_bundle wgetrc = {.path = path_join(arena, plan->gateway.trust.directory, "wgetrc"),
                               .text = text_format(arena, "ca_certificate = %s\n%s", bundle,
                                                   copied && original.data ? original.data : "")};
    vec_push(arena, &plan->gateway.trust.bundles, wgetrc);
    plan_set_variable(plan, text_format(arena, "SYSTEM_WGETRC=%s", wgetrc.path));
}

void plan_ca_bundles(struct plan *plan)
{
    struct trust_plan *trust = &plan->gateway.trust;
    if (plan->gateway.secrets.count == 0 && plan->gateway.requests.count == 0)
        return;
    trust->directory =
        text_format(plan->arena, "%s/" BUNDLE_DIRECTORY_PREFIX "%s",
                    path_resolve(plan->arena, "/", "/tmp").path, system_unique_name(plan->arena));
    if (!plan->backend->mounts)
        plan_add_landlock_rule(plan, trust->directory, RIGHT_READ);
    choose_roots(plan);
    const char *system = replace_system_bundle(plan);
    redirect_variables(plan, system);
    add_java_store(plan);
    add_npm_cafile(plan);
    add_wgetrc(plan, system);
}

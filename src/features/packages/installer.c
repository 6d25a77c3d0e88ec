/* Runs pip or npm with access to its registries, and caches the result; see installer.h. */
#include "features/packages/installer.h"

#include "base/io.h"
#include "policy/network_address.h"

#include <errno.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum {
    MAX_CONFIGURATION_BYTES = 1 << 20,
    LABEL_WIDTH = 200
};

bool installer_init(struct cache *cache, struct installer *installer)
{
    *installer = (struct installer){.helper = {.name = key_get(cache->setting->key)->name}};
    installer_set_root(cache, installer);
    buffer_add(cache->arena, &installer->manifest.wanted, "", 0);
    buffer_add(cache->arena, &installer->manifest.pinned, "", 0);

    vec_each (item, &cache->policy->values[cache->setting->key])
        if ((*item)->text[0] == '/') {
            if (!manifest_read(cache->arena, cache->policy, *item, &installer->manifest,
                               cache->error))
                return false;
        } else if (!dependency_names_script(*item)) {
            vec_push(cache->arena, &installer->packages, (*item)->text);
        }
    return true;
}

const char *installer_allow_read(struct cache *cache, struct installer *installer, const char *path)
{
    const struct policy_layers *layers = cache->policy->layers;
    path = text_starts(path, "~/") && layers->home ? path_join(cache->arena, layers->home, path + 2)
                                                   : path_join(cache->arena, layers->cwd, path);
    path = path_resolve(cache->arena, "/", path).path;
    if (access(path, F_OK) == 0)
        helper_run_grant(cache, &installer->helper, KEY_READ, path);
    return path;
}

/* Returns the part of a URL that starts at its host name. */
static const char *host_of(const char *url)
{
    const char *start = strstr(url, "//") ? strstr(url, "//") + 2 : url;
    const char *host = start + strcspn(start, "/?#");
    while (host > start && host[-1] != '@')
        host--;
    return host;
}

const char *url_authority(struct arena *arena, const char *url)
{
    return text_slice(arena, host_of(url), strcspn(host_of(url), "/?#"));
}

/* Allows the registry's name and each of its addresses. The proxy connects to a private address,
 * such as a company registry's, only if a rule names that address. */
static bool allow_registry(struct cache *cache, struct helper_run *helper, const char *url)
{
    const char *authority = url_authority(cache->arena, url);
    bool secure = strncasecmp(url, "https://", strlen("https://")) == 0;
    struct endpoint host;
    struct addrinfo *addresses = NULL;
    if ((!secure && strncasecmp(url, "http://", strlen("http://")) != 0) ||
        !endpoint_parse(authority, strlen(authority), secure ? HTTPS_PORT : HTTP_PORT, &host))
        return cache_fail(cache, "\"%s\" in your %s configuration is not an http or https URL%s",
                          host_of(url), helper->name,
                          cache->setting->key == KEY_PIP ? " or an absolute path" : "");
    helper_run_grant(cache, helper, KEY_ALLOW_HOST, endpoint_text(cache->arena, &host, 0));
    if (host.numeric ||
        getaddrinfo(host.host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &addresses))
        return true;
    for (const struct addrinfo *at = addresses; at; at = at->ai_next) {
        struct endpoint address = endpoint_from_socket(at->ai_addr, host.port);
        helper_run_grant(cache, helper, KEY_ALLOW_HOST, endpoint_text(cache->arena, &address, 0));
    }
    freeaddrinfo(addresses);
    return true;
}

void installer_add_command(struct cache *cache, struct installer *installer, const char *options,
                           const strings *packages)
{
    strings argv =
        text_split(cache->arena, text_format(cache->arena, "program %s --", options), " ");
    argv.items[0] = installer->program;
    strings_add_all(cache->arena, &argv, packages->items);
    vec_push(cache->arena, &installer->commands, argv);
}

static bool run_installer(struct cache *cache, void *context)
{
    static const char *const certificates[] = {"SSL_CERT_FILE", "SSL_CERT_DIR",
                                               "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"};
    struct installer *installer = context;
    struct helper_run *helper = &installer->helper;
    const char *home = path_join(cache->arena, cache->scratch, "home");
    const char *output = path_join(cache->arena, cache->scratch, installer->output);
    if (mkdir(home, S_IRWXU) < 0)
        return fail_errno(cache->error, "cannot make %s", home);
    helper_run_setenv(cache, helper, "HOME", home);
    helper_run_setenv(cache, helper, "TMPDIR", home);
    for (size_t i = 0; i < COUNT(certificates); i++) {
        const char *path = getenv(certificates[i]);
        if (path && *path)
            helper_run_setenv(cache, helper, certificates[i],
                              installer_allow_read(cache, installer, path));
    }
    helper_run_grant(cache, helper, KEY_NETWORK, "proxy");
    vec_each (url, &installer->registries)
        if (!allow_registry(cache, helper, *url))
            return false;
    vec_each (file, &installer->files)
        if (!entry_write(cache, cache->scratch, file->name, file->content.data,
                         file->content.length))
            return false;
    vec_each (argv, &installer->commands)
        if (!helper_run_execute(cache, helper, argv))
            return false;
    /* An installer that had nothing to install makes no directory. */
    if (mkdir(output, S_IRWXU) < 0 && errno != EEXIST)
        return fail_errno(cache->error, "cannot make %s", output);
    AUTO_CLOSE int fd = path_open(AT_FDCWD, output, O_RDONLY | O_DIRECTORY, 0);
    return (fd >= 0 && fchmod(fd, 0755) == 0 &&
            rename(output, path_join(cache->arena, cache->staging, "tree")) == 0) ||
           fail_errno(cache->error, "the installer left no directory at %s", output);
}

bool installer_prepare(struct cache *cache, struct installer *installer, const char *output,
                       struct dependency *dependency)
{
    struct arena *arena = cache->arena;
    strings items = {0};
    strings_sort(&installer->packages);
    vec_each (item, &cache->policy->values[cache->setting->key])
        if ((*item)->text[0] == '/')
            vec_push(arena, &items, (*item)->text);
    strings_add_all(arena, &items, installer->packages.items);
    /* Omit credentials from the key: they change more often than the packages do. */
    vec_each (url, &installer->registries) {
        const char *host = host_of(*url);
        buffer_format(arena, &installer->key, "%s\n",
                      host > *url && host[-1] == '@' ? host - 1 : *url);
    }
    buffer_format(arena, &installer->key, "%zu %zu\n%s%s%s", installer->manifest.wanted.length,
                  installer->manifest.pinned.length, installer->manifest.wanted.data,
                  installer->manifest.pinned.data, text_join(arena, &installer->packages, "\n"));
    const char *entry = entry_path(cache, installer->helper.name, installer->key.data);
    const char *label = text_format(arena, "%s = %.*s", installer->helper.name, LABEL_WIDTH,
                                    text_join(arena, &items, ", "));
    installer->output = output;
    dependency->tree = path_join(arena, entry, "tree");
    return entry_make(cache, entry, label, run_installer, installer);
}

bool installer_read_lines(struct cache *cache, const char *path, strings *lines)
{
    struct buffer text = {0};
    *lines = (strings){0};
    if (!io_read_file(cache->arena, AT_FDCWD, path, MAX_CONFIGURATION_BYTES, &text))
        return errno == ENOENT || errno == ENOTDIR ||
               fail_errno(cache->error, "cannot read %s", path);
    *lines = text_split(cache->arena, text.data + text_bom_length(text.data, text.length), "\r\n");
    return true;
}

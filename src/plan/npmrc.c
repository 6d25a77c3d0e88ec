/* Parses npmrc(5) files; see npmrc.h. */
#include "plan/npmrc.h"

#include <fnmatch.h>
#include <string.h>

/* The npm and pnpm keys whose text values are not credentials. An unknown key could hold one, so it
 * is passed only if it is a boolean. Proxy keys are omitted: the host's proxy is unreachable. */
static const char npm_text_keys[] =
    "registry *:registry replace-registry-host scope access tag tag-version-prefix message before "
    "min*-release-age* audit-level loglevel omit* include* install-strategy lockfile-version "
    "save-prefix prefix script-shell cafile ca ca[[]] fetch-* maxsockets init[-.]* node-linker "
    "*hoist-pattern* resolution-mode package-import-method disturl *mirror";

/* Removes a value's quotes, escapes and comment. Returns NULL if an unescaped ; # or quote ends it
 * in the middle of a URL's password, because the part before it would pass for a host and port. */
static const char *npm_value(struct arena *arena, const char *at)
{
    const char *ends = *at == '"' || *at == '\'' ? text_slice(arena, at++, 1) : ";#";
    char *value = text_copy(arena, at);
    size_t length = 0;
    for (; *at && !strchr(ends, *at); at++) {
        at += *at == '\\' && at[1] && (at[1] == '\\' || strchr(ends, at[1]));
        value[length++] = *at;
    }
    value[length] = '\0';
    bool cut = strstr(value, "://") && !text_ends(value, " ") && at[strcspn(at, "@ \t")] == '@';
    return cut ? NULL : text_trim(arena, value);
}

strings npmrc_assignments(struct arena *arena, const char *text)
{
    strings lines = text_split(arena, text, "\r\n");
    strings assignments = {0};
    vec_each (line, &lines) {
        size_t length = strcspn(*line, "=;#");
        const char *key = text_trim(arena, text_slice(arena, *line, length));
        const char *value = (*line)[length] == '=' ? text_trim(arena, *line + length + 1) : "true";
        if (*key == '[')
            break;
        if (*key && (value = npm_value(arena, value)))
            vec_push(arena, &assignments, text_format(arena, "%s=%s", key, value));
    }
    return assignments;
}

/* Removes the user, password and query if the value is a URL. */
static const char *without_credentials(struct arena *arena, const char *value)
{
    const char *slashes = strstr(value, "://");
    if (!slashes)
        return value;
    const char *authority = slashes + strlen("://");
    const char *host = authority;
    for (const char *at = authority; *at; at++)
        if (*at == '@' && at[-1] != '/') /* /@scope is a part of the path */
            host = at + 1;
    return text_format(arena, "%.*s%.*s", (int)(authority - value), value, (int)strcspn(host, "?"),
                       host);
}

strings npmrc_without_credentials(struct arena *arena, const char *text)
{
    strings patterns = text_split(arena, npm_text_keys, " ");
    strings assignments = npmrc_assignments(arena, text);
    strings kept = {0};
    vec_each (assignment, &assignments) {
        const char *key = text_slice(arena, *assignment, strcspn(*assignment, "="));
        const char *value = *assignment + strlen(key) + 1;
        /* A key with no value reads as true, and could be a token on a line of its own. */
        bool known = text_equal(value, "true") || text_equal(value, "false");
        known &= text_consists_of(key, "abcdefghijklmnopqrstuvwxyz-");
        vec_each (pattern, &patterns)
            known |= fnmatch(*pattern, key, FNM_PATHNAME) == 0;
        if (known)
            vec_push(arena, &kept,
                     text_format(arena, "%s=%s", key, without_credentials(arena, value)));
    }
    return kept;
}

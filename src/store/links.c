/* Restores a layer's hard links; see links.h. */
#include "store/links.h"

#include "util/path.h"
#include "util/text.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The next string in C's quotes. */
static const char *unquote(struct arena *arena, const char **at)
{
    static const char letters[] = "abfnrtv";
    const char *from = *at + strcspn(*at, "\"");
    char *text = text_copy(arena, from);
    char *end = text;
    for (from += *from != '\0'; *from && *from != '"'; from++) {
        bool escaped = *from == '\\' && from[1];
        from += escaped;
        if (escaped && strspn(from, "01234567") >= 3) {
            *end++ = (char)strtol((char[]){from[0], from[1], from[2], '\0'}, NULL, 8);
            from += 2;
        } else if (escaped && strchr(letters, *from)) {
            *end++ = "\a\b\f\n\r\t\v"[strchr(letters, *from) - letters];
        } else {
            *end++ = *from;
        }
    }
    *end = '\0';
    *at = from + (*from != '\0');
    return text;
}

/* The path of a member under `top`, with no link before its last step; or NULL if it is missing. */
static const char *find(struct arena *arena, const char *top, const char *name, struct stat *status)
{
    name = path_join(arena, "/", name);
    struct resolved parent = path_resolve(arena, top, path_parent(arena, name));
    const char *path = text_format(arena, "%s%s/%s", top, parent.path, path_name(name));
    return !parent.missing && lstat(path, status) == 0 && !S_ISDIR(status->st_mode) ? path : NULL;
}

static bool restore(const char *line, const char *layer, const char *tree, ino_t stand_in,
                    struct error *error)
{
    AUTO_ARENA struct arena arena = {0};
    struct stat status;
    const char *name = unquote(&arena, &line);
    const char *target = unquote(&arena, &line);
    const char *path = find(&arena, layer, name, &status);
    if (!path || status.st_ino != stand_in)
        return true; /* a later member has taken its place */
    const char *source = find(&arena, layer, target, &status);
    if ((!source || status.st_ino == stand_in) && !(source = find(&arena, tree, target, &status)))
        return fail(error, "%s is a hard link to %s, which no layer has; save the image again",
                    name, target);
    const char *parent = path_parent(&arena, path);
    return (lstat(parent, &status) == 0 && chmod(parent, status.st_mode | S_IRWXU) == 0 &&
            unlink(path) == 0 && linkat(AT_FDCWD, source, AT_FDCWD, path, 0) == 0) ||
           fail_errno(error, "cannot link %s to %s", name, target);
}

bool links_restore(struct arena *arena, const char *listing, const char *layer, const char *tree,
                   struct error *error)
{
    struct stat stand_in;
    if (lstat(path_join(arena, layer, LINK_STAND_IN), &stand_in) < 0)
        return fail_errno(error, "cannot restore the hard links in %s", layer);
    strings lines = text_split(arena, listing, "\n");
    vec_each (line, &lines)
        if (!restore(*line, layer, tree, stand_in.st_ino, error))
            return false;
    return true;
}

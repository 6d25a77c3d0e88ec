/* The syntax of items in a policy file; see item_syntax.h. */
#include "policy/item_syntax.h"

#include "base/path.h"
#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define NO_BREAK_SPACE "\xc2\xa0"

size_t item_span(const char *text, const char *stops)
{
    for (size_t start = 0;;) {
        size_t stop = start + strcspn(text + start, stops);
        const char *open = memchr(text + start, '"', stop - start);
        if (!open)
            return stop;
        const char *close = strchr(open + 1, '"');
        if (!close)
            return strlen(text);
        start = (size_t)(close + 1 - text);
    }
}

/* Returns the length of the white-space character at the start of `text` (with `end`, at its end),
 * or 0 if there is none. */
static size_t space_length(const char *text, size_t length, bool end)
{
    static const char *const wide[] = {NO_BREAK_SPACE, "\xe2\x80\x8b", "\xef\xbb\xbf"};
    unsigned char edge = length ? (unsigned char)text[end ? length - 1 : 0] : 'x';
    if (edge < 0x80)
        return edge == ' ' || edge == '\t' || edge == '\f' || edge == '\v';
    for (size_t i = 0; i < COUNT(wide); i++) {
        size_t size = strlen(wide[i]);
        if (length >= size && memcmp(text + (end ? length - size : 0), wide[i], size) == 0)
            return size;
    }
    return 0;
}

char *item_trim(struct arena *arena, const char *text)
{
    size_t length = strlen(text);
    for (size_t size; (size = space_length(text, length, false)); length -= size)
        text += size;
    for (size_t size; (size = space_length(text, length, true));)
        length -= size;
    return text_slice(arena, text, length);
}

/* Skips an opening or closing quote and returns true. Returns false if `*at` is left on a literal
 * byte, such as the second quote of a doubled pair. */
static bool skip_quote(const char **at, bool *quoted)
{
    if (**at != '"')
        return false;
    (*at)++;
    if (*quoted && **at == '"')
        return false;
    *quoted = !*quoted;
    return true;
}

const char *item_unquote(struct arena *arena, const char *item)
{
    if (!strchr(item, '"'))
        return item;
    char *text = text_copy(arena, item);
    char *end = text;
    for (bool quoted = false; *item;)
        if (!skip_quote(&item, &quoted))
            *end++ = *item++;
    *end = '\0';
    return text;
}

const char *item_quote(struct arena *arena, const char *text, bool pattern)
{
    bool plain = text[0] != '-';
    for (const char *at = text; *at; at++)
        plain &= isalnum((unsigned char)*at) || strchr(pattern ? "/._-+@*?" : "/._-+@", *at);
    if (plain)
        return text;

    struct buffer item = {0};
    bool quoted = false;
    for (const char *at = text; *at; at++) {
        bool wild = pattern && (*at == '*' || *at == '?');
        if (quoted == wild)
            buffer_add(arena, &item, "\"", 1);
        quoted = !wild;
        at += pattern && *at == '\\';
        buffer_add(arena, &item, *at == '"' ? "\"\"" : at, *at == '"' ? 2 : 1);
    }
    buffer_add(arena, &item, "\"", quoted);
    return item.data;
}

const char *item_escape(struct arena *arena, const char *path)
{
    struct buffer pattern = {0};
    if (!strpbrk(path, "*?[\\"))
        return path;
    for (; *path; path++) {
        buffer_add(arena, &pattern, "\\", strchr("*?[\\", *path) != NULL);
        buffer_add(arena, &pattern, path, 1);
    }
    return pattern.data;
}

static void add_literal(struct arena *arena, struct buffer *pattern, const char *text)
{
    text = item_escape(arena, text);
    buffer_add(arena, pattern, text, strlen(text));
}

const char *item_unescape(struct arena *arena, const char *pattern)
{
    if (!strchr(pattern, '\\'))
        return pattern;
    char *path = text_copy(arena, pattern);
    char *end = path;
    for (; *pattern; pattern++) {
        pattern += pattern[0] == '\\' && pattern[1];
        *end++ = *pattern;
    }
    *end = '\0';
    return path;
}

/* Returns a hint about a likely mistake in the item, to show if its path does not exist, or
 * NULL. */
static const char *mistake_hint(struct arena *arena, const char *item)
{
    for (const char *at = item; *at;) {
        size_t length = text_utf8_length(at, strnlen(at, 4));
        if (length == 0)
            return "it is not UTF-8; save the file as UTF-8";
        at += length;
    }
    if (item[0] == '\'' || item[0] == '`' || text_starts(item, "\xe2\x80"))
        return "only straight double quotes (\") quote an item";
    if (item[item_span(item, " \t")] || strstr(item, NO_BREAK_SPACE))
        return "separate two paths with a comma, or quote a path that has a space";
    char special = item[item_span(item, ";#\\[{}$")];
    if (special == '\\')
        return "separate directories with /, or quote the path";
    if (special == '$' && !strstr(item, "${"))
        return "write a variable as ${NAME}, or quote the path";
    if (special && special != '$')
        return text_format(arena,
                           "%c has no special meaning here; separate paths with commas, "
                           "put a space before a comment, or quote the path",
                           special);
    return NULL;
}

static const char *expand_variable(struct arena *arena, const char **at, struct setting *setting,
                                   struct error *error)
{
    size_t length = strcspn(*at + 2, "}");
    const char *name = text_slice(arena, *at + 2, length);
    if (!(*at)[2 + length]) {
        error_add(error, false, "${ has no closing }");
        return NULL;
    }
    *at += length + 3;
    vec_push(arena, &setting->expanded, name);
    const char *value = getenv(name);
    if (value && *value)
        return value;
    error_add(error, false, "the variable %s is %s; set it, or write the path out", name,
              value ? "empty" : "not set");
    return NULL;
}

/* Expands ~, variables and quotes into a pattern. Everything is escaped except the wildcards that
 * the item itself has outside quotes. */
static bool build_pattern(struct arena *arena, const char *item, const struct item_context *context,
                          struct setting *setting, struct buffer *pattern, struct error *error)
{
    bool in_file = !context->literal;
    if (in_file && item[0] == '~') {
        if (item[1] && item[1] != '/')
            return fail(error, "only ~ and ~/ are expanded; write the path out, or quote it");
        if (!context->home)
            return fail(error, "~ means nothing, since HOME is not set to a directory");
        add_literal(arena, pattern, context->home);
        item++;
    }
    if (!strpbrk(item, "\"$*?[\\")) {
        buffer_add(arena, pattern, item, strlen(item));
        item = "";
    }
    for (bool quoted = false; *item;) {
        if (in_file && skip_quote(&item, &quoted))
            continue;
        if (in_file && !quoted && text_starts(item, "${")) {
            const char *value = expand_variable(arena, &item, setting, error);
            if (!value)
                return false;
            add_literal(arena, pattern, value);
        } else if (!quoted && context->wildcards && (*item == '*' || *item == '?')) {
            setting->pattern = true;
            buffer_add(arena, pattern, item++, 1);
        } else {
            add_literal(arena, pattern, (const char[]){*item++, '\0'});
        }
    }
    return pattern->length > 0 || fail(error, "the path is empty");
}

const char *item_path(struct arena *arena, const char *item, const struct item_context *context,
                      struct setting *setting, struct error *error)
{
    if (!context->literal && item[0] == '-') {
        setting->optional = true;
        item++;
    }
    struct buffer pattern = {0};
    if (!build_pattern(arena, item, context, setting, &pattern, error))
        return NULL;
    setting->create = text_ends(pattern.data, "/");
    if (context->literal && context->wildcards && (item[0] == '~' || strpbrk(item, ",[{")))
        setting->mistake_hint =
            "a flag takes one path, and does not expand ~, [] or {}; repeat the flag, "
            "or write the path out";
    else if (!context->literal && context->base)
        setting->mistake_hint = mistake_hint(arena, item);
    /* A pattern or list that is quoted by mistake would match nothing, and so hide nothing.
     * Absolute paths are exempt, because `sbx explain` prints them quoted. */
    if (!context->literal && context->wildcards && !setting->pattern && item[0] == '"' &&
        item[1] != '/' && strpbrk(item, "*?,"))
        setting->mistake_hint =
            "within quotes, wildcards and commas are plain text; remove the quotes, "
            "or start it with - if it may be missing";

    const char *path = pattern.data;
    if (context->base || path[0] == '/')
        path = path_join(arena, item_escape(arena, context->base ? context->base : "/"), path);
    return setting->pattern ? path : item_unescape(arena, path);
}

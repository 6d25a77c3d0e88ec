/* Reads the dependencies in a Python script's PEP 723 block. Trusts nothing in the script. The
 * block is TOML; only enough is parsed to find one top-level array of strings. */
#include "features/packages/installer.h"

#include "policy/item_syntax.h"

#include <ctype.h>
#include <string.h>

#define OPENING "# /// script"
#define CLOSING "# ///"

/* Returns the number of blocks, and the text of the last in `found`. A block ends at the last
 * closing line in its run of comment lines. A block with no closing line is ignored. */
static size_t find_blocks(struct arena *arena, const char *text, const char **found)
{
    struct buffer block = {0};
    size_t count = 0;
    size_t closed_at = 0;
    for (bool last = false; !last;) {
        size_t length = strcspn(text, "\r\n");
        const char *line = *text == '#' ? text_trim(arena, text_slice(arena, text, length)) : "";
        bool comment = text_equal(line, "#") || text_starts(line, "# ");
        last = !*text;
        text += length + (text_starts(text + length, "\r\n") ? 2 : text[length] != '\0');
        if (!comment || text_equal(line, OPENING)) {
            if (closed_at > 0) {
                *found = text_slice(arena, block.data, closed_at);
                count++;
            }
            block = (struct buffer){0};
            closed_at = 0;
        }
        if (block.data && text_equal(line, CLOSING))
            closed_at = block.length;
        if (block.data || text_equal(line, OPENING))
            buffer_format(arena, &block, "%s\n", block.data ? line + 1 : "");
    }
    return count;
}

static const char *skip_space(const char *at)
{
    for (at += strspn(at, " \t\n"); *at == '#'; at += strspn(at, " \t\n"))
        at += strcspn(at, "\n");
    return at;
}

/* Reads a single-line string, or returns NULL. The only escape that a requirement needs is \". */
static const char *read_string(struct arena *arena, const char **at)
{
    char quote = **at;
    struct buffer text = {0};
    if (quote != '"' && quote != '\'')
        return NULL;
    for (++*at; **at != quote; ++*at) {
        if (quote == '"' && **at == '\\' && *++*at != '"')
            return NULL;
        if (iscntrl((unsigned char)**at))
            return NULL;
        buffer_add(arena, &text, *at, 1);
    }
    ++*at;
    return text.data;
}

static bool read_array(struct arena *arena, const char *at, strings *packages)
{
    if (*at != '[')
        return false;
    for (at = skip_space(at + 1); *at != ']'; at = skip_space(at + (*at == ','))) {
        const char *package = read_string(arena, &at);
        at = skip_space(at);
        if (!package || !isalnum((unsigned char)*(package = item_trim(arena, package))) ||
            (*at != ',' && *at != ']'))
            return false;
        vec_push(arena, packages, package);
    }
    return true;
}

/* Stops at the first table header: the keys after it belong to other tools. */
static bool read_block(struct arena *arena, const char *at, strings *packages)
{
    for (at = skip_space(at); *at && *at != '['; at = skip_space(at + strcspn(at, "\n"))) {
        size_t length = strcspn(at, "=\n");
        const char *key = text_trim(arena, text_slice(arena, at, length));
        if (text_equal(key, "dependencies") || text_equal(key, "\"dependencies\"") ||
            text_equal(key, "'dependencies'"))
            return at[length] == '=' && read_array(arena, skip_space(at + length + 1), packages);
    }
    return true;
}

bool script_dependencies(struct cache *cache, strings *packages)
{
    struct resolved found;
    const char *block = "";
    struct buffer text = {0};
    if (!script_find(cache, &found)) {
        /* Warn only for the flag: `auto` in a policy file applies to every command. */
        if (cache->setting->origin.kind == FROM_FLAG && text_equal(cache->setting->text, "auto"))
            cache_notify(cache, "pip = auto finds no script in", "the command line");
        return true;
    }
    const char *path = found.path;
    if (!manifest_load(cache->arena, cache->policy->layers, cache->setting, found, &text,
                       cache->error))
        return false;
    size_t blocks = find_blocks(cache->arena, text.data, &block);
    if (blocks == 0 && strstr(text.data, OPENING))
        cache_notify(cache, "pip = auto finds no block that ends with \"" CLOSING "\" in", path);
    if (blocks > 1)
        return cache_fail(cache, "%s has more than one \"" OPENING "\" block; keep one", path);
    return read_block(cache->arena, block, packages) ||
           cache_fail(cache,
                      "%s: the script's dependencies are not a list of packages; write them as "
                      "in dependencies = [\"rich>=13\"]",
                      path);
}

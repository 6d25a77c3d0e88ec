/* Parses policy files strictly; see ini.h. This file splits the text into lines, checks each one,
 * and decides whether it continues a list. inih gets each valid line, without its indentation or
 * the padding around its name, and finds the section, the key and the start of the value. The end
 * of the value is found here, in the whole line: inih knows no quotes, so it would cut "a ;b" at
 * the semicolon, and it sees only as much of a line as fits its 200-byte buffer. */
#include "policy/ini.h"

#include "policy/value.h"

#include <ctype.h>
#include <ini.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

enum {
    MAX_NAME = 32,
    TAB_WIDTH = 8
};

/* One step, or everything outside the steps. A key that is not a list may be set once in each. */
struct scope {
    const char *step; /* or NULL */
    unsigned set_on_line[KEY_COUNT];
};

struct reader {
    struct arena *arena;
    const char *name;
    ini_visitor *visit;
    ini_step_visitor *visit_step; /* or NULL */
    void *context;
    struct error *error;

    const char *at; /* the unread text */
    unsigned line;
    const char *text;        /* the whole current line */
    const char *buffer;      /* inih's copy of the start of `text` */
    bool continued;          /* the current line continues the previous key's list */
    bool in_unknown_section; /* the current section was refused */

    enum key_id key; /* the current key, or KEY_COUNT */
    size_t key_indent;
    unsigned empty_list_line; /* the current list key's line while it has no items, or 0 */
    struct scope *scope;      /* the current one */
    struct scope outside_steps;
    VEC(struct scope) steps;
};

__attribute__((format(printf, 2, 3))) static void report_error(struct reader *r, const char *format,
                                                               ...)
{
    va_list args;
    va_start(args, format);
    const char *message = text_vformat(r->arena, format, args);
    va_end(args);
    error_add(r->error, false, "%s:%u: %s", r->name, r->line, message);
}

static const char *without_comment(struct arena *arena, const char *text)
{
    size_t length = item_span(text, "#;");
    while (text[length] && !(length > 0 && isblank((unsigned char)text[length - 1])))
        length += 1 + item_span(text + length + 1, "#;");
    return item_trim(arena, text_slice(arena, text, length));
}

strings ini_items(struct arena *arena, const char *value)
{
    strings items = {0};
    while (*value) {
        size_t length = item_span(value, ",");
        const char *item = item_trim(arena, text_slice(arena, value, length));
        if (*item)
            vec_push(arena, &items, item);
        value += length + (value[length] == ',');
    }
    return items;
}

static void end_key(struct reader *r)
{
    if (r->empty_list_line)
        r->visit(r->context, r->key, NULL, r->empty_list_line);
    r->empty_list_line = 0;
    r->key = KEY_COUNT;
}

static void read_value(struct reader *r, const char *raw)
{
    const struct key *key = key_get(r->key);
    const char *value = without_comment(r->arena, raw);
    size_t quotes = 0;
    for (const char *at = value; *at; at++)
        quotes += *at == '"';

    strings items = {0};
    if (key->type == TYPE_ASSIGNMENT && strchr(value, '='))
        vec_push(r->arena, &items, item_trim(r->arena, raw));
    else if (quotes % 2)
        report_error(r, "%s: a double quote is not closed", key->name);
    else if (key->list)
        items = ini_items(r->arena, value);
    else if (*value)
        vec_push(r->arena, &items, value);
    else
        report_error(r, "%s has no value; give it one, or remove the line", key->name);

    if (*value)
        r->empty_list_line = 0;
    vec_each (item, &items)
        r->visit(r->context, r->key, *item, r->line);
}

static void begin_key(struct reader *r, const char *section, const char *name)
{
    enum key_id id = key_find(name);
    const struct key *key = id < KEY_COUNT ? key_get(id) : NULL;
    if (!key && (r->scope->step || text_same_word(section, "environment")) &&
        isupper((unsigned char)name[0]) && !strstr(name, "ENV_")) {
        report_error(r, "unknown key \"%s\"; to set a variable, write env = %s=VALUE", name, name);
    } else if (!key) {
        strings names = key_names(r->arena, KEY_COUNT);
        const char *suggestion = value_suggestion(r->arena, name, &names);
        report_error(r, "unknown key \"%s\"%s", name,
                     *suggestion ? suggestion : "; sbx.ini(5) lists the keys");
    } else if (!r->scope->step && !text_same_word(section, key->section)) {
        report_error(r, "%s belongs in [%s]%s", key->name, key->section,
                     *section ? "" : "; add that line above it");
    } else if (!key->list && r->scope->set_on_line[id]) {
        report_error(r, "%s is set twice, on line %u and line %u; keep one", key->name,
                     r->scope->set_on_line[id], r->line);
    } else {
        r->key = id;
        r->scope->set_on_line[id] = r->line;
        r->empty_list_line = key->list ? r->line : 0;
    }
}

static int on_entry(void *user, const char *section, const char *name, const char *value)
{
    struct reader *r = user;
    /* Keep the spaces that inih skipped: "key = #a" has a comment, and "key=#a" has a value. */
    const char *raw = r->text + (value - r->buffer);
    while (raw > r->text && isspace((unsigned char)raw[-1]))
        raw--;
    if (!r->continued)
        begin_key(r, section, name);
    if (r->key < KEY_COUNT)
        read_value(r, raw);
    return 1;
}

const char *ini_step_name_fault(struct arena *arena, const char *name)
{
    bool valid = isalnum((unsigned char)name[0]) && strlen(name) <= MAX_NAME;
    for (const char *at = name; valid && *at; at++)
        valid = isalnum((unsigned char)*at) || strchr("-_.", *at);
    return valid ? NULL
                 : text_format(
                       arena,
                       "a step needs a name, as in [step test]: a letter or digit, then up to %d "
                       "letters, digits, dots, hyphens or underscores",
                       MAX_NAME - 1);
}

/* Makes the named step the current scope. */
static bool enter_step(struct reader *r, const char *name)
{
    const char *fault = ini_step_name_fault(r->arena, name);
    if (fault) {
        report_error(r, "%s", fault);
        return false;
    }
    size_t i = 0;
    while (i < r->steps.count && !text_same_word(r->steps.items[i].step, name))
        i++;
    if (i == MAX_STEPS) {
        report_error(r, "more than %d steps; move some to another file", MAX_STEPS);
        return false;
    }
    if (i == r->steps.count)
        vec_push(r->arena, &r->steps, (struct scope){.step = name});
    r->scope = &r->steps.items[i];
    return true;
}

static const char *section_line(struct reader *r, const char *line)
{
    end_key(r);
    r->key_indent = SIZE_MAX;
    strings sections = {0};
    for (enum key_id id = 0; id < KEY_COUNT; id++)
        if (id == 0 || !text_equal(key_get(id)->section, key_get(id - 1)->section))
            vec_push(r->arena, &sections, key_get(id)->section);

    size_t length = strcspn(line, "]");
    const char *name = item_trim(r->arena, text_slice(r->arena, line + 1, length - 1));
    const char *rest = item_trim(r->arena, line + length + (line[length] == ']'));
    if (!line[length])
        report_error(r, "the section's name has no closing ]");
    else if (*rest && !strchr("#;", *rest))
        report_error(r, "text follows the section's name; a key needs its own line");
    size_t word = strcspn(name, " \t");
    bool is_step = word == strlen("step") && strncasecmp(name, "step", word) == 0;
    r->scope = &r->outside_steps;
    r->in_unknown_section = is_step && !enter_step(r, item_trim(r->arena, name + word));
    if (r->visit_step)
        r->visit_step(r->context, r->scope->step);
    if (is_step)
        return "[step]";
    vec_each (section, &sections)
        if (text_same_word(*section, name))
            return text_format(r->arena, "[%s]%s", name, rest);
    r->in_unknown_section = true;
    vec_push(r->arena, &sections, "step NAME");
    report_error(r, "unknown section [%.*s]%s; the sections are %s", MAX_NAME, name,
                 value_suggestion(r->arena, name, &sections), text_join(r->arena, &sections, ", "));
    return "";
}

/* Returns the name in `NAME = VALUE`, or NULL if the line does not have that form. */
static const char *key_name(struct reader *r, const char *line)
{
    size_t length = strcspn(line, "=");
    const char *name = item_trim(r->arena, text_slice(r->arena, line, length));
    bool valid = line[length] && isalpha((unsigned char)name[0]) && strlen(name) <= MAX_NAME;
    for (const char *at = name; valid && *at; at++)
        valid = isalnum((unsigned char)*at) || *at == '_' || *at == '-';
    return valid ? name : NULL;
}

/* Whether a line that is indented below a key is a list item, and not a new key or section. */
static bool continues_list(struct reader *r, const char *line, const char *name)
{
    if (!name)
        return line[0] != '[' || line[strcspn(line, ":]")] == ':';
    if (r->key != KEY_ENV)
        return false;
    enum key_id id = key_find(name);
    if (id >= KEY_COUNT || !text_equal(key_get(id)->section, key_get(KEY_ENV)->section))
        return true;
    if (isupper((unsigned char)name[1]) && line[strlen(name)] == '=')
        report_error(r, "%s could be a key or a variable; write env = %s=... for the variable",
                     name, name);
    return false;
}

/* Checks a line, and returns it trimmed for inih, or "" to skip it. Errors never quote a malformed
 * line, because a repository's policy can extend a file that holds secrets. */
static const char *check_line(struct reader *r, const char *raw)
{
    const char *line = item_trim(r->arena, raw);
    if (!*line || strchr("#;", *line))
        return "";
    size_t indent = 0;
    for (const char *at = raw, *start = strstr(raw, line); at < start; at++)
        indent = *at == '\t' ? (indent / TAB_WIDTH + 1) * TAB_WIDTH : indent + 1;
    const char *name = key_name(r, line);
    r->continued =
        r->key_indent != SIZE_MAX && indent > r->key_indent && continues_list(r, line, name);
    if (!r->continued && line[0] == '[')
        return section_line(r, line);
    if (r->in_unknown_section)
        return "";
    if (r->continued) {
        if (r->key == KEY_COUNT || key_get(r->key)->list)
            return text_format(r->arena, " %s", line);
        report_error(r, "%s takes one value, on its own line", key_get(r->key)->name);
        return "";
    }
    if (!name) {
        report_error(
            r, "expected KEY = VALUE or [SECTION]; indent a line to continue a list, or start "
               "a comment with #");
        return "";
    }
    end_key(r);
    r->key_indent = indent;
    return text_format(r->arena, "%s%s", name, strchr(line, '='));
}

static char *next_line(char *buffer, int size, void *user)
{
    struct reader *r = user;
    if (!*r->at || r->error->count > 100)
        return NULL;
    size_t length = strcspn(r->at, "\r\n");
    const char *raw = text_slice(r->arena, r->at, length > MAX_LINE_BYTES ? 0 : length);
    r->line++;
    r->at += length;
    r->at += text_starts(r->at, "\r\n") ? 2 : *r->at != '\0';
    if (length > MAX_LINE_BYTES)
        report_error(r, "the line is longer than 16 KiB; continue a list on indented lines");
    r->text = check_line(r, raw);
    r->buffer = buffer;
    snprintf(buffer, (size_t)size, "%.*s\n", size - 2, r->text);
    return buffer;
}

bool ini_is_utf16(struct buffer content)
{
    return text_starts(content.data, "\xff\xfe") || text_starts(content.data, "\xfe\xff");
}

static uint32_t utf16_unit(const struct buffer *content, size_t at)
{
    const unsigned char *bytes = (const unsigned char *)content->data;
    size_t high = bytes[0] == 0xff; /* the byte-order mark gives the order */
    return (uint32_t)bytes[at + high] << 8 | bytes[at + 1 - high];
}

static void add_utf8(struct arena *arena, struct buffer *text, uint32_t code)
{
    static const unsigned char leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    unsigned more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    unsigned char bytes[4];
    for (unsigned i = more; i > 0; i--, code >>= 6)
        bytes[i] = (unsigned char)(0x80 | (code & 0x3f));
    bytes[0] = (unsigned char)(leads[more] | code);
    buffer_add(arena, text, bytes, more + 1);
}

/* Avoids iconv(3), which loads a module that may be missing where a static executable runs. */
bool ini_from_utf16(struct arena *arena, struct buffer *content)
{
    struct buffer text = {0};
    size_t at = 2;
    buffer_add(arena, &text, "", 0);
    for (; at + 2 <= content->length; at += 2) {
        uint32_t code = utf16_unit(content, at);
        uint32_t next = at + 4 <= content->length ? utf16_unit(content, at + 2) : 0;
        if ((code & 0xfc00) == 0xd800 && (next & 0xfc00) == 0xdc00) {
            code = 0x10000 + ((code & 0x3ff) << 10 | (next & 0x3ff));
            at += 2;
        } else if ((code & 0xf800) == 0xd800) {
            return false;
        }
        add_utf8(arena, &text, code);
    }
    bool whole = at == content->length;
    *content = text;
    return whole;
}

bool ini_read(struct arena *arena, const char *name, struct buffer content, ini_visitor *visit,
              ini_step_visitor *visit_step, void *context, struct error *error)
{
    if (ini_is_utf16(content) && !ini_from_utf16(arena, &content))
        return fail(error, "%s:1: its UTF-16 cannot be read; save the file as UTF-8", name);
    if (strlen(content.data) < content.length) {
        unsigned line = 1;
        for (const char *at = content.data; (at = strchr(at, '\n')); at++)
            line++;
        return fail(error, "%s:%u: a NUL byte; save the file as UTF-8 text", name, line);
    }
    size_t before = error->count;
    struct reader reader = {.arena = arena,
                            .name = name,
                            .visit = visit,
                            .visit_step = visit_step,
                            .context = context,
                            .error = error,
                            .at = content.data,
                            .key = KEY_COUNT,
                            .key_indent = SIZE_MAX};
    reader.scope = &reader.outside_steps;
    /* Skip byte-order marks here, or they would count as indentation of the first line. */
    while (text_bom_length(reader.at, strnlen(reader.at, 3)))
        reader.at += 3;
    if (ini_parse_stream(next_line, &reader, on_entry, &reader) != 0)
        report_error(&reader, "the file could not be parsed");
    end_key(&reader);
    return error->count == before;
}

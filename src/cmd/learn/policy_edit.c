/* Adds lines to the text of a policy file; see policy_edit.h. */
#include "cmd/learn/policy_edit.h"

#include "policy/item_syntax.h"

#include <string.h>
#include <strings.h>

enum {
    MAX_REASON_BYTES = 400
};

struct item {
    enum key_id key;
    const char *text; /* "" for a list key without items */
    unsigned line;
    bool in_scope; /* in the edited step; if no step is edited, outside every step */
};

struct parsed {
    struct arena *arena;
    const char *step;
    bool in_scope;
    VEC(struct item) items;
};

struct editor {
    struct arena *arena;
    const char *step;
    const policy_lines *added;
    const char *line_end;
    strings lines; /* of the file, each with its line end */
    struct parsed before;
};

const char *policy_line_text(struct arena *arena, const struct policy_line *line)
{
    return text_format(arena, "%s =%s%s", key_get(line->key)->name, *line->value ? " " : "",
                       line->value);
}

static void note_step(void *context, const char *step)
{
    struct parsed *parsed = context;
    parsed->in_scope =
        step && parsed->step ? text_same_word(step, parsed->step) : !step && !parsed->step;
}

static void note_item(void *context, enum key_id key, const char *text, unsigned line)
{
    struct parsed *parsed = context;
    vec_push(parsed->arena, &parsed->items,
             (struct item){key, text ? text : "", line, parsed->in_scope});
}

static bool parse(const struct editor *editor, const char *name, struct buffer content,
                  struct parsed *parsed, struct error *error)
{
    *parsed = (struct parsed){.arena = editor->arena, .step = editor->step};
    return ini_read(editor->arena, name, content, note_item, note_step, parsed, error);
}

static bool is_replaced(const struct editor *editor, const struct item *item)
{
    vec_each (line, editor->added)
        if (item->in_scope && line->key == item->key &&
            (!key_get(line->key)->list || !*line->value))
            return true;
    return false;
}

static void split_lines(struct editor *editor, const char *text)
{
    while (*text) {
        size_t length = strcspn(text, "\r\n");
        size_t end = text_starts(text + length, "\r\n") ? 2 : text[length] != '\0';
        if (end && editor->lines.count == 0)
            editor->line_end = text_slice(editor->arena, text + length, end);
        vec_push(editor->arena, &editor->lines, text_slice(editor->arena, text, length + end));
        text += length + end;
    }
}

static const char *trimmed(struct arena *arena, const char *line)
{
    return item_trim(arena, text_slice(arena, line, strcspn(line, "\r\n")));
}

static bool is_blank_or_comment(const char *trimmed_line)
{
    return strchr("#;", *trimmed_line) != NULL;
}

/* A list's first item may be on a line below its key, so the lines up to the key go with it. */
static void comment_out_replaced(struct editor *editor)
{
    vec_each (item, &editor->before.items) {
        if (!is_replaced(editor, item))
            continue;
        size_t previous = item == editor->before.items.items ? 0 : item[-1].line;
        for (size_t number = item->line; number > previous; number--) {
            const char **line = &editor->lines.items[number - 1];
            const char *text = trimmed(editor->arena, *line);
            if (number < item->line && *text == '[')
                break;
            if (!is_blank_or_comment(text))
                *line = text_format(editor->arena, "# %s", *line);
        }
    }
}

/* The name in a section header, with single spaces; or NULL. An IPv6 address has a colon. */
static const char *header_name(struct arena *arena, const char *line)
{
    size_t length = strcspn(line, ":]");
    if (*line != '[' || line[length] != ']')
        return NULL;
    strings words =
        text_split(arena, item_trim(arena, text_slice(arena, line + 1, length - 1)), " \t");
    return text_join(arena, &words, " ");
}

/* The number of the section's last line that is not blank, or 0 if there is no such section.
 * Comments that touch the next header belong to that one. */
static size_t section_end(const struct editor *editor, const char *section)
{
    size_t end = 0;
    size_t last_comment = 0;
    bool inside = false;
    for (size_t i = 0; i < editor->lines.count; i++) {
        const char *line = trimmed(editor->arena, editor->lines.items[i]);
        const char *name = header_name(editor->arena, line);
        inside = name ? text_same_word(name, section) : inside;
        if (!inside)
            continue;
        if (!*line && last_comment == i && i > 0)
            end = i;
        else if (*line && is_blank_or_comment(line))
            last_comment = i + 1;
        else if (*line)
            end = i + 1;
    }
    return inside && last_comment > end ? last_comment : end;
}

static const char *section_of(const struct editor *editor, enum key_id key)
{
    return editor->step ? text_format(editor->arena, "step %s", editor->step)
                        : key_get(key)->section;
}

/* The added lines of one section, each after its reason. */
static const char *format_section(const struct editor *editor, const char *section)
{
    struct arena *arena = editor->arena;
    struct buffer text = {0};
    for (enum key_id key = 0; key < KEY_COUNT; key++)
        vec_each (line, editor->added) {
            if (line->key != key || !text_equal(section_of(editor, key), section))
                continue;
            const char *reason =
                text_slice(arena, line->reason, strnlen(line->reason, MAX_REASON_BYTES));
            buffer_format(arena, &text, "# %s%s%s%s", text_printable(arena, reason),
                          editor->line_end, policy_line_text(arena, line), editor->line_end);
        }
    return text.data;
}

static void insert_after(struct editor *editor, size_t number, const char *text)
{
    const char **line = &editor->lines.items[number - 1];
    bool ended = text_ends(*line, "\n") || text_ends(*line, "\r");
    *line = text_format(editor->arena, "%s%s%s", *line, ended ? "" : editor->line_end, text);
}

static void add_sections(struct editor *editor)
{
    struct arena *arena = editor->arena;
    struct buffer appended = {0};
    strings done = {0};
    for (enum key_id key = 0; key < KEY_COUNT; key++) {
        const char *section = section_of(editor, key);
        const char *text = strings_have(&done, section) ? NULL : format_section(editor, section);
        size_t end = text ? section_end(editor, section) : 0;
        vec_push(arena, &done, section);
        if (end)
            insert_after(editor, end, text);
        else if (text)
            buffer_format(arena, &appended, "%s[%s]%s%s",
                          editor->lines.count || appended.length ? editor->line_end : "", section,
                          editor->line_end, text);
    }
    if (appended.length && editor->lines.count)
        insert_after(editor, editor->lines.count, appended.data);
    else if (appended.length)
        vec_push(arena, &editor->lines, appended.data);
}

/* `text` is valid UTF-8. */
static void add_utf16(struct arena *arena, struct buffer *out, const char *text, bool big_endian)
{
    for (size_t length = 0; *text; text += length) {
        length = text_utf8_length(text, strnlen(text, 4));
        length += length == 0;
        uint32_t code = (unsigned char)*text & (length == 1 ? 0x7fU : 0x7fU >> length);
        for (size_t i = 1; i < length; i++)
            code = code << 6 | ((unsigned char)text[i] & 0x3fU);
        uint32_t units[] = {0xd800 | (code - 0x10000) >> 10, 0xdc00 | (code & 0x3ff), code};
        for (size_t i = code > 0xffff ? 0 : 2; i < (code > 0xffff ? 2U : 3U); i++) {
            unsigned char bytes[2];
            bytes[big_endian] = (unsigned char)units[i];
            bytes[!big_endian] = (unsigned char)(units[i] >> 8);
            buffer_add(arena, out, bytes, sizeof bytes);
        }
    }
}

static const char *describe(struct arena *arena, const struct item *item)
{
    return text_format(arena, "%d %d %s", item->in_scope, item->key, item->text);
}

static bool has_intended_items(const struct editor *editor, const struct parsed *after)
{
    struct arena *arena = editor->arena;
    strings wanted = {0};
    strings found = {0};
    vec_each (item, &editor->before.items)
        if (!is_replaced(editor, item))
            vec_push(arena, &wanted, describe(arena, item));
    vec_each (line, editor->added)
        vec_push(arena, &wanted, describe(arena, &(struct item){line->key, line->value, 0, true}));
    vec_each (item, &after->items)
        vec_push(arena, &found, describe(arena, item));
    strings_sort(&wanted);
    strings_sort(&found);
    return wanted.count == found.count &&
           text_equal(text_join(arena, &wanted, "\n"), text_join(arena, &found, "\n"));
}

bool policy_edit(struct arena *arena, const char *name, struct buffer original, const char *step,
                 const policy_lines *lines, struct buffer *edited, struct error *error)
{
    struct editor editor = {.arena = arena, .step = step, .added = lines, .line_end = "\n"};
    struct buffer text = original;
    struct parsed after;
    bool utf16 = ini_is_utf16(original);
    size_t mark = utf16 ? 2 : text_bom_length(original.data, original.length);
    if (!parse(&editor, name, original, &editor.before, error) ||
        (utf16 && !ini_from_utf16(arena, &text)))
        return false;
    split_lines(&editor, text.data + (utf16 ? 0 : mark));
    comment_out_replaced(&editor);
    add_sections(&editor);

    *edited = (struct buffer){0};
    buffer_add(arena, edited, original.data, mark);
    vec_each (line, &editor.lines)
        if (utf16)
            add_utf16(arena, edited, *line, *original.data == '\xfe');
        else
            buffer_add(arena, edited, *line, strlen(*line));
    if (edited->length > MAX_POLICY_BYTES)
        return fail(error, "%s would be larger than 1 MiB, the limit for a policy file", name);
    return parse(&editor, name, *edited, &after, error) &&
           (has_intended_items(&editor, &after) ||
            fail(error,
                 "%s: adding lines would change what its other lines mean; remove the "
                 "indentation of its keys",
                 name));
}

/* read_file and write_file; see tools.h. A shell inside the sandbox opens the path, so the policy
 * and the overlays apply, and a symbolic link cannot lead to the host's files. */
#include "cmd/mcp/tools.h"

#include <inttypes.h>
#include <string.h>

/* Expands "~" with the sandbox's HOME, then refuses all but a regular file: a FIFO or a device
 * could keep the call waiting without end. */
#define CHECK_PATH                                                                                 \
    "case $1 in '~' | '~/'*) set -- \"${HOME:?}${1#?}\" \"$2\"; esac; "                            \
    "if [ -e \"$1\" ] && [ ! -f \"$1\" ]; then "                                                   \
    "printf '%s is not a regular file\\n' \"$1\" >&2; exit 1; fi; "

static const char read_script[] = CHECK_PATH "exec cat <\"$1\"";
static const char read_lines_script[] = CHECK_PATH "exec sed -n \"$2\" <\"$1\"";
static const char write_script[] =
    CHECK_PATH "case $1 in */) printf '%s names a directory\\n' \"$1\" >&2; exit 1;; "
               "?*/*) mkdir -p -- \"${1%/*}\" || exit; esac; "
               "command -v \"${2%% *}\" >/dev/null || { echo \"cannot run $2\" >&2; exit 1; }; "
               "exec $2 >\"$1\"";

/* output_overflow = truncate would pass part of a file off as the whole. */
static bool run_script(struct tool_call *call, struct child *child, const char *script,
                       const char *argument)
{
    strings_add(&call->arena, &child->argv, "session", "exec", call->session, "-q",
                "--output-overflow=stop",
                text_format(&call->arena, "--report-fd=%d", CHILD_REPORT_FD), "--", "/bin/sh", "-c",
                script, "sh", call_string(call, "path"), argument);
    child->has_report = true;
    if (!child_run(&call->arena, child, call->cancel, &call->error))
        return false;
    if (child->status == 0)
        return true;
    /* A command that a limit ends prints nothing, so only the report has the cause. */
    json_auto_t *report = json_loads(child->report.kept.data, 0, NULL);
    const char *cause = json_string_value(json_object_get(report, "message"));
    if (cause && child->err.total == 0)
        error_add(&call->error, false, "%s%s", cause,
                  child->input ? "; the file may now hold only part of the new content" : "");
    else
        call_fail_with(call, &child->err);
    call_explain_errors(call, child->err.kept.data);
    return false;
}

static bool read_encoding(struct tool_call *call, bool *base64)
{
    const char *encoding = call_string(call, "encoding");
    *base64 = encoding && text_same_word(encoding, "base64");
    return !encoding || *base64 || text_same_word(encoding, "utf-8") ||
           text_same_word(encoding, "utf8") ||
           fail(&call->error, "\"encoding\" must be \"utf-8\" or \"base64\"");
}

static const char *image_type(const struct buffer *bytes)
{
    if (text_starts(bytes->data, "\x89PNG\r\n\x1a\n"))
        return "image/png";
    if (text_starts(bytes->data, "\xff\xd8\xff"))
        return "image/jpeg";
    if (text_starts(bytes->data, "GIF87a") || text_starts(bytes->data, "GIF89a"))
        return "image/gif";
    if (bytes->length > 12 && text_starts(bytes->data, "RIFF") &&
        text_starts(bytes->data + 8, "WEBP"))
        return "image/webp";
    return NULL;
}

void tool_read_file(struct tool_call *call)
{
    struct arena *arena = &call->arena;
    struct child child = {0};
    const struct buffer *bytes = &child.out.kept;
    bool base64 = false;
    int64_t first = larger((int64_t)call_number(call, "start_line"), 1);
    int64_t count = (int64_t)call_number(call, "line_count");
    const char *lines =
        count ? text_format(arena, "%" PRId64 ",$p;%" PRId64 "q", first, first + count - 1)
              : text_format(arena, "%" PRId64 ",$p", first);
    if (!read_encoding(call, &base64) ||
        !run_script(call, &child, first > 1 || count ? read_lines_script : read_script, lines))
        return;
    const char *image = base64 ? NULL : image_type(bytes);
    if ((image || base64) && child.out.total > MAX_IMAGE_BYTES) {
        error_add(&call->error, false,
                  "the file has %" PRIu64 " bytes, and the limit for an image or base64 is %d",
                  child.out.total, MAX_IMAGE_BYTES);
        return;
    }
    if (!image && !base64 && strlen(bytes->data) < bytes->length) {
        error_add(&call->error, false,
                  "the file is binary, with %" PRIu64 " bytes; set encoding to base64, or inspect "
                  "it with run_command",
                  child.out.total);
        return;
    }

    call->structured =
        json_pack("{s:I, s:b}", "bytes", (json_int_t)child.out.total, "truncated", false);
    if (image) {
        call_add_image(call, image, text_base64(arena, bytes->data, bytes->length));
    } else if (base64) {
        const char *encoded = text_base64(arena, bytes->data, bytes->length);
        json_object_set_new(call->structured, "content", json_string(encoded));
        call_add_note(call, encoded);
    } else {
        call_add_text(call, NULL, call_set_output(call, "content", &child.out));
        if (child.out.total == 0)
            call_add_note(call, first > 1 ? "[sbx: the file ends before start_line]"
                                          : "[sbx: the file is empty]");
        else if (child.out.total <= MAX_TEXT_BYTES && !buffer_is_utf8(bytes))
            call_add_note(call, "[sbx: bytes that are not UTF-8 were replaced; for the exact "
                                "content, set encoding to base64]");
    }
}

/* Checked here, because base64(1) would fail only after the old content was gone. */
static bool decoded_size(struct tool_call *call, const char *text, size_t length, size_t *size)
{
    size_t digits =
        strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/");
    size_t padding = strspn(text + digits, "=");
    *size = digits * 3 / 4;
    return (digits + padding == length && length % 4 == 0 && padding <= 2) ||
           fail(&call->error, "\"content\" must be padded base64, without white space");
}

void tool_write_file(struct tool_call *call)
{
    size_t size = json_string_length(json_object_get(call->arguments, "content"));
    struct child child = {.input = call_string(call, "content"), .input_length = size};
    bool base64 = false;
    if (!read_encoding(call, &base64) ||
        (base64 && !decoded_size(call, child.input, size, &size)) ||
        !run_script(call, &child, write_script, base64 ? "base64 -d" : "cat"))
        return;
    call->structured = json_pack("{s:I}", "bytes", (json_int_t)size);
    call_add_note(call, text_format(&call->arena, "wrote %zu bytes", size));
}

/* Declarations shared by the files that implement `session diff`. */
#pragma once

#include "base/json.h"
#include "features/overlay/internal.h"
#include "plan/git.h"

/* line_diff.c */

struct line {
    const char *start;
    size_t length; /* with its newline, which only the last line can lack */
    bool changed;  /* it is not paired with a line of the other side */
};

typedef VEC(struct line) line_list;

line_list lines_split(struct arena *arena, const struct buffer *text);

/* Sets `changed` so that both sides have the same unchanged lines, in the same order. */
void lines_compare(struct arena *arena, line_list sides[2]);

/* unified_diff.c */

/* The old or the new content of a changed file. A missing file is empty text. */
struct file_content {
    bool is_text;
    bool too_large; /* so it was not read */
    struct buffer bytes;
};

bool patch_read_side(struct arena *arena, int top, const char *path, const struct node *node,
                     struct file_content *side);

/* One file's part of a diff. */
struct file_patch {
    const char *name;
    const struct change *change;
    struct file_content sides[2];
    bool sha256;       /* the object format of the repository that holds it */
    size_t changed[2]; /* how many lines were deleted, and how many added */
    struct buffer text;
};

static inline bool patch_is_binary(const struct file_patch *patch)
{
    return !patch->sides[0].is_text || !patch->sides[1].is_text;
}

/* The name as a diff has it: after `prefix`, and in C's quotes if it needs them. */
const char *patch_name(struct arena *arena, const char *prefix, const char *name);

/* Fills in `changed` and `text`. */
void patch_make(struct arena *arena, struct file_patch *patch);

/* For a terminal, with control characters other than tabs and newlines spelt out. */
bool patch_write(int out, const struct buffer *text);

/* binary_patch.c */

void patch_add_binary(struct arena *arena, struct file_patch *patch);

/* change_json.c */

/* The deepest directory that holds every layer's tree. Names in a diff start there. */
const char *layers_common_directory(struct arena *arena, const layer_list *all);

/* The members that say which change it is. */
json_t *change_json(struct arena *arena, const char *name, const struct change *change);

/* The object that diff and apply print, around `changes`, which it takes over. */
json_t *changes_json(const char *directory, json_t *changes);

/* git_blob_id.c */

/* The name that git-hash-object(1) gives to content, in hexadecimal. */
const char *git_blob_id(struct arena *arena, const struct buffer *content, bool sha256);

/* Whether a repository names its objects by SHA-256 rather than SHA-1. */
bool git_uses_sha256(const struct git_repository *repository);

/* sha1_linux.c and sha1_darwin.c. The length is less than 4 GiB. */
void platform_sha1(const void *bytes, size_t length, char digest[DIGEST_SIZE]);

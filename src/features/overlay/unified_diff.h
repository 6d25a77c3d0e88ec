/* Writes changes as a unified diff, in the dialect that git-apply(1) and patch(1) read. Names and
 * contents are the command's, so none can pass for a line of the diff's own. */
#pragma once

#include "features/overlay/tree_scan.h"

/* One side of a change. */
struct side {
    bool is_text; /* or else it is binary, or too large; nothing at all is empty text */
    struct buffer bytes;
};

bool patch_read_side(struct arena *arena, int top, const char *path, const struct node *node,
                     struct side *side);

/* The name as a diff has it: after `prefix`, and in C's quotes if it needs them. */
const char *patch_name(struct arena *arena, const char *prefix, const char *name);

/* The lines that open a file's part. */
void patch_add_header(struct arena *arena, struct buffer *text, const char *name,
                      const struct change *change);

/* The lines that follow them: hunks that diff(1) made, or one that replaces all. */
void patch_add_hunks(struct arena *arena, struct buffer *text, const char *name,
                     const struct change *change, const char *hunks);
void patch_add_whole(struct arena *arena, struct buffer *text, const char *name,
                     const struct change *change, const struct side sides[2]);

/* For a terminal, with control characters other than tabs and newlines spelt out. */
bool patch_write(int out, const struct buffer *text);

/* What sbx knows of the content that the host's files had at a layer's `since`, without a copy of
 * the tree. sbx-workspace(7) has the formats. Runs unconfined, and trusts no file of the host's. */
#pragma once

#include "features/overlay/diff.h"

struct baseline_file {
    const char *path; /* from the top of the tree */
    const char *id;   /* see baseline_id */
    mode_t mode;
    int64_t size;
    uint64_t inode;
    bool tracked;
    const char *text; /* a copy of a tracked text file that git does not have, or NULL */
};

typedef VEC(struct baseline_file) baseline_files;

struct baseline {
    bool exists;
    bool sha256;
    baseline_files files; /* sorted by path */
};

/* baseline_contents.c */

/* Writes the file `contents`, after the layer's `since` has moved on from `earlier`. The paths in
 * LAYER_CONFLICTS keep what was known of them. False leaves the cause in errno too. */
bool baseline_write(const struct layer *layer, nanos earlier, struct error *error);

/* A file that is missing or damaged, or was written for another `since`, proves nothing. */
struct baseline baseline_read(struct arena *arena, const struct layer *layer, nanos since);

void baseline_sort(baseline_files *files);
const struct baseline_file *baseline_find(const baseline_files *files, const char *path);

/* The git_blob_id of a file or a link, or NULL. For git's index it is that of the entries without
 * their cached file status, which `git status` rewrites. */
const char *baseline_id(struct arena *arena, int top, const char *path, const struct node *node,
                        bool sha256);

/* baseline_copied.c */

/* Creates the layer's file `copied`, without which overlay_state_note_copies skips the layer. False
 * leaves the cause in errno. */
bool copied_enable(const struct layer *layer);

/* `began` is when the command that has just ended began, or 0 if none has. */
void copied_update(const struct layer *layer, nanos began);
strings copied_read(struct arena *arena, const struct layer *layer);

/* Whether the session had its own version of a file while the host's was still this one. */
bool copied_has(const strings *copied, const struct baseline_file *file);

/* Also true if the host had touched the file by then, but its content was the same. */
bool copied_has_content(const strings *copied, const struct baseline_file *file);

/* git_files.c */

struct index_entry {
    const char *path; /* from the top of the work tree */
    const char *id;
    mode_t mode;
    unsigned state;     /* the stage, and flags such as intent-to-add; usually 0 */
    struct node cached; /* the times, and the low 32 bits of the inode number and the size */
};

typedef VEC(struct index_entry) index_entries;

/* False for anything but a whole index of version 2, 3 or 4; so also for a split one. */
bool git_index_parse(struct arena *arena, const struct buffer *bytes, bool sha256,
                     index_entries *entries);

/* The refs in a git directory's packed-refs, as the loose files that they stand for; sorted. */
baseline_files git_packed_refs(struct arena *arena, int top, const char *gitdir, bool sha256);

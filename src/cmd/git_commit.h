/* Reads files from one commit of a git repository. Runs in sbx's first process, and trusts nothing
 * in the checkout or in its .git directory, except where a remote-tracking ref points. */
#pragma once

#include "base/error.h"
#include "plan/git.h"

enum git_entry_kind {
    GIT_ABSENT,
    GIT_FILE,
    GIT_LINK,
    GIT_TREE,
    GIT_SUBMODULE
};

struct git_entry {
    const char *name;
    enum git_entry_kind kind;
    const char *id;
};

struct git_tree {
    const char *id;
    VEC(struct git_entry) entries;
};

struct git_commit {
    struct arena *arena;
    const struct git_repository *repository;
    const char *id;
    const char *tree_id;
    VEC(struct git_tree) trees; /* those read so far */
};

/* `name` is a full commit id or a remote-tracking ref. */
bool git_commit_open(struct arena *arena, const struct git_repository *repository, const char *name,
                     struct git_commit *commit, struct error *error);

/* Looks up a clean path, relative to the top of the working tree, without following links. */
bool git_commit_find(struct git_commit *commit, const char *path, struct git_entry *entry,
                     struct error *error);

/* Sets `*same` to whether a file or link of the commit has exactly this content. */
bool git_commit_matches(const struct git_commit *commit, const struct git_entry *entry,
                        struct buffer content, bool *same, struct error *error);

/* The first lines of a unified diff from the entry, which may be absent, to `content`. */
strings git_commit_diff(const struct git_commit *commit, const struct git_entry *entry,
                        struct buffer content);

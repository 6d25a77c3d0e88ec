/* Lists how an overlay's upper layer differs from the host's tree, or all that a tree holds. It
 * trusts nothing in either: it follows no link, and opens only directories and regular files. */
#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "base/path.h"
#include "base/text.h"

#include <sys/stat.h>

/* What is at a path. A zeroed one is nothing. */
struct node {
    mode_t mode;
    uid_t uid;
    gid_t gid;
    uint64_t inode;
    uint64_t links;
    int64_t size;
    int64_t stored; /* bytes of disk */
    nanos modified;
    nanos changed;
};

/* Whether it is a FIFO, a socket or a device. */
static inline bool node_is_special(const struct node *node)
{
    return node->mode && !S_ISREG(node->mode) && !S_ISDIR(node->mode) && !S_ISLNK(node->mode);
}

/* The bits of a mode that are compared and applied: neither setuid nor setgid. */
#define NODE_PERMISSIONS ((mode_t)01777)

/* Where there is something both before and after, it is of one type. A path that changed its type
 * is deleted, and then added. */
struct change {
    const char *path; /* from the top of the tree, which itself is "" */
    struct node before;
    struct node after;
    bool rewritten; /* the content differs, and not just the mode */
    int problem;    /* the errno for which a directory's entries are not listed, or 0 */
};

/* A directory comes before what is in it. */
typedef VEC(struct change) changeset;

struct scan {
    int upper;
    int lower;         /* -1 lists all of `upper` as added */
    strings points;    /* sorted paths that something is mounted on */
    const char *spare; /* a name that is sbx's own in every directory, or NULL */
};

changeset scan_tree(struct arena *arena, const struct scan *scan);

/* Turns a list into bytes for owner_run, and back. */
void scan_pack(struct arena *arena, const changeset *list, struct buffer *bytes);
changeset scan_unpack(struct arena *arena, const struct buffer *bytes);

/* A missing name gives a zeroed node. The name "" is the directory itself. */
bool scan_node(int directory, const char *name, struct node *node);

/* Waits until whatever changes from now on gets a later time than `moment`, which has passed. */
void scan_outwait(nanos moment);

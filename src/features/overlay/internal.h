/* Declarations shared by the files of this folder. A layer is an overlay's upper directory with its
 * record. The host's tree is the lower directory. */
#pragma once

#include "base/clock.h"
#include "base/io.h"
#include "base/os_compat.h"
#include "base/path.h"
#include "features/overlay/session_layers.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static inline void add_with_nul(struct arena *arena, struct buffer *bytes, const char *text)
{
    buffer_add(arena, bytes, text, strlen(text) + 1);
}

static inline strings split_at_nuls(struct arena *arena, const struct buffer *bytes)
{
    strings items = {0};
    for (size_t at = 0; at < bytes->length; at += strlen(bytes->data + at) + 1)
        vec_push(arena, &items, bytes->data + at);
    return items;
}

/* tree_scan.c */

/* The result of lstat(2). A zeroed node means that the path does not exist. */
struct node {
    mode_t mode;
    uid_t uid;
    gid_t gid;
    uint64_t inode;
    uint64_t links;
    int64_t size;
    int64_t disk_bytes;
    nanos modified;
    nanos changed;
};

/* Whether it is a FIFO, a socket or a device. */
static inline bool node_is_special(const struct node *node)
{
    return node->mode && !S_ISREG(node->mode) && !S_ISDIR(node->mode) && !S_ISLNK(node->mode);
}

/* Gives a new file the node's owner and group, if the caller is root. */
static inline bool node_give_to_owner(int fd, const struct node *node)
{
    return geteuid() != 0 || fchown(fd, node->uid, node->gid) == 0;
}

/* The bits of a mode that are compared and applied: neither setuid nor setgid. */
#define NODE_PERMISSIONS ((mode_t)01777)

/* If a path exists both before and after, its type is the same. A change of type is listed as a
 * deletion followed by an addition. */
struct change {
    const char *path; /* from the top of the tree, which itself is "" */
    struct node before;
    struct node after;
    bool rewritten;            /* the content differs, and not just the mode */
    int list_errno;            /* why a directory's entries could not be listed, or 0 */
    bool before_in_checkpoint; /* these two are set only by changes_since_checkpoint */
    bool after_on_host;
};

/* A directory comes before what is in it. */
typedef VEC(struct change) changeset;

struct scan {
    int upper;
    int lower;                /* -1 lists all of `upper` as added */
    strings mount_points;     /* sorted paths that something is mounted on */
    const char *staging_name; /* skipped in every directory; may be NULL */
    int checkpoint; /* a checkpoint's upper directory, for changes_since_checkpoint only */
};

/* The directories that hold the old and the new version of a changed path. */
static inline int change_old_top(const struct scan *scan, const struct change *change)
{
    return change->before_in_checkpoint ? scan->checkpoint : scan->lower;
}

static inline int change_new_top(const struct scan *scan, const struct change *change)
{
    return change->after_on_host ? scan->lower : scan->upper;
}

/* For a path that has the same type before and after. What cannot be read counts as different. */
bool change_has_same_content(struct arena *arena, const struct scan *scan,
                             const struct change *change);

/* Compares two changes by path_compare, for qsort(3). */
int change_by_path(const void *a, const void *b);

changeset scan_tree(struct arena *arena, const struct scan *scan);

/* Passes on each entry of a scan that has no lower directory, in the order of path_compare. The
 * entry lasts only for the call. Unless `began` is 0, most regular files of a large tree are not
 * looked at: they have their type and inode, a size of SIZE_UNKNOWN, and `began` as their ctime. */
typedef void scan_callback(struct arena *arena, void *context, const struct change *entry);
void scan_each(struct arena *arena, const struct scan *scan, nanos began, scan_callback *callback,
               void *context);

enum {
    SIZE_UNKNOWN = -1
};

/* Serialises a list for owner_run, and back. */
void scan_pack(struct arena *arena, const changeset *list, struct buffer *bytes);
changeset scan_unpack(struct arena *arena, const struct buffer *bytes);

/* Lists a directory beneath `top`, following no link. */
DIR *open_entries(int top, const char *path);

/* Adds the names of a directory's entries to a list. */
bool add_entry_names(struct arena *arena, DIR *directory, strings *names);

/* A missing name gives a zeroed node. The name "" is the directory itself. */
bool node_stat(int directory, const char *name, struct node *node);

/* Waits until any further change to a file gets a ctime later than `moment`, a time in the past. */
void wait_for_later_ctime(nanos moment);

/* tree_snapshot.c. Entries must come in the order of path_compare. */

/* Of a directory, only the mode counts. */
bool node_differs(const struct node *before, const struct node *after);

/* Whether the snapshot of a tree may leave out the times of its files; see scan_each. */
bool snapshot_can_rely_on_ctime(struct arena *arena, int top, const char *path);

/* The context is a struct buffer. */
void snapshot_add(struct arena *arena, void *context, const struct change *entry);

/* Takes the first entry from a copy of a snapshot's buffer. */
bool snapshot_next(struct buffer *rest, struct change *entry);

struct snapshot_check {
    struct buffer rest; /* of the snapshot, after the last entry that was checked */
    nanos set_back;     /* how far the clock was set back since the snapshot */
    changeset then;     /* the two sides, without the entries that they have in common */
    changeset now;
};

/* The context is a struct snapshot_check. */
void snapshot_check(struct arena *arena, void *context, const struct change *entry);

/* file_bytes.c. Both take the first `size` bytes. A failure to read counts as a difference. */

bool file_same_bytes(int old, int new, off_t size);
bool file_copy_bytes(int from, int to, off_t size);

/* run_as_owner.c */

typedef bool owner_job(struct arena *arena, const void *context, struct buffer *result,
                       struct error *error);

/* Runs a job in a child that has a umask of 0 and ignores the modes of the caller's files. Returns
 * the job's status, and its result even if it failed. */
bool owner_run(struct arena *arena, owner_job *job, const void *context, struct buffer *result,
               struct error *error);

/* The same for a job whose result is one number, which is 0 if it gave none. */
bool owner_count(owner_job *job, const void *context, int64_t *count, struct error *error);

/* layer_record.c */

/* Entries of a state directory that start with this are not layers. */
#define LAYER_TEMPORARY "passing-"

/* A temporary name beside a layer's upper directory, to rename an entry into or out of it. */
#define LAYER_TRASH "trash"

/* Each list is sorted. Paths are from the top of the tree. */
enum layer_list {
    LAYER_PROTECTED,    /* paths that apply must leave alone, in lower case */
    LAYER_PATTERNS,     /* patterns of such paths; absolute, escaped as in a setting */
    LAYER_MOUNT_POINTS, /* paths that something was mounted on */
    LAYER_UNCHANGED,    /* host files that are known to be what the session started from */
    LAYER_CONFLICTS,    /* paths whose host files are known not to be */
    LAYER_LISTS
};

struct layer {
    const char *directory;
    const char *tree;         /* on the host */
    const char *staging_name; /* the name of apply's staging directories */
    nanos since;              /* a host file that changed later may not be what the session saw */
    strings lists[LAYER_LISTS];
    strings directories; /* see directory_inodes.c; layer_read leaves it empty */
};

typedef VEC(struct layer) layer_list;

static inline const char *layer_upper_path(struct arena *arena, const struct layer *layer)
{
    return path_join(arena, layer->directory, LAYER_UPPER);
}

/* A directory with nothing in it yet gives a layer without a tree. */
bool layer_read(struct arena *arena, const char *directory, struct layer *layer,
                struct error *error);

/* Writes the record, unless it is unchanged. False leaves the cause in errno too. */
bool layer_write(struct arena *arena, struct layer *layer, struct error *error);

/* Reads every layer of a state directory, sorted by tree. */
bool layer_read_all(struct arena *arena, const char *state_dir, layer_list *all,
                    struct error *error);

static inline bool is_disk_full(int error_number)
{
    return error_number == ENOSPC || error_number == EDQUOT;
}

/* Makes the host's present state the baseline for conflicts: sets `since` to now, lists the
 * directories and syncs the file system. It does not write the record. */
bool layer_reset_baseline(struct arena *arena, struct layer *layer, struct error *error);

/* Opens the upper and lower directories. layer_close may be called even if this fails. */
bool layer_open(struct arena *arena, const struct layer *layer, struct scan *dirs,
                struct error *error);
void layer_close(struct scan *dirs);

#define AUTO_CLOSE_LAYER __attribute__((cleanup(layer_close)))

/* The changes, without the FIFOs and sockets that a command made, which are never applied. */
changeset layer_pending(struct arena *arena, const struct scan *dirs);

/* directory_inodes.c */

/* Lists the directories beneath `top`, breadth first and up to a limit. It leaves out those that it
 * cannot read. The result is sorted and never empty. */
strings directories_list(struct arena *arena, int top);

bool directories_have(const strings *list, const char *path, const struct node *node);

/* The list is a file in a layer's directory. A layer of an older sbx has none, which reads as an
 * empty list. */
bool directories_read(struct arena *arena, struct layer *layer, struct error *error);
bool directories_write(const struct layer *layer, struct error *error);

/* protected_paths.c */

/* The paths beneath a mount, from its top, that others are mounted on; sorted. */
strings mount_points_beneath(const struct plan *plan, const struct rule *mount);

/* Adds to a layer what the plan hides, protects or mounts in its tree. */
void protected_paths_record(const struct plan *plan, const struct rule *mount, struct layer *layer);

bool protected_paths_forbids(const struct layer *layer, const struct change *change);

/* path_selection.c */

/* Real paths, sorted. A zeroed selection includes everything. */
struct selection {
    strings paths;
    strings ancestors; /* the directories above them */
};

struct selection path_selection_of(struct arena *arena, strings paths);

/* Reads the layers, and resolves the paths in `written` from the current directory. Fails if there
 * is no layer, or if a path names nothing in them. */
bool path_selection_read(struct arena *arena, const char *state_dir, const strings *written,
                         layer_list *all, struct selection *selection, struct error *error);

/* The same, but a path may also name something in a checkpoint's state directory, unless NULL. */
bool path_selection_read_since(struct arena *arena, const char *state_dir, const char *checkpoint,
                               const strings *written, layer_list *all, struct selection *selection,
                               struct error *error);

/* A path also selects the new directories above it, and the deletion of any file in their way. */
bool path_selection_includes(const struct selection *selection, const struct layer *layer,
                             const struct change *change);

/* gitignore.c */

/* Removes the changes that git ignores. Outside a repository, and on failure, it removes none. */
bool gitignore_filter(struct arena *arena, const struct backend *backend, const char *tree,
                      changeset *list, struct error *error);

bool gitignore_applies_to(struct arena *arena, const char *tree);

/* The outermost directory at or above a change that the host lacks and whose own .gitignore ignores
 * all of it, or NULL. Directories at or above the path `checked` are skipped. Runs in the child of
 * owner_run. */
const char *gitignore_find_self_ignoring(struct arena *arena, const struct scan *scan,
                                         const struct change *change, const char *checked);

/* overlayfs_linux.c and overlayfs_darwin.c. False leaves the cause in errno. */

/* For a new child: bypasses the modes of the caller's own files where the machine allows it, and
 * arranges for the child to be killed when its parent dies. */
bool platform_become_owner(pid_t parent);

/* Read the xattrs that overlayfs sets in an upper layer: on a directory that hides the lower one,
 * and on an entry that was copied up. */
bool platform_is_opaque(int directory, bool *opaque);
bool platform_is_copy(int fd);

/* Whether overlayfs can keep an upper layer, with those marks, in a directory. */
bool platform_can_hold_layer(const char *path);

/* renameat2(2) with RENAME_EXCHANGE, or else with RENAME_NOREPLACE. A file system without these,
 * such as NFS, gives EINVAL. */
bool platform_rename(int from, int to, const char *name, bool exchange);

/* The earliest time that a file changed from now on could be given. */
nanos platform_file_clock(void);

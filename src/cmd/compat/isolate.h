/* The parts of sbx isolate. They run in the supervisor, and trust no file in a box or in a
 * directory that the program can write. */
#pragma once

#include "cmd/compat/isolate_options.h"
#include "cmd/compat/policy_builder.h"

#include <sys/stat.h>

/* isolate_box.c: each box is a directory that holds box/ and tmp/, and is its own lock. */

struct box {
    struct arena *arena;
    const char *path; /* real */
    int fd;           /* locked; -1 if there is no such box */
};

/* Finds a box and locks it. A missing one is made if `create`, and otherwise is no error. */
bool box_open(struct arena *arena, const struct policy_layers *layers, int64_t id, bool create,
              bool wait, struct box *box, struct error *error);

/* Leaves nothing but an empty box/ and tmp/. */
bool box_reset(const struct box *box, struct error *error);
bool box_remove(const struct box *box, struct error *error);

/* Whether a real path lies where the program can write. */
bool box_holds(const struct box *box, const char *path);

/* Makes what is missing of a directory that the box holds, following no link. */
bool box_make_directory(const struct box *box, const char *path);

/* Removes whatever a run left under a name that the judge is about to use, if the box holds it. */
bool box_clear_name(const struct box *box, const char *path, struct error *error);

/* Before root's run: makes the program the owner of box/ and tmp/. An id-mapped mount cannot be
 * used on overlayfs, where a judge in a container keeps its boxes. */
bool box_chown(const struct box *box, struct error *error);

/* After a run: restores the judge's access to box/ and tmp/. Unless `keep_special`, it removes from
 * box/ what is neither a file nor a directory. */
bool box_restore(const struct box *box, bool keep_special, struct error *error);

/* world_mode_bits.c: isolate's program has its own uid, so a judge limits it with the mode bits
 * for others. An ordinary user's command has that user's uid, and gets the same limits from mounts
 * instead. */

/* An entry of the judge's that the run can write, and so can also change the mode of. */
struct exposed {
    const char *path;
    struct stat status;
};

struct other_permissions {
    struct policy_builder *builder;
    const struct box *box;
    bool root_caller;
    strings made;                /* what earlier runs made, and so would own; sorted */
    VEC(struct exposed) exposed; /* each directory before its entries */
    strings mounted;             /* the entries that have a mount of their own */
};

bool other_permissions_begin(struct other_permissions *others, struct error *error);

/* Restricts a mount of the real path `source` to what others may do with each entry. In a `system`
 * directory, which is large and in every run, only /etc and /usr/local/etc are examined. */
bool other_permissions_apply(struct other_permissions *others, struct setting *mount,
                             const char *source, bool system, struct error *error);

/* In a mount of part of the box, makes read-only each file that has a hard link elsewhere. For
 * root, box_chown has the same effect. */
bool other_permissions_protect_links(struct other_permissions *others, const struct setting *mount,
                                     const char *source, struct error *error);

/* After the run: puts the judge's modes back, and records in the box what the run made. */
bool other_permissions_end(struct other_permissions *others, struct error *error);

/* isolate_policy.c: the policy that isolate's options stand for. */

/* Adds to `others->builder`, and creates the mount points that lie in the box. */
bool isolate_add_policy(const struct isolate_options *options, struct other_permissions *others,
                        struct error *error);

/* The program's environment, as NAME=VALUE. */
strings isolate_environment(struct arena *arena, const struct isolate_options *options);

/* The rule that mounts the nearest directory above a path inside, or NULL if that is no host's. */
const struct directory_rule *isolate_rule_above(const struct isolate_options *options,
                                                const char *inside);

/* isolate_heap.c: makes Java and Node collect garbage before they reach --cg-mem. */

/* Adds options to `argv`, or mounts to `builder`. */
bool isolate_size_heaps(const struct isolate_options *options, const struct box *box,
                        struct policy_builder *builder, strings *argv, struct error *error);

/* isolate_meta.c: an outcome as isolate's meta file, status line and exit status. */

enum isolate_status {
    ISOLATE_SUCCEEDED,
    ISOLATE_PROGRAM_FAILED,
    ISOLATE_SANDBOX_FAILED,
};

struct isolate_result {
    enum isolate_status status;
    const char *meta;
    const char *line;
};

struct isolate_result isolate_render(struct arena *arena, const struct isolate_options *options,
                                     const struct outcome *outcome);

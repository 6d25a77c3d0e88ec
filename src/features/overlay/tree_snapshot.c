/* Records all that a writable directory holds, and later finds the entries that no longer agree
 * with the record. The record is compact, and the second scan is never held whole, because a large
 * tree's memory would otherwise cost more time than its system calls. Runs in the child of
 * owner_run. */
#include "base/file_system.h"
#include "features/overlay/internal.h"

/* Followed by the path and a NUL. */
struct record {
    uint16_t mode;
    uint16_t list_errno;
    bool looked_at; /* if not, the record ends before `size` */
    uint64_t inode;
    nanos changed;
    int64_t size;
    nanos modified;
} __attribute__((packed));

static size_t record_length(const struct record *record)
{
    return record->looked_at ? sizeof *record : offsetof(struct record, size);
}

bool node_differs(const struct node *before, const struct node *after)
{
    return before->mode != after->mode ||
           (!S_ISDIR(after->mode) &&
            (before->inode != after->inode || before->size != after->size ||
             before->modified != after->modified || before->changed != after->changed));
}

/* A mount point's inode is not the one that readdir(3) gives, and a ctime without nanoseconds may
 * come from a file system that counts in seconds. */
bool snapshot_can_rely_on_ctime(struct arena *arena, int top, const char *path)
{
    struct node node;
    strings mounts = {0};
    return file_system_has_reliable_ctime(top) && node_stat(top, "", &node) &&
           node.changed % SECOND != 0 && path_mounts_beneath(arena, path, &mounts) &&
           mounts.count == 0;
}

void snapshot_add(struct arena *arena, void *context, const struct change *entry)
{
    struct buffer *snapshot = context;
    const struct node *node = &entry->after;
    struct record record = {(uint16_t)node->mode,
                            (uint16_t)entry->list_errno,
                            node->size != SIZE_UNKNOWN,
                            node->inode,
                            node->changed,
                            node->size,
                            node->modified};
    buffer_add(arena, snapshot, &record, record_length(&record));
    add_with_nul(arena, snapshot, entry->path);
}

bool snapshot_next(struct buffer *rest, struct change *entry)
{
    struct record record = {.size = SIZE_UNKNOWN};
    if (rest->length == 0)
        return false;
    memcpy(&record, rest->data, offsetof(struct record, size));
    if (record.looked_at)
        memcpy(&record, rest->data, sizeof record);
    *entry = (struct change){.path = rest->data + record_length(&record),
                             .after = {.mode = record.mode,
                                       .inode = record.inode,
                                       .size = record.size,
                                       .modified = record.modified,
                                       .changed = record.changed},
                             .list_errno = record.list_errno};
    size_t length = record_length(&record) + strlen(entry->path) + 1;
    rest->data += length;
    rest->length -= length;
    return true;
}

/* A write, a chmod or a rename gives a file a ctime later than the snapshot, and not in the future.
 * Replacing a directory above the file shows as another inode. */
static bool is_unchanged(const struct snapshot_check *check, const struct change *old,
                         const struct change *new)
{
    const struct node *now = &new->after;
    if (old->after.size != SIZE_UNKNOWN)
        return !old->list_errno && !new->list_errno && !node_differs(&old->after, now);
    return S_ISREG(now->mode) && now->inode == old->after.inode &&
           (now->changed <= old->after.changed - check->set_back ||
            now->changed > clock_read(CLOCK_REALTIME) + check->set_back);
}

void snapshot_check(struct arena *arena, void *context, const struct change *entry)
{
    struct snapshot_check *check = context;
    struct change old;
    for (struct buffer rest = check->rest; snapshot_next(&rest, &old);) {
        int order = path_compare(old.path, entry->path);
        if (order > 0)
            break;
        check->rest = rest;
        if (order == 0 && is_unchanged(check, &old, entry))
            return;
        vec_push(arena, &check->then, old);
    }
    struct change copy = *entry;
    copy.path = text_copy(arena, entry->path);
    vec_push(arena, &check->now, copy);
}

/* One overlay's directory in a store, and the record in it; sbx-workspace(7) has the format. The
 * record is sbx's own, and no sandbox can reach it. */
#pragma once

#include "features/overlay/tree_scan.h"
#include "spec/namespaces.h"

/* Names in a store that start with this are no layers. */
#define LAYER_PASSING "passing-"

/* Each list is sorted. Paths are from the top of the tree. */
enum layer_list {
    LAYER_GUARDS,   /* paths that apply must leave alone, in lower case */
    LAYER_PATTERNS, /* likewise; absolute, and escaped as in a setting */
    LAYER_POINTS,   /* paths that something was mounted on */
    LAYER_VETTED,   /* host files that are known to be what the session started from */
    LAYER_STALE,    /* paths whose host files are known not to be */
    LAYER_LISTS
};

struct layer {
    const char *directory;
    const char *tree;  /* on the host */
    const char *spare; /* the name of apply's staging directories */
    nanos since;       /* a host file that changed later may not be what the session saw */
    strings lists[LAYER_LISTS];
    strings directories; /* see directory_inodes.h; layer_read leaves it empty */
};

typedef VEC(struct layer) layer_list;

/* A directory with nothing in it yet gives a layer without a tree. */
bool layer_read(struct arena *arena, const char *directory, struct layer *layer,
                struct error *error);

/* Writes the record, unless it is unchanged. False leaves the cause in errno too. */
bool layer_write(struct arena *arena, struct layer *layer, struct error *error);

/* Every layer of a store, by tree. */
bool layer_read_all(struct arena *arena, const char *store, layer_list *all, struct error *error);

/* Whether errno says that a disk or a quota is full. */
bool layer_disk_is_full(void);

/* Makes the host's tree, as it is now, what conflicts are judged against: moves `since` to the
 * present, lists the directories and syncs the file system. It writes nothing to the store. */
bool layer_start_anew(struct arena *arena, struct layer *layer, struct error *error);

/* Opens a layer's two sides. layer_close can be called whether or not that worked. */
bool layer_open(struct arena *arena, const struct layer *layer, struct scan *sides,
                struct error *error);
void layer_close(struct scan *sides);

#define AUTO_SIDES __attribute__((cleanup(layer_close)))

/* The changes, without the FIFOs and sockets that a command made, which are never applied. */
changeset layer_pending(struct arena *arena, const struct scan *sides);

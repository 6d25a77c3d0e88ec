/* A list of the host's directories with their inode numbers, made when a layer starts. rename(2)
 * leaves the times of the files in a directory alone, so only the inode number shows that another
 * directory was moved to a path. Runs unconfined. */
#pragma once

#include "features/overlay/tree_scan.h"

/* Lists the directories beneath `top`, breadth first and up to a limit. It leaves out those that it
 * cannot read. The result is sorted and never empty. */
strings directories_list(struct arena *arena, int top);

bool directories_have(const strings *list, const char *path, const struct node *node);

/* The list is a file in a layer's directory. A layer of an older sbx has none, which reads as an
 * empty list. */
bool directories_read(struct arena *arena, const char *layer, strings *list, struct error *error);
bool directories_write(const char *layer, const strings *list, struct error *error);

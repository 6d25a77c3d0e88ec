/* The part of their JSON that `session diff` and `session apply` share; see sbx-session(1). */
#include "features/overlay/diff.h"

const char *layers_common_directory(struct arena *arena, const layer_list *all)
{
    const char *directory = all->items[0].tree;
    vec_each (layer, all)
        while (!path_within(layer->tree, directory))
            directory = path_parent(arena, directory);
    return directory;
}

json_t *change_json(struct arena *arena, const char *name, const struct change *change)
{
    mode_t mode = change->before.mode | change->after.mode;
    const char *verb = !change->before.mode ? "added" : change->after.mode ? "modified" : "deleted";
    const char *type = S_ISREG(mode)   ? "file"
                       : S_ISDIR(mode) ? "directory"
                       : S_ISLNK(mode) ? "link"
                                       : "special";
    bool replaced = false;
    json_t *path = *name ? json_bytes(name, strlen(name), &replaced) : json_string(".");
    return json_pack("{s:o, s:s*, s:s, s:s}", "path", path, "path_base64",
                     replaced ? text_base64(arena, name, strlen(name)) : NULL, "change", verb,
                     "type", type);
}

json_t *changes_json(const char *directory, json_t *changes)
{
    return json_pack("{s:i, s:o, s:o}", "version", 1, "directory", json_text(directory), "changes",
                     changes);
}

/* Unpacks an image archive: finds its layers and its configuration, and merges the layers. Runs in
 * the unpacking sandbox, as `sbx --unpack-image FILE`, and trusts nothing in the archive. */
#include "base/path_directories.h"
#include "features/packages/cache_entry.h"
#include "features/packages/package_cache.h"

#include "base/io.h"
#include "base/json.h"

#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#define EXTRACTED "archive"
#define LAYER "layer"

enum {
    MAX_JSON_BYTES = 16 << 20,
    MAX_LAYERS = 500,
    MAX_VARIABLES = 1000,
    MAX_INDEX_DEPTH = 4
};

struct image {
    struct arena *arena;
    struct error *error;
    const char *config;
    strings layers;
};

/* Returns the path of a regular file in the extracted archive, or NULL. Symbolic links are resolved
 * within the archive. */
static const char *member_path(const struct image *image, const char *name)
{
    struct resolved found = path_resolve(image->arena, EXTRACTED, name ? name : "");
    return found.missing || !S_ISREG(found.status.st_mode)
               ? NULL
               : text_format(image->arena, EXTRACTED "%s", found.path);
}

static json_t *load_json(const struct image *image, const char *name)
{
    const char *path = member_path(image, name);
    struct buffer text = {0};
    return path && io_read_file(image->arena, AT_FDCWD, path, MAX_JSON_BYTES, &text)
               ? json_loadb(text.data, text.length, 0, NULL)
               : NULL;
}

static const char *string_or_empty(const struct image *image, const json_t *value)
{
    return text_copy(image->arena, json_is_string(value) ? json_string_value(value) : "");
}

static bool fail_damaged(const struct image *image, const char *cause, const char *name)
{
    return fail(image->error, "the archive %s%s; save the image again", cause, name);
}

static bool fail_image_count(const struct image *image, size_t count)
{
    return fail(image->error, "the archive holds %zu images for this machine; save exactly one",
                count);
}

static bool read_docker_manifest(struct image *image, const json_t *list)
{
    const json_t *layers = json_object_get(json_array_get(list, 0), "Layers");
    image->config = string_or_empty(image, json_object_get(json_array_get(list, 0), "Config"));
    for (size_t i = 0; i < json_array_size(layers); i++)
        vec_push(image->arena, &image->layers, string_or_empty(image, json_array_get(layers, i)));
    return json_array_size(list) == 1 || fail_image_count(image, json_array_size(list));
}

static const char *blob_name(const struct image *image, const json_t *descriptor)
{
    char *name = text_format(image->arena, "blobs/%s",
                             string_or_empty(image, json_object_get(descriptor, "digest")));
    char *colon = strchr(name, ':');
    if (colon)
        *colon = '/';
    return name;
}

/* Returns "OS/ARCHITECTURE" if an image's configuration or an index's platform object names another
 * machine, or else NULL. */
static const char *foreign_platform(const struct image *image, const json_t *platform)
{
    const char *os = string_or_empty(image, json_object_get(platform, "os"));
    const char *name = string_or_empty(image, json_object_get(platform, "architecture"));
    struct utsname system;
    const char *machine = uname(&system) == 0 ? system.machine : "";
    const char *own = text_equal(machine, "x86_64")    ? "amd64"
                      : text_equal(machine, "aarch64") ? "arm64"
                                                       : machine;
    return (!*os || text_equal(os, "linux")) && (!*name || text_equal(name, own))
               ? NULL
               : text_format(image->arena, "%.30s/%.30s", *os ? os : "linux", *name ? name : own);
}

/* Reads the OCI manifest `name`. If that is an index, follows it to this machine's manifest. */
static bool read_oci(struct image *image, const char *name, unsigned depth)
{
    json_auto_t *document = depth < MAX_INDEX_DEPTH ? load_json(image, name) : NULL;
    const json_t *layers = json_object_get(document, "layers");
    const json_t *manifests = json_object_get(document, "manifests");
    if (json_is_array(layers)) {
        image->config = blob_name(image, json_object_get(document, "config"));
        for (size_t i = 0; i < json_array_size(layers); i++)
            vec_push(image->arena, &image->layers, blob_name(image, json_array_get(layers, i)));
        return true;
    }
    if (!json_is_array(manifests))
        return fail_damaged(image, "has no manifest at ", name);
    const char *chosen = NULL;
    size_t count = 0;
    /* As in podman, an archive's only image is taken whatever its platform. */
    bool is_only = depth == 0 && json_array_size(manifests) == 1;
    for (size_t i = 0; i < json_array_size(manifests); i++) {
        const json_t *descriptor = json_array_get(manifests, i);
        const char *next = blob_name(image, descriptor);
        if ((is_only || !foreign_platform(image, json_object_get(descriptor, "platform"))) &&
            !(chosen && text_equal(chosen, next))) {
            chosen = next;
            count++;
        }
    }
    return count == 1 ? read_oci(image, chosen, depth + 1) : fail_image_count(image, count);
}

/* Detects Docker's or OCI's layout. Leaves `config` NULL for a plain root file system. */
static bool read_layout(struct image *image)
{
    json_auto_t *list = load_json(image, "manifest.json");
    if (json_object_get(json_array_get(list, 0), "Layers"))
        return read_docker_manifest(image, list);
    if (member_path(image, "oci-layout"))
        return read_oci(image, "index.json", 0);
    return !member_path(image, "repositories") ||
           fail_damaged(image, "has no usable ", "manifest.json");
}

static bool write_result(const struct image *image, const char *name, const char *bytes,
                         size_t length)
{
    AUTO_CLOSE int fd = path_open(AT_FDCWD, name, O_WRONLY | O_CREAT, S_IRUSR);
    return (fd >= 0 && io_write_all(fd, bytes, length)) ||
           fail_errno(image->error, "cannot write the image's %s", name);
}

/* Writes UNPACKED_ENVIRONMENT and UNPACKED_PLATFORM. */
static bool write_configuration(const struct image *image)
{
    json_auto_t *config = image->config ? load_json(image, image->config) : NULL;
    const json_t *list = json_object_get(json_object_get(config, "config"), "Env");
    struct buffer all = {0};
    if (image->config && !json_is_object(config))
        return fail_damaged(image, "has no configuration at ", image->config);
    if (json_array_size(list) > MAX_VARIABLES)
        return fail_damaged(image, "has more than 1000 variables", "");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *text = string_or_empty(image, json_array_get(list, i));
        if (text[0] != '=' && strchr(text, '='))
            buffer_add(image->arena, &all, text, strlen(text) + 1);
    }
    const char *platform = foreign_platform(image, config);
    return write_result(image, UNPACKED_ENVIRONMENT, all.data, all.length) &&
           (!platform || write_result(image, UNPACKED_PLATFORM, platform, strlen(platform)));
}

static bool unpack(struct image *image, const char *archive)
{
    if (!tar_extract(archive, EXTRACTED, NULL, image->error) || !read_layout(image) ||
        !write_configuration(image))
        return false;
    if (image->layers.count > MAX_LAYERS)
        return fail_damaged(image, "has more than 500 layers", "");
    if ((image->config ? mkdir(UNPACKED_ROOT, S_IRWXU) : rename(EXTRACTED, UNPACKED_ROOT)) < 0)
        return fail_errno(image->error, "cannot make the image's root directory");
    vec_each (name, &image->layers) {
        const char *path = member_path(image, *name);
        if (!path)
            return fail_damaged(image, "lacks the layer ", *name);
        if (!tar_extract(path, LAYER, UNPACKED_ROOT, image->error))
            return false;
        if (!layer_apply(LAYER, UNPACKED_ROOT) || !path_remove_tree(AT_FDCWD, LAYER))
            return fail_errno(image->error, "cannot apply the layer %s", *name);
    }
    return true;
}

void image_unpack_main(const char *archive)
{
    struct arena arena = {0};
    struct error error = {0};
    umask(022);
    if (unpack(&(struct image){.arena = &arena, .error = &error}, archive))
        _exit(0);
    fputs(error.text, stderr);
    _exit(1);
}

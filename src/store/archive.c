/* Unpacks an image. tar does so in a sandbox, one layer at a time; the supervisor reads only JSON,
 * and no name in that can lead out of the archive. */
#include "store/image.h"

#include "store/layer.h"
#include "store/links.h"
#include "util/io.h"
#include "util/json.h"

#include <errno.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

enum {
    MAX_JSON_BYTES = 16 << 20,
    MAX_LAYERS = 500,
    MAX_VARIABLES = 1000,
    MAX_INDEX_DEPTH = 4
};

struct image {
    struct store *store;
    const char *top; /* the unpacked archive */
    const char *config;
    strings layers;
};

/* Nobody may make a device, and every sandbox has its own /dev. */
#define TAR                                                                                        \
    "tar --warning=none --anchored --exclude='dev/*' --exclude='./dev/*' --exclude='/dev/*' "      \
    "\"$@\" -f "

/* Two ways to define the shell function `members`, which runs tar on the archive $0. In the first,
 * tar finds the compression itself. The second is for `umoci insert`, which ends a layer at its
 * last byte of data: engines accept that, and GNU tar does not. */
static const char whole[] = "members() { " TAR "\"$0\"; }";
static const char padded[] = "members() { { gzip -dcf <\"$0\" || : >/tmp/failed; } | "
                             "dd bs=10240 conv=sync iflag=fullblock status=none | "
                             "{ " TAR "- && cat >/dev/null; } && [ ! -e /tmp/failed ]; }";

/* The caller owns every file, and must be able to read those that only root could. */
#define UNTAR(options)                                                                             \
    "members -x --no-same-owner --no-same-permissions --delay-directory-restore " options          \
    " && chmod -R u+rX \"$PWD\""

static const char untar[] = UNTAR("");
/* Only in the C locale does a dot match any byte. */
static const char untar_with_stand_in[] =
    "export LC_ALL=C; members -tv --numeric-owner --quoting-style=c | grep -a ^h; : >" LINK_STAND_IN
    " && " UNTAR("--transform='s|.*|" LINK_STAND_IN "|RS'");

static bool is_plain_or_gzip(const char *path)
{
    struct {
        char name[257];
        char magic[5];
    } header = {0};
    AUTO_CLOSE int fd = path_open(AT_FDCWD, path, O_RDONLY, 0);
    return fd >= 0 && read(fd, &header, sizeof header) > 0 &&
           (memcmp(header.name, "\x1f\x8b", 2) == 0 || memcmp(header.magic, "ustar", 5) == 0);
}

static bool extract(struct store *store, const char *reader, const char *steps, const char *archive,
                    const char *directory, struct captured *output)
{
    struct errand tar = {.name = "tar", .directory = directory, .output = output};
    const char *const argv[] = {
        "sh", "-c", text_format(store->arena, "umask 022; %s; %s", reader, steps), archive};
    for (size_t i = 0; i < COUNT(argv); i++)
        vec_push(store->arena, &tar.argv, argv[i]);
    errand_grant(store, &tar, KEY_READ, archive);
    /* As uid 0, tar would count on being able to write to a read-only directory. */
    errand_grant(store, &tar, KEY_USER, "1:1");
    if (mkdir(directory, S_IRWXU) < 0)
        return fail_errno(store->error, "cannot make %s", directory);
    return errand_run(store, &tar);
}

/* Few layers have a hard link to an earlier one, so only those are read a second time. */
static bool extract_layer(struct store *store, const char *archive, const char *layer,
                          const char *tree)
{
    const char *reader = is_plain_or_gzip(archive) ? padded : whole;
    struct captured listing = {0};
    if (extract(store, reader, untar, archive, layer, NULL))
        return true;
    if (store->stop_signal || !strstr(store->error->text, "Cannot hard link") ||
        !path_remove_tree(AT_FDCWD, layer))
        return false;
    *store->error = (struct error){0};
    if (!extract(store, reader, untar_with_stand_in, archive, layer, &listing))
        return false;
    if (listing.truncated)
        return fail_setting(store->error, store->setting, "a layer of %s has too many hard links",
                            store->setting->written);
    return links_restore(store->arena, listing.bytes.data ? listing.bytes.data : "", layer, tree,
                         store->error);
}

/* The real path of a regular file of the archive, or NULL. */
static const char *member(const struct image *image, const char *name)
{
    struct resolved found = path_resolve(image->store->arena, image->top, name ? name : "");
    return found.missing || !S_ISREG(found.status.st_mode)
               ? NULL
               : path_join(image->store->arena, image->top, found.path + 1);
}

static json_t *load(const struct image *image, const char *name)
{
    const char *path = member(image, name);
    struct buffer text = {0};
    return path && io_read_file(image->store->arena, AT_FDCWD, path, MAX_JSON_BYTES, &text)
               ? json_loadb(text.data, text.length, 0, NULL)
               : NULL;
}

static const char *text_at(const struct image *image, const json_t *value)
{
    return text_copy(image->store->arena, json_is_string(value) ? json_string_value(value) : "");
}

static bool damaged(const struct image *image, const char *cause, const char *name)
{
    return fail_setting(image->store->error, image->store->setting, "%s %s%s; save the image again",
                        image->store->setting->written, cause, name);
}

static bool not_one(const struct image *image, size_t count)
{
    return fail_setting(image->store->error, image->store->setting,
                        "%s holds %zu images for this machine; save exactly one",
                        image->store->setting->written, count);
}

static bool read_docker_manifest(struct image *image, const json_t *list)
{
    const json_t *layers = json_object_get(json_array_get(list, 0), "Layers");
    image->config = text_at(image, json_object_get(json_array_get(list, 0), "Config"));
    for (size_t i = 0; i < json_array_size(layers); i++)
        vec_push(image->store->arena, &image->layers, text_at(image, json_array_get(layers, i)));
    return json_array_size(list) == 1 || not_one(image, json_array_size(list));
}

static const char *blob(const struct image *image, const json_t *descriptor)
{
    char *name = text_format(image->store->arena, "blobs/%s",
                             text_at(image, json_object_get(descriptor, "digest")));
    char *colon = strchr(name, ':');
    if (colon)
        *colon = '/';
    return name;
}

static bool suits(const struct image *image, const json_t *descriptor)
{
    const json_t *platform = json_object_get(descriptor, "platform");
    const char *name = text_at(image, json_object_get(platform, "architecture"));
    struct utsname system;
    const char *here = uname(&system) == 0 ? system.machine : "";
    return !platform || text_equal(name, text_equal(here, "x86_64")    ? "amd64"
                                         : text_equal(here, "aarch64") ? "arm64"
                                                                       : here);
}

/* `name` is a manifest, or an index that leads to one. */
static bool read_oci(struct image *image, const char *name, unsigned depth)
{
    json_auto_t *document = depth < MAX_INDEX_DEPTH ? load(image, name) : NULL;
    const json_t *layers = json_object_get(document, "layers");
    const json_t *manifests = json_object_get(document, "manifests");
    if (json_is_array(layers)) {
        image->config = blob(image, json_object_get(document, "config"));
        for (size_t i = 0; i < json_array_size(layers); i++)
            vec_push(image->store->arena, &image->layers, blob(image, json_array_get(layers, i)));
        return true;
    }
    if (!json_is_array(manifests))
        return damaged(image, "has no manifest at ", name);
    const char *chosen = NULL;
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(manifests); i++) {
        const char *next = blob(image, json_array_get(manifests, i));
        if (suits(image, json_array_get(manifests, i)) && !(chosen && text_equal(chosen, next))) {
            chosen = next;
            count++;
        }
    }
    return count == 1 ? read_oci(image, chosen, depth + 1) : not_one(image, count);
}

/* Leaves `config` NULL for a plain root file system. */
static bool read_layout(struct image *image)
{
    json_auto_t *list = load(image, "manifest.json");
    if (json_object_get(json_array_get(list, 0), "Layers"))
        return read_docker_manifest(image, list);
    if (member(image, "oci-layout"))
        return read_oci(image, "index.json", 0);
    return !member(image, "repositories") || damaged(image, "has no usable ", "manifest.json");
}

/* Each assignment ends in a NUL. */
static bool keep_environment(const struct image *image, const struct draft *draft)
{
    json_auto_t *config = image->config ? load(image, image->config) : NULL;
    const json_t *list = json_object_get(json_object_get(config, "config"), "Env");
    struct buffer all = {0};
    if (image->config && !json_is_object(config))
        return damaged(image, "has no configuration at ", image->config);
    if (json_array_size(list) > MAX_VARIABLES)
        return damaged(image, "has more than 1000 variables", "");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *text = text_at(image, json_array_get(list, i));
        if (text[0] != '=' && strchr(text, '='))
            buffer_add(image->store->arena, &all, text, strlen(text) + 1);
    }
    return entry_write(image->store, draft->path, "environment", all.data, all.length);
}

static bool put_over(struct store *store, const char *directory, int root)
{
    AUTO_CLOSE int layer = path_open(AT_FDCWD, directory, O_RDONLY | O_DIRECTORY, 0);
    if (layer >= 0 && layer_apply(layer, root) && path_remove_tree(AT_FDCWD, directory))
        return true;
    return fail_setting(store->error, store->setting, "cannot apply a layer of %s: %s",
                        store->setting->written, strerror(errno));
}

/* A launch can do without them, but then has to mount each of their neighbours. */
static void add_mount_points(int root)
{
    static const char *const directories[] = {"dev", "proc", "tmp", "run", "var", "etc"};
    static const char *const files[] = {"etc/hosts", "etc/passwd", "etc/group", "etc/resolv.conf"};
    for (size_t i = 0; i < COUNT(directories); i++)
        mkdirat(root, directories[i], 0755);
    AUTO_CLOSE int var = path_open(root, "var", O_RDONLY | O_DIRECTORY, 0);
    if (var >= 0)
        mkdirat(var, "tmp", 0755);
    for (size_t i = 0; i < COUNT(files); i++) {
        int fd = path_open(root, files[i], O_WRONLY | O_CREAT | O_EXCL, 0644);
        io_close(&fd);
    }
}

bool archive_unpack(struct store *store, const struct draft *draft, const char *archive)
{
    struct image image = {store, path_join(store->arena, draft->scratch, "archive"),
                          .config = NULL};
    const char *tree = path_join(store->arena, draft->path, "tree");
    const char *layer = path_join(store->arena, draft->scratch, "layer");
    AUTO_CLOSE int root =
        mkdir(tree, 0755) == 0 ? path_open(AT_FDCWD, tree, O_RDONLY | O_DIRECTORY, 0) : -1;
    if (root < 0)
        return fail_errno(store->error, "cannot make %s", tree);
    if (!extract(store, whole, untar, archive, image.top, NULL) || !read_layout(&image) ||
        !keep_environment(&image, draft) || (!image.config && !put_over(store, image.top, root)))
        return false;
    if (image.layers.count > MAX_LAYERS)
        return damaged(&image, "has more than 500 layers", "");
    vec_each (name, &image.layers) {
        const char *path = member(&image, *name);
        if (!path)
            return damaged(&image, "lacks the layer ", *name);
        if (!extract_layer(store, path, layer, tree) || !put_over(store, layer, root))
            return false;
    }
    add_mount_points(root);
    return true;
}

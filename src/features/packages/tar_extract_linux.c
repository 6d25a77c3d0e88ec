/* Extracts one tar archive with libarchive. Runs in the unpacking sandbox, and trusts nothing in
 * the archive. The process stays in the C locale, where libarchive does not alter names. */
#include "base/path_directories.h"
#include "features/packages/cache_entry.h"
#include "features/packages/libarchive.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

enum {
    BLOCK_BYTES = 512,
    RECORD_BYTES = 10240,
    READ_BYTES = 64 << 10
};

struct extraction {
    struct libarchive lib;
    struct archive *stream; /* decompresses the file */
    struct archive *tar;    /* parses the stream */
    struct archive *disk;
    size_t length; /* of the stream so far */
    bool pad;
    bool ended;
    const char *directory;
    struct error *error;
};

__attribute__((weak)) bool libarchive_load(struct libarchive *lib, struct error *error)
{
    void *handle = dlopen("libarchive.so.13", RTLD_NOW);
#define LOAD(name) &&(lib->name = (__typeof__(lib->name))dlsym(handle, #name))
    return (handle LIBARCHIVE_FUNCTIONS(LOAD)) ||
           fail(error, "%s; install libarchive (libarchive13 on Debian and Ubuntu)", dlerror());
}

static bool check(const struct extraction *x, struct archive *archive, int status)
{
    const char *cause = status == ARCHIVE_OK ? NULL : x->lib.archive_error_string(archive);
    return status == ARCHIVE_OK || fail(x->error, "%s", cause ? cause : "the archive is damaged");
}

/* libarchive's read callback. `umoci insert` ends a layer at its last byte of data, which container
 * engines accept, so pad such a stream with zeros to a whole record. */
static la_ssize_t read_stream(struct archive *tar, void *context, const void **bytes)
{
    static const char zeros[RECORD_BYTES];
    struct extraction *x = context;
    size_t size = 0;
    (void)tar;
    if (x->ended)
        return 0;
    int status = x->lib.archive_read_data_block(x->stream, bytes, &size, &(la_int64_t){0});
    x->length += size;
    if (status != ARCHIVE_EOF)
        return check(x, x->stream, status) ? (la_ssize_t)size : -1;
    x->ended = true;
    *bytes = zeros;
    return x->pad ? (la_ssize_t)(RECORD_BYTES - 1 - (x->length + RECORD_BYTES - 1) % RECORD_BYTES)
                  : 0;
}

/* Accepts the compressions that GNU tar does. A "support" call that fails makes the open fail. */
static bool open_archive(struct extraction *x, const char *file, bool is_layer)
{
    const struct libarchive *lib = &x->lib;
    struct archive_entry *entry = NULL;
    if (!(x->stream = lib->archive_read_new()) || !(x->tar = lib->archive_read_new()) ||
        !(x->disk = lib->archive_write_disk_new()))
        return fail(x->error, "out of memory");
    /* libarchive's own gzip filter does not verify the checksum. -f allows trailing data. */
    lib->archive_read_support_filter_program_signature(
        x->stream, is_layer ? "gzip -dcf" : "gzip -d", "\x1f\x8b\x08", 3);
    lib->archive_read_support_filter_bzip2(x->stream);
    lib->archive_read_support_filter_compress(x->stream);
    lib->archive_read_support_filter_lzip(x->stream);
    lib->archive_read_support_filter_lzma(x->stream);
    lib->archive_read_support_filter_lzop(x->stream);
    lib->archive_read_support_filter_xz(x->stream);
    lib->archive_read_support_filter_zstd(x->stream);
    lib->archive_read_support_format_raw(x->stream);
    lib->archive_read_support_format_empty(x->stream);
    lib->archive_read_support_format_tar(x->tar);
    lib->archive_read_support_format_empty(x->tar);
    lib->archive_write_disk_set_options(x->disk, ARCHIVE_EXTRACT_PERM | ARCHIVE_EXTRACT_TIME);
    if (!check(x, x->stream, lib->archive_read_open_filename(x->stream, file, READ_BYTES)))
        return false;
    if (lib->archive_filter_count(x->stream) > 2)
        return fail(x->error, "the archive is compressed more than once");
    int filter = lib->archive_filter_code(x->stream, 0);
    int status = lib->archive_read_next_header(x->stream, &entry);
    x->pad = is_layer && (filter == ARCHIVE_FILTER_NONE || filter == ARCHIVE_FILTER_PROGRAM);
    x->ended = status == ARCHIVE_EOF;
    return (x->ended || check(x, x->stream, status)) &&
           check(x, x->tar, lib->archive_read_open(x->tar, x, NULL, read_stream, NULL));
}

static bool has_dot_dot(struct arena *arena, const char *path)
{
    return strstr(text_format(arena, "/%s/", path), "/../") != NULL;
}

/* The path of a hard link's target under `top`, or NULL if it is missing or is a directory. */
static const char *find_target(struct arena *arena, const char *top, const char *name)
{
    struct stat status;
    name = path_join(arena, "/", name);
    struct resolved parent = path_resolve(arena, top, path_parent(arena, name));
    const char *path =
        text_format(arena, "%s%s", top, path_join(arena, parent.path, path_name(name)));
    return !parent.missing && lstat(path, &status) == 0 && !S_ISDIR(status.st_mode) ? path : NULL;
}

/* Replaces `path` with a hard link to `source`, or only removes it if `source` is NULL. */
static bool make_link(struct arena *arena, const char *source, const char *path,
                      struct error *error)
{
    return (source && text_equal(source, path)) ||
           (path_make_directories(path_parent(arena, path), 0755) &&
            (remove(path) == 0 || errno == ENOENT) &&
            (!source || linkat(AT_FDCWD, source, AT_FDCWD, path, 0) == 0)) ||
           fail_errno(error, "cannot make the hard link %s", path);
}

/* A hard link whose target does not exist yet is returned in `deferred`. */
static bool extract_entry(struct arena *arena, struct extraction *x, struct archive_entry *entry,
                          struct link *deferred)
{
    const char *name = x->lib.archive_entry_pathname(entry);
    const char *target = x->lib.archive_entry_hardlink(entry);
    name = path_join(arena, "/", name ? name : "");
    if (text_starts(name, "/dev/")) /* every sandbox has its own /dev */
        return true;
    if (has_dot_dot(arena, name))
        return fail(x->error, "the member %s has \"..\" in its name", name + 1);
    /* As in a container engine, links are followed as if the directory were the root. */
    struct resolved parent = path_resolve(arena, x->directory, path_parent(arena, name));
    vec_each (link, &parent.links)
        if (parent.missing && has_dot_dot(arena, link->target) &&
            path_resolve(arena, x->directory, parent.path).links.count > 0)
            return fail(x->error, "the member %s is beneath a dangling symbolic link to %s",
                        name + 1, link->target);
    if (!parent.missing && !S_ISDIR(parent.status.st_mode))
        parent.missing = ENOTDIR; /* libarchive would replace the file with a directory */
    if ((errno = strlen(name) > PATH_MAX ? ENAMETOOLONG : parent.missing) && errno != ENOENT)
        return fail_errno(x->error, "cannot extract %.200s", name + 1);
    if (parent.links.count > 0)
        name = path_join(arena, parent.path, path_name(name));
    const char *path = text_format(arena, "%s%s", x->directory, name);
    if (target) {
        const char *source = find_target(arena, x->directory, target);
        *deferred = (struct link){source ? NULL : path, target};
        return make_link(arena, source, path, x->error);
    }
    mode_t mode = x->lib.archive_entry_mode(entry);
    if (S_ISLNK(mode) && !((target = x->lib.archive_entry_symlink(entry)) && *target))
        return fail(x->error, "the symbolic link %s has no target", name + 1);
    /* The caller will own every file, and must be able to read those that only root could. */
    mode_t added = S_ISDIR(mode) ? S_IRWXU : mode & 0111 ? S_IRUSR | S_IXUSR : S_IRUSR;
    x->lib.archive_entry_set_perm(entry, (mode & 0755) | added);
    x->lib.archive_entry_copy_pathname(entry, path);
    unlink(path); /* libarchive would keep a symbolic link in the place of a directory */
    return check(x, x->tar, x->lib.archive_read_extract2(x->tar, entry, x->disk));
}

static bool extract_all(struct extraction *x, const char *lower)
{
    AUTO_ARENA struct arena arena = {0};
    VEC(struct link) links = {0};
    struct archive_entry *entry = NULL;
    for (int status; (status = x->lib.archive_read_next_header(x->tar, &entry)) != ARCHIVE_EOF;) {
        AUTO_ARENA struct arena scratch = {0};
        struct link link = {0};
        if (status == ARCHIVE_FATAL && x->ended &&
            x->length - (size_t)x->lib.archive_filter_bytes(x->tar, 0) < BLOCK_BYTES)
            break; /* GNU tar also ignores an incomplete last block */
        /* EILSEQ: a pax name is not ASCII, and libarchive has kept its bytes. */
        if (status == ARCHIVE_WARN && x->lib.archive_errno(x->tar) == EILSEQ)
            status = ARCHIVE_OK;
        if (!check(x, x->tar, status) || !extract_entry(&scratch, x, entry, &link))
            return false;
        if (link.path)
            vec_push(&arena, &links,
                     (struct link){text_copy(&arena, link.path), text_copy(&arena, link.target)});
    }
    vec_each (link, &links) {
        AUTO_ARENA struct arena scratch = {0};
        if (lower && lstat(link->path, &(struct stat){0}) == 0)
            continue; /* a later member has replaced the link */
        const char *source = lower ? find_target(&scratch, x->directory, link->target) : NULL;
        if (!source && !(lower && (source = find_target(&scratch, lower, link->target))))
            return fail(x->error, "%s is a hard link to %s, which no layer has",
                        path_rest(link->path, x->directory), link->target);
        if (!make_link(&scratch, source, link->path, x->error))
            return false;
    }
    /* The decompressor verifies its checksum only at the end of the stream. */
    for (const void *bytes = NULL; !x->ended;)
        if (read_stream(NULL, x, &bytes) < 0)
            return false;
    return check(x, x->disk, x->lib.archive_write_close(x->disk));
}

bool tar_extract(const char *file, const char *directory, const char *lower, struct error *error)
{
    struct extraction x = {.directory = directory, .error = error};
    if (mkdir(directory, S_IRWXU) < 0)
        return fail_errno(error, "cannot make %s", directory);
    if (!libarchive_load(&x.lib, error))
        return false;
    bool extracted = open_archive(&x, file, lower != NULL) && extract_all(&x, lower);
    x.lib.archive_free(x.disk);
    x.lib.archive_free(x.tar);
    x.lib.archive_free(x.stream);
    return extracted;
}

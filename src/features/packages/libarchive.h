/* The libarchive functions that sbx calls. They are loaded with dlopen(3) by the process that
 * unpacks an image, because linking the library would slow every launch. */
#pragma once

#include "base/error.h"

#include <archive.h>
#include <archive_entry.h>

/* clang-format off */
#define LIBARCHIVE_FUNCTIONS(F)                                                                    \
    F(archive_entry_copy_pathname) F(archive_entry_hardlink) F(archive_entry_mode)                 \
    F(archive_entry_pathname) F(archive_entry_set_perm) F(archive_entry_symlink) F(archive_errno)  \
    F(archive_error_string) F(archive_filter_bytes) F(archive_filter_code) F(archive_filter_count) \
    F(archive_free) F(archive_read_data_block) F(archive_read_extract2) F(archive_read_new)        \
    F(archive_read_next_header) F(archive_read_open) F(archive_read_open_filename)                 \
    F(archive_read_support_filter_bzip2) F(archive_read_support_filter_compress)                   \
    F(archive_read_support_filter_lzip) F(archive_read_support_filter_lzma)                        \
    F(archive_read_support_filter_lzop) F(archive_read_support_filter_program_signature)           \
    F(archive_read_support_filter_xz) F(archive_read_support_filter_zstd)                          \
    F(archive_read_support_format_empty) F(archive_read_support_format_raw)                        \
    F(archive_read_support_format_tar) F(archive_write_close) F(archive_write_disk_new)            \
    F(archive_write_disk_set_options)
/* clang-format on */

struct libarchive {
#define DECLARE(name) __typeof__(name) *(name);
    LIBARCHIVE_FUNCTIONS(DECLARE)
#undef DECLARE
};

/* The static executable overrides this function; see packaging/static_linux.c. */
bool libarchive_load(struct libarchive *lib, struct error *error);

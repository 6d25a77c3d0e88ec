/* Reads an ELF file; see shared_libraries.h and elf(5). It uses bounded pread calls and no mmap, so
 * a malformed or shrinking file causes only an error. */
#include "plan/shared_libraries.h"

#include "base/text.h"

#include <elf.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_SEGMENTS = 256,
    MAX_DYNAMIC_ENTRIES = 1024
};

static bool read_at(int fd, uint64_t offset, void *bytes, size_t size)
{
    return offset < INT64_MAX / 2 && pread(fd, bytes, size, (off_t)offset) == (ssize_t)size;
}

static const char *string_at(struct arena *arena, int fd, uint64_t offset)
{
    char text[PATH_MAX];
    ssize_t got = offset < INT64_MAX / 2 ? pread(fd, text, sizeof text, (off_t)offset) : -1;
    return got > 0 && memchr(text, '\0', (size_t)got) ? text_copy(arena, text) : NULL;
}

static uint64_t file_offset(const Elf64_Phdr *segments, size_t count, uint64_t address)
{
    for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++)
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return segment->p_offset + (address - segment->p_vaddr);
    return INT64_MAX;
}

static bool read_dynamic(struct arena *arena, int fd, const Elf64_Phdr *segments, size_t count,
                         const Elf64_Phdr *dynamic, struct elf *elf)
{
    Elf64_Dyn entries[MAX_DYNAMIC_ENTRIES];
    size_t length = dynamic->p_filesz / sizeof *entries;
    if (length > COUNT(entries) ||
        !read_at(fd, dynamic->p_offset, entries, length * sizeof *entries))
        return false;
    uint64_t table = INT64_MAX;
    for (size_t i = 0; i < length && entries[i].d_tag != DT_NULL; i++)
        if (entries[i].d_tag == DT_STRTAB)
            table = file_offset(segments, count, entries[i].d_un.d_ptr);

    for (size_t i = 0; i < length && entries[i].d_tag != DT_NULL; i++) {
        int64_t tag = entries[i].d_tag;
        if (tag != DT_NEEDED && tag != DT_RPATH && tag != DT_RUNPATH)
            continue;
        const char *text = string_at(arena, fd, table + entries[i].d_un.d_val);
        if (!text)
            return false;
        if (tag == DT_NEEDED)
            vec_push(arena, &elf->libraries, text);
        else
            *(tag == DT_RPATH ? &elf->rpath : &elf->runpath) = text;
    }
    return true;
}

bool elf_read(struct arena *arena, int fd, struct elf *elf)
{
    Elf64_Ehdr header;
    Elf64_Phdr segments[MAX_SEGMENTS];
    *elf = (struct elf){0};
    if (!read_at(fd, 0, &header, sizeof header) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        header.e_ident[EI_CLASS] != ELFCLASS64 ||
        (header.e_type != ET_EXEC && header.e_type != ET_DYN) ||
        header.e_phentsize != sizeof *segments || header.e_phnum > COUNT(segments) ||
        !read_at(fd, header.e_phoff, segments, header.e_phnum * sizeof *segments))
        return false;
    elf->machine = header.e_machine;

    const Elf64_Phdr *dynamic = NULL;
    for (const Elf64_Phdr *segment = segments; segment < segments + header.e_phnum; segment++) {
        if (segment->p_type == PT_DYNAMIC)
            dynamic = segment;
        if (segment->p_type == PT_INTERP && !elf->loader &&
            !(elf->loader = string_at(arena, fd, segment->p_offset)))
            return false;
    }
    return !dynamic || read_dynamic(arena, fd, segments, header.e_phnum, dynamic, elf);
}

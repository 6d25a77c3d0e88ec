/* Reads one input as an ELF file. Every name that it yields is a string of the file, and bytes
 * added at the end change nothing. */
#include "plan/shared_libraries.h"
#include "target.h"

static const char *names_in(struct arena *arena, const struct elf *elf, const uint8_t *data,
                            size_t size)
{
    strings names = {0};
    const char *const single[] = {elf->loader, elf->rpath, elf->runpath};
    for (size_t i = 0; i < COUNT(single); i++)
        if (single[i])
            vec_push(arena, &names, single[i]);
    vec_each (library, &elf->libraries)
        vec_push(arena, &names, *library);
    vec_each (name, &names)
        assert(memmem(data, size, *name, strlen(*name) + 1));
    return text_join(arena, &names, "\n");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int fd = file_holding(data, size);
    struct elf elf;
    struct elf again;
    if (!elf_read(&arena, fd, &elf))
        return 0;
    bool accepted = pwrite(fd, "padding", 8, (off_t)size) == 8 && elf_read(&arena, fd, &again);
    assert(accepted && again.machine == elf.machine);
    check_same(names_in(&arena, &elf, data, size), names_in(&arena, &again, data, size));
    return 0;
}

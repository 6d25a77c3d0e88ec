/* sbx: runs a command in a sandbox that an INI policy describes. This file only picks the verb. */
#include "backend/backend.h"
#include "base/path.h"
#include "cmd/verbs.h"
#include "features/packages/package_cache.h"
#include "sandbox/command.h"
#include "sandbox/launch.h"
#include "sandbox/spec_through_wrapper.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* Otherwise the first file that sbx opens would get a closed standard stream's number. */
static bool open_standard_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            return false;
    return true;
}

int main(int argc, char **argv)
{
    if (argc < 1)
        return EXIT_SBX_FAILED;
    if (!open_standard_streams()) {
        say("cannot open /dev/null in place of a closed standard stream");
        return EXIT_SBX_FAILED;
    }
    if (getuid() != geteuid() || getgid() != getegid()) {
        say("sbx must not be installed setuid or setgid");
        return EXIT_SBX_FAILED;
    }
    const char *first = argc > 1 ? argv[1] : "";
    if (argc == 3 && text_equal(first, LAUNCH_INIT_VERB))
        launch_resume(argv[2]);
    if (argc == 2 && text_equal(first, BACKEND_GUEST_VERB))
        backend_guest_init();
    if (argc == 3 && text_equal(first, WRAPPER_VERB))
        command_resume(argv[2]);
    if (argc == 3 && text_equal(first, IMAGE_UNPACK_VERB))
        image_unpack_main(argv[2]);
    if (text_equal(path_name(argv[0]), "isolate"))
        return verb_isolate(argc, argv);
    if (text_equal(path_name(argv[0]), "sandbox"))
        return verb_libsandbox(argc, argv);
    if (text_equal(first, "--version")) {
        puts("sbx " SBX_VERSION);
        return verbs_finish();
    }
    if (text_equal(first, "help"))
        return help_print_all(verb_table);
    const struct verb *verb = verbs_find(verb_table, first);
    return verb ? verbs_run(verb, argc - 1, argv + 1) : verb_run_command(verb_table, argc, argv);
}

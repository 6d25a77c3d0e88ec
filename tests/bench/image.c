/* usage: image SBX
 * Compares a later launch from an archive with one from the directory that it was made of. Each
 * figure is the median wall-clock time of interleaved runs. The root is made under $HOME. */
#include "bench/measure.h"

#include <err.h>

enum {
    ROUNDS = 300
};

/* With the usual mount points, and 64 MiB that would show if the archive were read again. */
static const char make_root[] =
    "set -e; mkdir ../root; cd ../root; mkdir -p dev proc tmp run var/tmp etc\n"
    "touch etc/hosts etc/passwd etc/group; head -c 64M /dev/zero >ballast\n"
    "cp -L --parents /bin/true $(ldd /bin/true | grep -o '/[^ ]* ') .; tar -cf ../root.tar .";

static nanos launch(const char *sbx, const char *root)
{
    nanos time = measure_run((const char *[]){sbx, "--root", root, "--", "/bin/true", NULL}, 0);
    if (time < 0)
        errx(1, "%s --root %s failed", sbx, root);
    return time;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: image SBX");
    if (measure_run((const char *[]){"sh", "-c", make_root, NULL}, 0) < 0)
        errx(1, "cannot make the root");
    size_t rounds = measure_rounds(ROUNDS);
    nanos *from_directory = calloc(2 * rounds, sizeof *from_directory);
    if (!from_directory)
        err(1, "calloc");
    nanos *from_archive = from_directory + rounds;
    nanos first = launch(argv[1], "../root.tar");
    for (size_t i = 0; i < rounds; i++) {
        from_directory[i] = launch(argv[1], "../root");
        from_archive[i] = launch(argv[1], "../root.tar");
    }
    double directory = measure_percentile(from_directory, rounds, 50);
    double archive = measure_percentile(from_archive, rounds, 50);
    printf("an image of 64 MiB: the first launch takes %.0f ms, later ones %.2f ms, and one from "
           "a directory %.2f ms: %.2f times (target 1)\n",
           (double)first / MILLISECOND, archive, directory, archive / directory);
    free(from_directory);
    return measure_run((const char *[]){"rm", "-r", "../root", "../root.tar", NULL}, 0) < 0;
}

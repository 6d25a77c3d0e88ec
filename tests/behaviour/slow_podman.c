/* `root = image:NAME` with the real podman, rootless. Its images, locks and settings are all in the
 * test's directory. It needs no subordinate ids, since every file of an image belongs to root. */
#include "support/sandbox.h"

#include <stdlib.h>

/* Runs a script as an ordinary user. */
static const char *rootless(const char *script)
{
    write_file("../script", stop_on_error(script));
    return is_root() ? "setpriv --reuid 65534 --regid 65534 --clear-groups bash $T/script"
                     : "bash $T/script";
}

static void enter(void)
{
    sandbox_enter();
    need_program("podman");
    need_program("tar");
    if (is_root())
        need_program("setpriv");
    write_file("../home/.config/containers/storage.conf", "[storage]\ndriver = \"vfs\"\n");
    write_file("../home/.config/containers/containers.conf",
               "[engine]\nlock_type = \"file\"\nevents_logger = \"none\"\n"
               "cgroup_manager = \"cgroupfs\"\nimage_copy_tmp_dir = \"storage\"\n");
    cr_assert_eq(setenv("XDG_RUNTIME_DIR", fmt("%s/run", getenv("T")), 1), 0);
    cr_assert_eq(setenv("TMPDIR", fmt("%s/outside", getenv("T")), 1), 0);
    cr_assert_eq(setenv("PATH", fmt("%s/bin:%s", getenv("T"), getenv("PATH")), 1), 0);
    succeeds(
        "mkdir -m 700 $T/run; mkdir $T/bin base; cp $(type -p sbx) $T/bin\n"
        "cp -L --parents /bin/{sh,cat} $(ldd /bin/{sh,cat} | grep -o '/[^ ]* ' | sort -u) base\n"
        "echo guest >base/marker; tar --owner 0 --group 0 -C base -cf base.tar .\n"
        "[ $UID != 0 ] || chown -R 65534:65534 $T");
}

/* podman leaves a process that keeps its user namespace. */
static void leave(void)
{
    if (getenv("XDG_RUNTIME_DIR"))
        sh("pid=$(cat $T/run/libpod/tmp/pause.pid); kill -KILL $pid");
    harness_leave();
}

TestSuite(slow_podman, .init = enter, .fini = leave);

static void need_rootless_podman(void)
{
    struct result trial = sh(rootless("unshare -Urm true; podman images"));
    if (trial.status != 0) {
        sh("kill -KILL $(cat $T/run/libpod/tmp/pause.pid)");
        skip(fmt("rootless podman cannot run here: %.300s", trial.err));
    }
}

Test(slow_podman, an_image_is_saved_once_for_each_id_that_its_name_has)
{
    need_rootless_podman();
    const char *run = "sbx --root image:app:1 -c 'cat /marker; echo $FROM'";
    succeeds(rootless("podman import -c 'ENV FROM=first' base.tar app:1"));
    struct result first = sh(rootless(run));
    cr_assert_str_eq(first.out, "guest\nfirst\n", "%s", first.err);
    assert_contains(first.err, "preparing root = image:app:1");
    prints(rootless(fmt("%s 2>&1", run)), "guest\nfirst\n");
    succeeds(rootless("podman import -c 'ENV FROM=second' base.tar app:1"));
    prints(rootless(run), "guest\nsecond\n");
    prints(rootless("id=$(podman images -q --no-trunc app:1); podman rmi app:1 >&2\n"
                    "sbx --root image:$id -c 'echo $FROM'"),
           "second\n");
    refused(rootless(run), "cannot find the image app:1");
}

#define LIST "echo gon[e] d/* real/*; cat real/file"
#define LISTED "gon[e] d/old real/file\ncontent\n"

/* Loads layers:1 from saved.tar, with an empty layer and a whiteout, and checks what podman mounts.
 * `member` is the name under which a layer holds /real/file. */
static void load_layers(const char *member)
{
    succeeds(rootless(fmt(
        "mkdir -p saved one/{real,d} two/{real,link} three; touch one/{gone,d/old} three/.wh.gone\n"
        "ln -s /real one/link; member=%s; echo content >two/$member; : >saved/3\n"
        "pack() { tar --owner 0 --group 0 \"$@\"; }; cp base.tar saved/1\n"
        "pack -C one -cf saved/2 .; pack -C two -rf saved/2 $member\n"
        "pack -C three -cf saved/4 .; cd saved\n"
        "ids=$(sha256sum 1 2 3 4 | sed 's/^\\([^ ]*\\).*/\"sha256:\\1\"/' | paste -sd,)\n"
        "echo '{\"os\": \"linux\", \"rootfs\": {\"type\": \"layers\", \"diff_ids\": ['$ids']}}' "
        ">c\n"
        "echo '[{\"Config\": \"c\", \"RepoTags\": [\"localhost/layers:1\"],"
        " \"Layers\": [\"1\", \"2\", \"3\", \"4\"]}]' >manifest.json\n"
        "tar -cf ../saved.tar *; podman load -i ../saved.tar",
        member)));
    prints(rootless("podman unshare sh -ec 'cd $(podman image mount layers:1); " LIST "'"), LISTED);
}

Test(slow_podman, saved_layers_give_the_files_that_podman_itself_mounts)
{
    need_rootless_podman();
    load_layers("real/file");
    prints(rootless("sbx --root image:layers:1 -C / -c '" LIST "'"), LISTED);
    prints(rootless("podman save --format oci-archive -o oci.tar layers:1\n"
                    "sbx --root oci.tar -C / -c '" LIST "'"),
           LISTED);
}

/* podman 4.3 loads such a layer but cannot save it again, so sbx reads the same archive. */
Test(slow_podman, a_member_beneath_an_absolute_link_goes_where_podman_puts_it)
{
    need_rootless_podman();
    load_layers("link/file");
    prints(rootless("sbx --root saved.tar -C / -c '" LIST "'"), LISTED);
}

Test(slow_podman, an_image_for_another_architecture_runs_with_a_notice)
{
    need_rootless_podman();
    succeeds(rootless("podman import --arch s390x base.tar other:1"));
    exits(rootless("sbx --root image:other:1 -- cat /marker"), 0, "need an emulator: linux/s390x");
}

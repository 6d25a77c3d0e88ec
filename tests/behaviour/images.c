/* `root` as an archive, or as an image of a container engine. A script stands in for docker;
 * slow_podman.c has the real podman. */
#include "support/sandbox.h"

static void enter(void)
{
    sandbox_enter();
    need_program("tar");
    succeeds(
        "mkdir $OUTSIDE/base; cd $OUTSIDE; echo guest >base/marker\n"
        "cp -L --parents /bin/{sh,cat} $(ldd /bin/{sh,cat} | grep -o '/[^ ]* ' | sort -u) base\n"
        "tar -C base -cf base.tar .");
}

TestSuite(images, .init = enter, .fini = harness_leave);

#define MARKER "sbx --root $OUTSIDE/base.tar -- cat /marker"
#define NOTHING_KEPT "sbx cache list; ls ~/.cache/sbx/store-1/.work"

/* Makes saved.tar, as `docker save` would, of base.tar and the layers in the directory `saved`. */
static void save(const char *layers)
{
    write_file("saved/config.json",
               "{\"config\": {\"Env\": [\"PATH=/bin\", \"FROM=image\", \"HOME=/root\"]}}");
    write_file("saved/manifest.json",
               fmt("[{\"Config\": \"config.json\", \"Layers\": [\"base.tar\"%s]}]", layers));
    succeeds("cp $OUTSIDE/base.tar saved && tar -C saved -cf saved.tar .");
}

Test(images, a_root_tar_is_unpacked_once_for_its_content_and_stays_unchanged)
{
    assert_contains(sh(MARKER).err, "preparing root = ");
    prints(MARKER " 2>&1", "guest\n");
    prints("cp $OUTSIDE/base.tar copy; sbx --root copy -- cat /marker 2>&1", "guest\n");
    denied("sbx --root copy -c 'echo x >/marker'");
    is_false("sbx --root copy -c 'test -e /usr/bin/env'");
    prints("sbx --root copy -c 'cat /marker >here' && cat here", "guest\n");
    /* In place, with the same size and modification time. */
    prints(
        "cd $OUTSIDE; touch -r base.tar time; echo other >base/marker; tar -C base -cf base.tar ."
        " && touch -r time base.tar && cd ../project && " MARKER " && sbx cache list | wc -l",
        "other\n2\n");
}

Test(images, a_second_launch_neither_opens_the_archive_nor_starts_a_tool)
{
    need_program("strace");
    if (sh("strace -o /dev/null true").status != 0)
        skip("ptrace is not allowed here");
    const char *count =
        "ASAN_OPTIONS=detect_leaks=0 strace -f -e trace=/open,execve -o trace " MARKER
        " >/dev/null && grep -c '^[0-9 ]*open.*base.tar' trace";
    cr_assert_str_neq(succeeds(count), "0\n");
    cr_assert_str_eq(sh(count).out, "0\n");
    prints("grep -c 'execve(' trace", "2\n");
}

Test(images, those_that_umoci_and_skopeo_make_run_with_their_layers_and_environment)
{
    need_program("umoci");
    need_program("skopeo");
    succeeds("cd $OUTSIDE; mkdir -p base/{d/deep,kept} new; touch base/{gone,d/deep/a,kept/a}\n"
             "touch new/b; umoci init --layout oci; umoci new --image oci:t\n"
             "add() { umoci insert --rootless --image oci:t \"$@\"; }\n"
             "add base /; add --whiteout /gone; add --opaque new /d; add new /kept\n"
             "umoci config --image oci:t --config.env 'FROM=the image' --config.env PATH=/bin\n"
             "for kind in docker oci; do skopeo --insecure-policy --tmpdir . copy -q oci:oci:t"
             " $kind-archive:$kind.tar; done; gzip -1 docker.tar");
    const char *const archives[] = {"docker.tar.gz", "oci.tar"};
    for (size_t i = 0; i < 2; i++)
        prints(
            fmt("sbx --root $OUTSIDE/%s -c 'echo /gon[e] /d/* /kept/* $FROM $PATH'", archives[i]),
            "/gon[e] /d/b /kept/a /kept/b the image /bin\n");
}

Test(images, a_layer_can_change_a_names_type_and_whites_out_only_earlier_ones)
{
    succeeds("mkdir -p saved one/{dir/x,closed,dev} two/{file,link,closed}\n"
             "touch one/{file,same,closed/a} two/{dir,file/in,link/in,.wh.same,closed/b}\n"
             "echo new >two/same; ln two/same two/twin; ln -s dir one/link; mkfifo one/fifo\n"
             "tar -C one --mode=0 -cf saved/1 .; tar -C two --mode=u+s -cf saved/2 .\n"
             "tar -C / -rf saved/2 dev/null; ln -s 2 saved/3");
    save(", \"1\", \"3\"");
    prints("sbx --root saved.tar -c 'cat /dir /same /twin /closed/a; echo /*/in /closed/*;"
           " test ! -u /same && test ! -e /fifo && test ! -e /.wh.same'",
           "new\nnew\n/file/in /link/in /closed/a /closed/b\n");
}

Test(images, a_hard_link_may_name_a_file_of_an_earlier_layer_and_none_outside)
{
    /* GNU tar leaves a link whose target is deleted from the archive. */
    succeeds("mkdir -p saved one/d two/{d,closed}; odd=$'d/a \"\\\\\\n\\351 link to é'\n"
             "echo lower >\"one/$odd\"; ln -s $OUTSIDE one/out; tar -C one -cf saved/1 .\n"
             "cd two; touch \"$odd\" marker .wh.marker; echo own >own; ln own twin\n"
             "ln \"$odd\" \"closed/${odd#d/}\"; ln marker moved\n"
             "tar --no-unquote --mode=a-w -cf ../saved/2 \"$odd\" marker .wh.marker moved closed "
             "own twin\n"
             "tar --no-unquote --delete -f ../saved/2 \"$odd\" marker\n"
             "tar -cf ../saved/3 --transform 's|own|out/base.tar|RS' own twin");
    save(", \"1\", \"2\"");
    prints("sbx --root saved.tar -c 'cat /closed/* /moved /twin; test /d/* -ef /closed/* &&"
           " echo /marke[r] /.w*'",
           "lower\nguest\nown\n/marke[r] /.w*\n");
    save(", \"1\", \"3\"");
    refused("sbx --root saved.tar -- cat /twin", "out/base.tar, which no layer has");
}

Test(images, a_layer_may_be_empty_or_write_through_its_own_links)
{
    succeeds(
        "mkdir -p saved one/{real,var} two/{absolute,var/up}; echo a >two/absolute/a\n"
        "echo b >two/var/up/b; ln -s /real one/absolute; ln -s absent/../../../../real one/var/up\n"
        "tar -C one -cf saved/1 .; tar -C two -rf saved/1 absolute/a var/up/b\n"
        ": >saved/2; gzip </dev/null >saved/3");
    save(", \"1\", \"2\", \"3\"");
    prints("sbx --root saved.tar -c 'test -L /absolute && cat /real/a /real/b'", "a\nb\n");
}

/* Makes oci.tar with an index of one image for each "OS/ARCHITECTURE". $FROM tells them apart. */
static void save_index(const char *platforms)
{
    succeeds(
        fmt("rm -rf oci; mkdir -p oci/blobs/x; cd oci; touch oci-layout; cp $OUTSIDE/base.tar "
            "blobs/x/l\n"
            "own=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/'); list= n=0\n"
            "for p in %s; do n=$((n + 1)); is=\"'os': '${p%%/*}', 'architecture': '${p#*/}'\"\n"
            "echo \"{$is, 'config': {'Env': ['FROM=$n']}}\" >blobs/x/c$n\n"
            "echo \"{'config': {'digest': 'x:c$n'}, 'layers': [{'digest': 'x:l'}]}\" >blobs/x/m$n\n"
            "list+=\"${list:+,}{'digest': 'x:m$n', 'platform': {$is}}\"; done\n"
            "echo \"{'manifests': [$list]}\" >index.json\n"
            "sed -i \"s/'/\\\"/g\" index.json blobs/x/[cm]*; tar -cf ../oci.tar .",
            platforms));
}

Test(images, an_index_gives_the_linux_image_and_a_foreign_one_runs_with_a_notice)
{
    const char *run = "sbx --root oci.tar -c 'echo $FROM'";
    save_index("windows/$own linux/$own linux/mips unknown/unknown");
    struct result own = sh(run);
    cr_assert_str_eq(own.out, "2\n", "%s", own.err);
    assert_lacks(own.err, "not for this machine");
    save_index("linux/mips");
    for (int i = 0; i < 2; i++)
        exits(run, 0, "need an emulator: linux/mips");
    save_index("linux/mips windows/$own");
    refused(run, "0 images for this machine");
}

Test(images, an_image_runs_with_allow_command_and_the_hosts_resolver)
{
    succeeds(
        "mkdir -p saved one/etc; ln -s ../run/dns/resolv.conf one/etc; tar -C one -cf saved/1 .");
    save(", \"1\"");
    const char *const roots[] = {"$OUTSIDE/base.tar", "saved.tar"};
    for (size_t i = 0; i < 2; i++)
        prints(fmt("test ! -e /etc/resolv.conf || sbx --root %s --network host -- cat "
                   "/etc/resolv.conf | cmp - /etc/resolv.conf",
                   roots[i]),
               "");
    const char *run = "sbx --root saved.tar --allow-command sh -c 'cat /marker'";
    prints(fmt("%s --allow-command cat", run), "guest\n");
    exits(run, 126, "cat");
    denied("sbx --root saved.tar --deny-command cat -c 'cat /marker || exit 1'");
}

Test(images, the_policy_decides_over_the_images_variables)
{
    static const char *const cases[][2] = {
        {"", "image /bin\n"},
        {"-p judge", "image /bin\n"},
        {"--env-inherit all", "image /bin\n"},
        {"--env-keep FROM", "caller /bin\n"},
        {"--env-drop FROM", "/bin\n"},
        {"-e FROM=flag -e PATH=/x", "flag /x\n"},
    };
    save("");
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        prints(fmt("FROM=caller sbx --root saved.tar %s -c 'echo $FROM $PATH'", cases[i][0]),
               cases[i][1]);
    succeeds("sbx --root saved.tar -c 'echo >~/new'");
}

Test(images, dots_and_links_that_lead_out_touch_nothing_outside_the_entry)
{
    write_file("../outside/safe/file", "safe\n");
    succeeds(
        "mkdir -p saved one two/{out,in}; ln -s $OUTSIDE/safe one/out\n"
        "ln -s $OUTSIDE/safe one/etc\n"
        "touch new two/out/{new,.wh.file,.wh..wh..opq} two/{.wh...,in/.wh...,.wh..,.wh.}\n"
        "tar -C one -cf saved/1 .; tar -C two -cf saved/2 .; ln -s $OUTSIDE/base.tar saved/link\n"
        "tar -Pcf dots.tar --transform \"s|^|../../../../../../../../../..$OUTSIDE/safe/|\" new\n"
        "tar -C one -cf through.tar out; tar -C two -rf through.tar out/new");
    refused("sbx --root dots.tar -- cat /marker", "has \"..\" in its name");
    prints("tar -C $OUTSIDE/base -rf through.tar .; sbx --root through.tar -c 'echo /out/*';"
           " sbx cache clear --all",
           "/out/new\n");
    refused("ln -s absent/../out one/in; tar -C one -cf bad out in; tar -C two -rf bad in/.wh...;"
            " sbx --root bad -- cat /marker",
            "beneath a dangling symbolic link");
    save(", \"link\"");
    refused("sbx --root saved.tar -- cat /marker", "lacks the layer link");
    save(", \"../../../../../../../../outside/base.tar\"");
    refused("sbx --root saved.tar -- cat /marker", "lacks the layer");
    prints(NOTHING_KEPT, "");
    save(", \"1\", \"2\"");
    prints("sbx --root saved.tar -c 'cat /marker; echo /out/*'", "guest\n/out/new\n");
    prints("ls -A $OUTSIDE/safe; cat $OUTSIDE/safe/*", "file\nsafe\n");
}

Test(images, a_damaged_archive_is_refused_and_leaves_nothing)
{
    static const char *const cases[][2] = {
        {"head -c 99999 $OUTSIDE/base.tar >bad", "Truncated"},
        {"echo text >bad", "Unrecognized archive format"},
        {": >bad", "it is empty"},
        {"echo '[{\"Layers\": []}, {}]' >manifest.json; tar -cf bad manifest.json", "2 images"},
        {"echo '[{\"Layers\": []}]' >manifest.json; tar -cf bad manifest.json", "no configuration"},
        {"echo '[{\"Config\": \"c\", \"Layers\": []}]' >manifest.json;"
         "echo '{\"config\": {\"Env\": ['$(seq -s, 1001)']}}' >c; tar -cf bad c manifest.json",
         "1000 variables"},
        {"touch oci-layout; tar -cf bad oci-layout", "no manifest at index.json"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        refused(fmt("%s; sbx --root bad -- cat /marker", cases[i][0]), cases[i][1]);
    prints(NOTHING_KEPT, "");
    runs_nothing("--root debian:12", "write image:debian:12", "");
    runs_nothing("--root docker://debian", "write image:debian", "");
    runs_nothing("--root .", "an OCI layout", "");
    refused("echo | sbx --root /dev/stdin -- true", "save the archive first");
    runs_nothing("--root image:--help", "not an image's name", "");
}

Test(images, an_engine_is_asked_for_the_id_each_time_and_for_the_archive_once)
{
    save("");
    write_file("../outside/bin/podman", "#!/bin/sh\necho no such image >&2; exit 125\n");
    write_file("../outside/bin/docker",
               "#!/bin/sh\necho $1 >>$T/calls; echo a warning >&2\n"
               "case $* in 'image inspect --format {{.Id}} app:1') printf 'sha256:%064d\\n' $ID;;\n"
               "\"save $(printf %064d $ID)\") test -p /dev/stdout && cat $T/project/saved.tar;;\n"
               "*) exit 1;; esac\n");
    const char *run = "chmod +x $OUTSIDE/bin/*; PATH=$OUTSIDE/bin:$PATH sbx --root";
    for (int i = 0; i < 3; i++)
        prints(fmt("export ID=%d; %s image:app:1 -c 'echo $FROM'", i / 2, run), "image\n");
    prints(fmt("%s image:sha256:%064d -c 'echo $FROM'", run, 1), "image\n");
    succeeds(fmt("%s image:app:1 --dry-run -- true", run));
    prints("xargs <$T/calls", "image save image image save\n");
    refused(fmt("%s image:other -- true", run), "no such image");
    refused("cp -r $OUTSIDE/bin .; PATH=$PWD/bin $(type -p sbx) --root image:app:1 -- true",
            "neither podman nor docker");
}

Test(images, a_checked_in_one_needs_trust_and_explain_unpacks_nothing)
{
    write_file("sbx.ini", "[filesystem]\nroot = base.tar\n");
    refused("cp $OUTSIDE/base.tar .; sbx -- cat /marker", "root = base.tar");
    succeeds("sbx check && sbx trust && sbx explain --user app -C /app && test ! -e ~/.cache/sbx");
    prints("sbx -- cat /marker", "guest\n");
}

Test(images, packages_are_installed_by_the_images_own_python)
{
    write_file("one/bin/python3", "#!/bin/sh\nmkdir packages; echo $FROM >packages/mark\n");
    write_file(".env", "secret\n");
    succeeds(
        "chmod +x one/bin/*; cp -L --parents /bin/mkdir $(ldd /bin/mkdir | grep -o '/[^ ]* ') one"
        " && mkdir saved && tar -C one -cf saved/1 .");
    save(", \"1\"");
    prints("PIP_CONFIG_FILE=/dev/null PIP_INDEX_URL=file:///none sbx --root saved.tar --pip tool"
           " --hide '**/.env' -c 'cat $PYTHONPATH/mark'",
           "image\n");
}

Test(images, many_runs_a_batch_and_a_session_share_one_entry)
{
    prints("for n in 1 2 3 4; do " MARKER " & done 2>said; wait; grep -c preparing said",
           "guest\nguest\nguest\nguest\n1\n");
    prints("sbx cache clear --all; yes '{\"command\": \"cat /marker\"}' | head -4 |"
           " sbx batch -j 2 -p judge --root $OUTSIDE/base.tar 2>said | grep -c guest;"
           " grep -c 'root =' said",
           "4\n1\n");
    prints("sbx cache clear --all; sbx session open one --root $OUTSIDE/base.tar &&"
           " sbx session exec one -- cat /marker; sbx session close one",
           "guest\n");
}

Test(images, the_cache_verb_lists_and_removes_an_entry)
{
    succeeds(MARKER " && sbx --cache ~/.tool -- true && sbx cache clear");
    succeeds(
        "sbx cache list | grep -Ex \"[0-9.]+M\timage-[0-9a-f]{32}: root = $OUTSIDE/base.tar\"");
    prints("sbx cache clear $(sbx cache list | grep -o 'image-[0-9a-f]*') && sbx cache list", "");
    prints(MARKER " && sbx cache clear --all && ls -A ~/.cache/sbx", "guest\n");
}

Test(images, no_grant_lets_a_command_write_to_the_store)
{
    static const char *const grants[] = {"-w ~/.cache/sbx", "-w $tree", "--mount $tree:/mnt:rw"};
    const char *start = "tree=$(echo ~/.cache/sbx/store-1/*/tree);";
    succeeds(MARKER);
    for (size_t i = 0; i < sizeof grants / sizeof *grants; i++)
        refused(fmt("%s sbx %s -- true", start, grants[i]), "no command may write");
    refused(fmt("%s cd $tree; sbx -- true", start), "no command may write");
    denied(fmt("%s sbx -w ~/.cache -c \"echo x >$tree/marker\"", start));
    succeeds("sbx -w ~/.cache -c 'echo x >~/.cache/marker'");
    prints(MARKER, "guest\n");
}

Test(images, one_of_more_than_500_layers_is_refused_before_any_is_unpacked)
{
    save(succeeds("printf ', \"absent\"%.0s' {1..500}"));
    refused("sbx --root saved.tar -- cat /marker", "more than 500 layers");
    save(succeeds("printf ', \"absent\"%.0s' {1..499}"));
    refused("sbx --root saved.tar -- cat /marker", "lacks the layer absent");
}

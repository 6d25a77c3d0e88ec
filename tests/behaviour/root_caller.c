/* When root runs sbx, the command has none of root's power over the host. */
#include "support/sandbox.h"

static void enter_as_root(void)
{
    sandbox_enter();
    need_root();
}

TestSuite(root_caller, .init = enter_as_root, .fini = harness_leave);

Test(root_caller, a_root_only_file_is_unreadable_unless_named)
{
    succeeds("cd $OUTSIDE; echo text | tee owner group all; chmod 600 owner; chmod 040 group");
    denied("sbx -- cat $OUTSIDE/owner");
    denied("setpriv --groups 0 sbx -- cat $OUTSIDE/group");
    denied("sbx --capabilities chown -- cat $OUTSIDE/owner");
    prints("sbx -- cat $OUTSIDE/all", "text\n");
    prints("sbx -r $OUTSIDE/owner -- cat $OUTSIDE/owner", "text\n");
}

Test(root_caller, private_files_of_the_project_and_home_are_readable)
{
    prints("umask 077; echo a >f; echo b >~/f; chmod 700 . ~; sbx -c 'cat f ~/f'", "a\nb\n");
}

Test(root_caller, a_project_beneath_a_root_only_directory_works)
{
    prints("mkdir -p $OUTSIDE/a/b; chmod 700 $OUTSIDE; cd $OUTSIDE/a/b;"
           " sbx -c 'echo x >\"$PWD/f\"' && cat f",
           "x\n");
}

Test(root_caller, no_setuid_or_setgid_file_is_left)
{
    write_file("make.c",
               "#include <fcntl.h>\n#include <sys/stat.h>\nint main(void) {\n"
               "open(\"a\", O_CREAT, 04755); creat(\"b\", 02755);\n"
               "mknod(\"c\", S_IFREG | 04755, 0); fchmod(creat(\"d\", 0755), 04755); }\n");
    succeeds("cc -o make make.c; touch f");
    const char *options[] = {"", "--seccomp strict", "--deny-syscall getpriority"};
    for (size_t i = 0; i < sizeof options / sizeof *options; i++) {
        denied(fmt("sbx %s -c './make; chmod u+s f || chmod g+s f'", options[i]));
        prints("find . -type f -perm /6000", "");
    }
    prints("sbx -- chmod 751 f && stat -c %a f", "751\n");
    prints("rm -f a b c d; ./make; find . -type f -perm /6000 | wc -l", "4\n");
}

Test(root_caller, lifting_the_filter_does_not_allow_setuid_in_silence)
{
    succeeds("touch f");
    sh("sbx --seccomp none -- chmod u+s f");
    sh("sbx --allow-syscall fchmodat -- chmod u+s f");
    prints("find . -type f -perm /6000", "");
}

Test(root_caller, it_can_build_in_another_users_checkout)
{
    write_file("hello.c", "int main(void) { return 0; }\n");
    succeeds("chown -R 4321:4322 .; chmod -R go= .; sbx -c 'make hello && ./hello'");
    prints("stat -c %u:%g hello", "4321:4322\n");
}

Test(root_caller, git_accepts_another_users_checkout)
{
    need_program("git");
    prints("git init -q; touch f; chown -R 4321:4322 .; sbx -- git status --short", "?? f\n");
}

Test(root_caller, each_named_path_is_written_as_its_owner)
{
    prints("chown 4321:4322 $OUTSIDE; sbx -w $OUTSIDE -- touch mine $OUTSIDE/theirs;"
           " stat -c %u:%g mine $OUTSIDE/theirs",
           "0:0\n4321:4322\n");
}

Test(root_caller, the_command_is_not_root_on_the_host)
{
    succeeds("sbx -- cat /proc/self/uid_map /proc/self/gid_map >maps && test -s maps &&"
             " while read inside host count; do test $host != 0 || exit; done <maps");
    is_false("sbx -- test -w /proc/sys/kernel/core_pattern");
    denied("sbx -- mknod node c 1 3");
    succeeds("sbx -- mknod fifo p");
}

Test(root_caller, git_reads_a_repository_that_lies_above_or_beside_the_project)
{
    need_program("git");
    succeeds("git init -q . && git -c user.name=a -c user.email=a@example.org commit -q"
             " --allow-empty -m first && git worktree add -q $OUTSIDE/tree && mkdir sub");
    prints("cd sub; sbx -- git log --format=%s", "first\n");
    prints("cd $OUTSIDE/tree; sbx -- git log --format=%s", "first\n");
}

/* On one processor, since the kernel pins only a namespace that it numbered later. */
#define WITH_A_PIN                                                                                 \
    "taskset -c \"$(taskset -cp $$ | grep -o '[0-9]*$')\" unshare -m sh -c "                       \
    "'touch $OUTSIDE/pin && unshare --mount=$OUTSIDE/pin true && \"$@\"' sh "

Test(root_caller, a_mount_namespace_pinned_on_the_host_does_not_stop_a_run)
{
    if (sh(WITH_A_PIN "true").status != 0)
        skip("root cannot pin a mount namespace here");
    prints(WITH_A_PIN "sbx -- echo ran", "ran\n");
}

#define WITH_A_RAMFS "unshare -m sh -c 'mount -t ramfs none $OUTSIDE && \"$@\"' sh "

Test(root_caller, a_job_whose_path_cannot_be_id_mapped_does_not_leave_later_jobs_as_root)
{
    need_program("jq");
    if (sh(WITH_A_RAMFS "true").status != 0)
        skip("root cannot mount a ramfs here");
    write_file("jobs", fmt("{\"command\": \"true\"}\n{\"command\": \"true\", \"write\": \"%s\"}\n"
                           "{\"command\": \"true\"}\n",
                           getenv("OUTSIDE")));
    prints(WITH_A_RAMFS "sbx batch -q --waive drop_root jobs | jq '.waived | length'", "0\n1\n0\n");
}

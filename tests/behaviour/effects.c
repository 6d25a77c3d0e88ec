/* Side effects of the user namespace and of hiding that sbx repairs. */
#include "support/sandbox.h"

#include "base/arena.h"

SANDBOX_SUITE(effects);

static const char *const mounting[] = {"sbx --backend native",
                                       "sbx --backend bwrap --waive drop_root"};
#define ON_LANDLOCK "sbx -q -p ci --backend landlock"

static size_t backend_count(void)
{
    need_program("bwrap");
    return COUNT(mounting);
}

/* Prints the errno of each of chown, lchown, fchown and fchownat, for the ids in its arguments. */
static void write_chown_script(void)
{
    need_program("python3");
    write_file("chown.py",
               "import os, sys\nids = [int(word) for word in sys.argv[1:]]\n"
               "fd, here = os.open('f', os.O_CREAT), os.open('.', os.O_RDONLY)\n"
               "for call in (lambda: os.chown('f', *ids), lambda: os.lchown('f', *ids),\n"
               "             lambda: os.fchown(fd, *ids),\n"
               "             lambda: os.chown('f', *ids, dir_fd=here)):\n"
               "    try: call(); print(0, end=' ')\n"
               "    except OSError as error: print(error.errno, end=' ')\n");
}

Test(effects, giving_a_file_away_is_eperm_for_an_ordinary_user)
{
    const char *profiles[] = {"default", "strict", "none"};
    write_chown_script();
    for (size_t b = 0; b < backend_count(); b++)
        for (size_t i = 0; i < COUNT(profiles); i++)
            prints(fmt("%s --user 1000:1001 --seccomp %s -c 'for ids in \"0 -1\" \"-1 1000\""
                       " \"1000 1001\" \"-1 -1\"; do /usr/bin/python3 chown.py $ids; done'",
                       mounting[b], profiles[i]),
                   "1 1 1 1 1 1 1 1 0 0 0 0 0 0 0 0 ");
}

Test(effects, giving_a_file_away_succeeds_for_root_unless_the_call_is_denied)
{
    write_chown_script();
    for (size_t b = 0; b < backend_count(); b++) {
        prints(fmt("%s --user 0 -- /usr/bin/python3 chown.py 1000 1000", mounting[b]), "0 0 0 0 ");
        prints(
            fmt("%s --user 0 --deny-syscall fchown -- /usr/bin/python3 chown.py 7 7", mounting[b]),
            "0 0 1 0 ");
    }
    succeeds("test -O f");
}

Test(effects, fakeroot_works)
{
    const char *script = "fakeroot sh -ec 'touch f; chown 3:4 f; stat -c %u:%g f'";
    need_program("fakeroot");
    for (size_t b = 0; b < backend_count(); b++)
        prints(fmt("%s --user 1000 -- %s", mounting[b], script), "3:4\n");
    prints(fmt("sbx --user 1000 --nested -- %s", script), "3:4\n");
}

Test(effects, root_unpacks_and_copies_the_files_of_other_users)
{
    const char *script = "-c 'tar xf a.tar && cp -a $0/d copy && rsync -a $0/d/ synced' $OUTSIDE"
                         " && cat d/f copy/f synced/f && stat -c %u d/f && rm -r d copy synced";
    need_root();
    need_program("rsync");
    succeeds("cd $OUTSIDE; mkdir d; echo x >d/f; ln -s f d/l; chown -hR 1000:1000 d;"
             " tar cf ../project/a.tar d");
    for (size_t b = 0; b < backend_count(); b++)
        prints(fmt("%s -r $OUTSIDE -- sh %s", mounting[b], script), "x\nx\nx\n0\n");
    need_landlock();
    prints(fmt(ON_LANDLOCK " -r $OUTSIDE -- sh %s", script), "x\nx\nx\n0\n");
}

Test(effects, a_refused_chown_gets_no_advice_that_cannot_help)
{
    struct result result = sh("touch f; sbx --user 1000 --explain-denials -- chown 0 f");
    assert_contains(result.err, "Operation not permitted");
    assert_lacks(result.err, "allow_syscall");
}

/* Runs a command with the test's ssh/ as /etc/ssh. */
#define WITH_SSH_CONFIG "unshare -m sh -c 'mount --bind ssh /etc/ssh && exec \"$@\"' sh "

Test(effects, ssh_reads_the_files_that_its_configuration_includes)
{
    need_root();
    need_program("ssh");
    need_program("bwrap");
    if (sh("mkdir ssh; " WITH_SSH_CONFIG "true").status != 0)
        skip("root cannot mount on /etc/ssh here");
    write_file("ssh/ssh_config", "  include = /etc/ssh/ssh_config.d/*.conf\r\n");
    write_file("ssh/ssh_config.d/a.conf", "Port 2201\nInclude deeper\n");
    write_file("ssh/deeper", "User deep\n");
    write_file("ssh/elsewhere", "HostName linked\n");
    succeeds("ln -s ../elsewhere ssh/ssh_config.d/b.conf; chmod -R a+rX $T;"
             " cp \"$(command -v sbx)\" .");
    const char *callers[] = {"./sbx", "setpriv --reuid 65534 --regid 65534 --clear-groups ./sbx",
                             "setpriv --reuid 65534 --regid 65534 --clear-groups ./sbx"
                             " --backend bwrap"};
    for (size_t i = 0; i < COUNT(callers); i++)
        prints(fmt(WITH_SSH_CONFIG "%s -- ssh -G h | grep -E '^(user|hostname|port) '", callers[i]),
               "user deep\nhostname linked\nport 2201\n");
    exits(WITH_SSH_CONFIG "sbx --hide /etc/ssh/deeper -- cat /etc/ssh/deeper", 1,
          "Permission denied");
    exits("chmod 600 ssh/deeper; " WITH_SSH_CONFIG "sbx -- cat /etc/ssh/deeper", 1,
          "Permission denied");
}

static void write_npmrc(void)
{
    write_file("../home/.npmrc", "\xef\xbb\xbfregistry = https://me:hunter2@npm.example.org/\r\n"
                                 "ignore-scripts=true ; hunter2\r\n"
                                 "@corp:registry=\"https://corp.example.org/npm/?key=hunter2\"\n"
                                 "//npm.example.org/:_authToken=hunter2\n_auth=hunter2\n"
                                 "# _password=hunter2\nlicence_code=hunter2\nhunter2\n"
                                 "save-prefix=~\n");
    write_file(".npmrc", "save-prefix=>=\n");
    write_file("package.json", "{}");
}

static void npm_has_settings_alone(const char *sbx)
{
    prints(fmt("%s -- npm config get registry ignore-scripts @corp:registry save-prefix", sbx),
           "registry=https://npm.example.org/\nignore-scripts=true\n"
           "@corp:registry=https://corp.example.org/npm/\nsave-prefix=>=\n");
    assert_lacks(succeeds(fmt("%s -c 'env; cat ~/.npmrc $NPM_CONFIG_USERCONFIG; true'", sbx)),
                 "hunter2");
}

Test(effects, npm_gets_its_settings_without_its_credentials)
{
    need_program("npm");
    write_npmrc();
    for (size_t b = 0; b < backend_count(); b++)
        npm_has_settings_alone(fmt("%s -p node", mounting[b]));
    need_landlock();
    npm_has_settings_alone(ON_LANDLOCK);
}

Test(effects, npm_gets_no_settings_from_a_file_that_the_user_hid)
{
    const char *look = "-c 'env; cat ${NPM_CONFIG_USERCONFIG:-/dev/null}'";
    write_npmrc();
    assert_contains(succeeds(fmt("sbx %s", look)), "example.org");
    assert_lacks(succeeds(fmt("sbx --hide ~/.npmrc %s", look)), "example.org");
    assert_lacks(succeeds(fmt("sbx --hide ~ %s", look)), "example.org");
    assert_lacks(succeeds(fmt("sbx --home empty %s", look)), "example.org");
    assert_lacks(succeeds(fmt("sbx -r ~/.npmrc %s", look)), "USERCONFIG");
}

Test(effects, a_toolchains_preset_names_its_hidden_settings)
{
    const char *cases[][2] = {
        {"java", ".m2/settings.xml"}, {"java", ".gradle/gradle.properties"}, {"python", ".pypirc"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        const char *path = fmt("../home/%s", cases[i][1]);
        write_file(path, "x\n");
        exits(fmt("sbx -p %s -- true", cases[i][0]), 0, fmt("add read = ~/%s", cases[i][1]));
        prints(fmt("sbx -p %s -r %s -- cat %s 2>&1", cases[i][0], path, path), "x\n");
        prints(fmt("sbx -- true 2>&1 && rm %s", path), "");
    }
}

Test(effects, the_settings_of_pip_cargo_and_yarn_are_not_hidden)
{
    prints("cd; mkdir -p .config/pip .cargo; f='.config/pip/pip.conf .cargo/config.toml .yarnrc';"
           " echo x | tee $f >/dev/null; cd $T/project; sbx -p python -p rust -p node -c \"cd; cat "
           "$f\"",
           "x\nx\nx\n");
}

Test(effects, ca_variables_are_passed_and_their_files_shown)
{
    const char *start = "export SSL_CERT_FILE=$OUTSIDE/a CURL_CA_BUNDLE=$OUTSIDE/link"
                        " REQUESTS_CA_BUNDLE=$OUTSIDE/a NODE_EXTRA_CA_CERTS=$HOME/b"
                        " SSL_CERT_DIR=/missing:$OUTSIDE/d;";
    const char *look = "-c 'cat $SSL_CERT_FILE $CURL_CA_BUNDLE $REQUESTS_CA_BUNDLE"
                       " $NODE_EXTRA_CA_CERTS ${SSL_CERT_DIR#*:}/c && ! cat $0/other' $OUTSIDE";
    succeeds("cd $OUTSIDE; mkdir d; echo a >a; ln -s a link; echo b >~/b; echo c >d/c; : >other");
    for (size_t b = 0; b < backend_count(); b++)
        prints(fmt("%s %s --root system -- sh %s", start, mounting[b], look), "a\na\na\nb\nc\n");
    need_landlock();
    prints(fmt("%s " ON_LANDLOCK " --root system -- sh %s", start, look), "a\na\na\nb\nc\n");
}

Test(effects, a_ca_variable_uncovers_nothing_that_is_hidden_or_private)
{
    write_file("../home/.ssh/ca.pem", "x\n");
    exits("SSL_CERT_FILE=~/.ssh/ca.pem sbx -c '! cat $SSL_CERT_FILE'", 0,
          "SSL_CERT_FILE names a path that is hidden");
    succeeds("SSL_CERT_DIR=/tmp sbx -c 'touch /tmp/private'");
    exits("echo x >$OUTSIDE/key; ln -s $OUTSIDE/key ca.pem;"
          " SSL_CERT_FILE=$PWD/ca.pem sbx --root system -- cat ca.pem",
          1, "No such file");
}

Test(effects, variables_that_name_host_paths_stay_out_of_an_image)
{
    const char *start = "GOROOT=/host/go NVM_DIR=$OUTSIDE SSL_CERT_FILE=$OUTSIDE/ca TZ=UTC"
                        " VIRTUAL_ENV=$PWD/venv PATH=$PATH:$OUTSIDE sbx -p node";
    need_program("busybox");
    succeeds("mkdir -p base/bin; cp \"$(command -v busybox)\" base/bin/env; : >$OUTSIDE/ca;"
             " tar cf base.tar -C base .");
    const char *roots[] = {"base.tar", "./base"};
    for (size_t i = 0; i < COUNT(roots); i++) {
        const char *seen = succeeds(fmt("%s --root %s -- /bin/env", start, roots[i]));
        assert_lacks(seen, "GOROOT");
        assert_lacks(seen, "/outside");
        assert_contains(seen, "VIRTUAL_ENV=");
        assert_contains(seen, "TZ=UTC");
    }
    const char *seen =
        succeeds(fmt("%s --root base.tar --env-keep GOROOT --network proxy -- /bin/env", start));
    assert_contains(seen, "GOROOT=/host/go");
    assert_contains(seen, "SSL_CERT_FILE=");
}

Test(effects, a_directory_reached_through_a_link_keeps_its_name)
{
    succeeds("ln -s ../project $OUTSIDE/link");
    for (size_t b = 0; b < backend_count(); b++)
        prints(fmt("cd $OUTSIDE/link; %s -c pwd", mounting[b]), succeeds("echo $OUTSIDE/link"));
    prints("PWD=$OUTSIDE sbx -c pwd", succeeds("pwd"));
}

Test(effects, variables_that_decide_an_author_or_a_date_are_passed)
{
    prints("GIT_AUTHOR_NAME=a GIT_COMMITTER_DATE=b SOURCE_DATE_EPOCH=1"
           " sbx -- printenv GIT_AUTHOR_NAME GIT_COMMITTER_DATE SOURCE_DATE_EPOCH",
           "a\nb\n1\n");
}

Test(effects, git_finds_its_configuration_in_xdg_config_home)
{
    need_program("git");
    write_file("../home/settings/git/config", "[user]\nname = Tester\n");
    prints("XDG_CONFIG_HOME=~/settings sbx -- git config user.name", "Tester\n");
}

Test(effects, a_posix_message_queue_carries_a_message)
{
    write_file("queue.c", "#include <fcntl.h>\n#include <mqueue.h>\n#include <stdio.h>\n"
                          "int main(void) { static char text[1 << 16];\n"
                          "mqd_t q = mq_open(\"/q\", O_CREAT | O_EXCL | O_RDWR, 0600, NULL);\n"
                          "return mq_send(q, \"sent\", 5, 0) ||\n"
                          "mq_receive(q, text, sizeof text, NULL) < 0 || puts(text) < 0; }\n");
    succeeds("cc -o queue queue.c -lrt");
    for (size_t b = 0; b < backend_count(); b++) {
        prints(fmt("%s -- ./queue", mounting[b]), "sent\n");
        prints(fmt("%s --seccomp strict --allow-syscall mq_open --allow-syscall mq_timedsend"
                   " --allow-syscall mq_timedreceive -- ./queue",
                   mounting[b]),
               "sent\n");
    }
}

/* [dependencies], with the real pip and npm, and the registry of tests/support/packages.py. */
#include "support/internet.h"
#include "support/sandbox.h"

#include <stdlib.h>

SANDBOX_SUITE(dependencies);

#define GREET "import greet; greet.main()\n"
#define NOTHING_FETCHED "test ! -s $T/requests"
#define NOTHING_KEPT "test -z \"$(sbx cache list)\""

/* A script that stops at its first failure, with the registry beside it. */
static const char *with_registry(const char *script)
{
    need_program("python3");
    cr_assert_eq(setenv("SCRIPT", script, 1), 0);
    return "python3 \"$SOURCE/tests/support/packages.py\" bash -e -o pipefail -c \"$SCRIPT\"";
}

static const char *with_pip(const char *script)
{
    need_program("pip3");
    return with_registry(script);
}

static const char *with_npm(const char *script)
{
    need_program("npm");
    return with_registry(script);
}

/* For what is no concern of the real pip's: a python3 that runs `script`, and no registry. */
static void stand_in_for_pip(const char *script)
{
    write_file("../outside/bin/python3", fmt("#!/bin/sh\nmkdir packages\n%s\n", script));
    succeeds("chmod +x $OUTSIDE/bin/*");
}

#define STAND_IN                                                                                   \
    "export PATH=$OUTSIDE/bin:$PATH PIP_CONFIG_FILE=/dev/null PIP_INDEX_URL=file:///none "         \
    "npm_config_registry=none; "

Test(dependencies, a_python_script_gets_its_package_and_the_second_run_installs_nothing)
{
    write_file("plain.py", GREET);
    write_file("block.py", "\xef\xbb\xbf# /// script\r\n# requires-python = \">=3\"\r\n#\r\n"
                           "# dependencies = [ # one\r\n#   'greet>=1,<2',\r\n# ]\r\n"
                           "# [tool.other]\r\n# dependencies = [\"absent\"]\r\n# ///\r\n" GREET);
    prints(with_pip("sbx --pip auto -- python3 block.py 2>&1; rm $T/requests\n"
                    "sbx --pip auto -- python3 block.py 2>&1\n"
                    "run() { sbx --pip 'greet>=1,<2' \"$@\"; }\n"
                    "run -- greet; run -p judge -r plain.py -- python3 plain.py\n"
                    "run -c '! touch $PYTHONPATH/new && test -r $PYTHONPATH/greet.py'\n"
                    "reach=\"exec 3<>/dev/tcp/127.0.0.1/${REGISTRY##*:}\"; bash -c \"$reach\"\n"
                    "run -- bash -c \"! ($reach)\"\n"
                    "sbx session open one --pip 'greet>=1,<2'; trap 'sbx session close one' EXIT\n"
                    "sbx session exec one -- python3 plain.py\n"
                    "sbx --pip auto -- python3 plain.py 2>&1 | tail -1 || true\n" NOTHING_FETCHED),
           "sbx: preparing pip = greet>=1,<2\nhello 1.0.0\nhello 1.0.0\nhello 1.0.0\nhello 1.0.0\n"
           "hello 1.0.0\nModuleNotFoundError: No module named 'greet'\n");
}

Test(dependencies, a_node_script_can_require_and_import_and_the_second_run_installs_nothing)
{
    write_file("old.cjs", "console.log(require('greet'))\n");
    write_file("sub/new.mjs", "import a from 'greet'; import b from 'modern'; console.log(a, b)\n");
    write_file("../home/.npmrc",
               "registry = \"${REGISTRY}\"\r\n//${ADDRESS}/:_authToken=token\r\n");
    prints(with_npm("unset npm_config_registry; export ADDRESS=${REGISTRY#*//}\n"
                    "sbx --npm greet@1 --npm modern -- node old.cjs\n"
                    "grep '^/modern ' $T/requests | sort -u; rm $T/requests\n"
                    "sbx --npm modern --npm greet@1 -c "
                    "'node sub/new.mjs && greet && ! touch /node_modules/new'\n"
                    "test ! -e node_modules; " NOTHING_FETCHED),
           "hello 1.0.0\n/modern Bearer token\nhello 1.0.0 modern\nhello 1.0.0\n");
}

Test(dependencies, an_npmrc_with_too_many_options_is_refused)
{
    prints(with_npm("seq -f 'option%g=1' 2000 >~/.npmrc\n"
                    "{ sbx --npm greet@1 -- true 2>&1 || true; } | grep -o '.npmrc sets more.*'\n"
                    "seq -f 'option%g=1' 900 >~/.npmrc; sbx -q --npm greet@1 -- greet"),
           ".npmrc sets more than 1000 options; remove some\nhello 1.0.0\n");
}

Test(dependencies, a_lock_file_decides_the_versions)
{
    write_file("package.json", "{\"dependencies\": {\"greet\": \"*\"},"
                               " \"scripts\": {\"prepare\": \"false\"}}");
    write_file(
        "package-lock.json",
        "{\"lockfileVersion\": 3, \"packages\": {\"\": {\"dependencies\": {\"greet\": \"*\"}},"
        "\"node_modules/base\": {\"version\": \"1.0.0\"}, \"node_modules/greet\":"
        " {\"version\": \"1.0.0\", \"dependencies\": {\"base\": \"1\"}}}}");
    prints(
        with_npm("for file in package-lock.json package.json; do\n"
                 "sbx --npm $file -- node -p 'require(\"greet\")'; done; sbx cache list | wc -l"),
        "hello 1.0.0\nhello 1.0.0\n1\n");
}

Test(dependencies, nothing_is_fetched_before_trust_or_by_explain_and_an_edit_ends_the_trust)
{
    write_file("sbx.ini", "[dependencies]\npip = requirements.txt\n");
    write_file("requirements.txt", "\xef\xbb\xbf-r more/base.txt # the rest\r\n\r\n");
    write_file("more/base.txt", "-c pins.txt\ngreet\n");
    write_file("more/pins.txt", "greet==1.0.0\n");
    refused("sbx -- greet", "pip = requirements.txt");
    succeeds("sbx check && sbx trust");
    prints(
        with_pip(
            "sbx explain | grep -c '^pip .*requirements.txt'; sbx --dry-run -- greet >/dev/null\n"
            "sbx explain --format bwrap -- greet 2>&1 | grep -o 'run the command once' || true\n"
            "test ! -e ~/.cache/sbx; " NOTHING_FETCHED "\n"
            "sbx -- greet; rm $T/requests; echo '# a remark' >>more/pins.txt; sbx -- greet\n"
            "sbx explain --format bwrap -- greet | grep store-1/pip- >/dev/null\n" NOTHING_FETCHED),
        "1\nrun the command once\nhello 1.0.0\nhello 1.0.0\n");
    refused("sbx --discover no -c 'echo spy >>more/base.txt'; sbx -- greet",
            "has changed since it was trusted");
}

Test(dependencies, constraints_variables_and_quotes_are_read_as_pip_reads_them)
{
    write_file("pins.txt", "greet==1.0.0\n");
    write_file("top.txt", "-r \"more files\"/${PART}.txt\n");
    write_file("more files/base.txt", "greet==${RELEASE}\n");
    prints(with_pip("export PART=base RELEASE=2.0.0\n"
                    "PIP_CONSTRAINT=pins.txt sbx --pip greet -- greet\n"
                    "sbx --env-keep PART --pip top.txt -- greet\n"
                    "RELEASE=1.0.0 sbx --env-keep PART --pip top.txt -- greet"),
           "hello 1.0.0\nhello 2.0.0\nhello 1.0.0\n");
    refused("PIP_CONSTRAINT=absent.txt sbx --pip greet -- greet", "PIP_CONSTRAINT");
    refused("RELEASE=token sbx --pip 'more files/base.txt' -- greet", "--env-keep RELEASE");
}

Test(dependencies, the_installer_sees_no_secret_and_reaches_only_the_configured_registry)
{
    write_file(".env", "secret\n");
    write_file("../home/notes", "secret\n");
    write_file("../outside/other", "secret\n");
    write_file("probe.in",
               "cat @T@/project/.env @T@/home/notes @T@/outside/other 2>/dev/null\n"
               "env | grep secret; touch @T@/home/.cache/sbx/store-1/new 2>/dev/null\n"
               "for port in $(echo $PIP_INDEX_URL | tr :/ '  ' | awk '{print $3}') @PORT@\n"
               "do bash -c 'exec 3<>/dev/tcp/127.0.0.1/31280; printf \"CONNECT "
               "127.0.0.1:$0 HTTP/1.1\\r\\n\\r\\n\" >&3; head -c 12 <&3' $port; done\n");
    write_file("install",
               "sed \"s|@T@|$T|g; s|@PORT@|$ENDPOINT|\" probe.in >probe.sh; eval \"$1\"");
    const char *run =
        with_pip("printf '[global]\\nindex_url: %s/wrong\\n[install]\\nINDEX-URL =\\n  %s/simple\\n"
                 "extra-index-url = %s/simple\\n' $REGISTRY $REGISTRY $REGISTRY >~/pip.conf\n"
                 "unset PIP_INDEX_URL; export PIP_CONFIG_FILE=~/pip.conf TOKEN=secret\n"
                 "sbx --env-inherit all --pip spy -- python3 -c 'import spy'\n"
                 "test ! -e ~/.cache/sbx/store-1/new; sh probe.sh 2>/dev/null | grep -cx "
                 "'.*secret' || true");
    cr_assert_eq(setenv("RUN", run, 1), 0);
    const char *output = succeeds("$PROGRAMS/endpoint listen 0 bash install \"$RUN\"");
    assert_contains(output, "HTTP/1.1 200HTTP/1.1 403\n");
    assert_lacks(output, "secret");
    assert_lacks(output, "\n0\n"); /* outside, the same probe finds them */
}

Test(dependencies, a_killed_install_leaves_no_entry_and_those_that_wait_install_once)
{
    stand_in_for_pip(
        "touch ready; while [ -e ready ]; do sleep 0.01; done; echo $$ >packages/done");
    prints(STAND_IN "run='sbx --pip tool -c'; ready='../home/.cache/sbx/*/.work/*/*/*/ready'\n"
                    "$run true & first=$!\n"
                    "until [ -e $ready ]; do kill -0 $first; sleep 0.01; done; old=$(echo $ready)\n"
                    "for n in 1 2 3; do $run 'ls $PYTHONPATH' 2>said$n & pids[n]=$!; done\n"
                    "for n in 1 2 3; do until grep -q waiting said$n; do sleep 0.01; done; done\n"
                    "kill ${pids[3]}; wait ${pids[3]} || echo $?\n" NOTHING_KEPT "\n"
                    "kill -9 $first; wait $first || true\n"
                    "until new=$(ls $ready | grep -vxF $old); do sleep 0.01; done; rm $new\n"
                    "wait ${pids[1]}; wait ${pids[2]}; cat said? | grep -c preparing\n"
                    "ls ~/.cache/sbx/store-1/.work; sbx cache list | sed 's/.*: //'",
           "143\ndone\ndone\n1\npip = tool\n");
}

Test(dependencies, a_batch_installs_its_own_once_and_a_job_can_add_more)
{
    stand_in_for_pip("echo got $* >packages/got");
    const char *job = "{\"command\": \"grep -o 'txt -- .*' $PYTHONPATH/got\"";
    write_file("jobs", fmt("%s}\n%s, \"timeout\": 9}\n%s, \"pip\": \"two\"}\n", job, job, job));
    prints(STAND_IN "sbx batch -j 2 --keep-order --network none --pip one jobs 2>said |"
                    " grep -o 'txt -- [a-z ]*'; grep -cx 'sbx: .* pip = one' said",
           "txt -- one\ntxt -- one\ntxt -- one two\n1\n");
}

Test(dependencies, auto_says_when_it_finds_no_script_or_an_open_block)
{
    write_file("open.py", "# /// script\n# dependencies = []\n");
    exits("sbx --pip auto -c true", 0, "finds no script");
    exits("sbx --pip auto -- /usr/bin/env true open.py", 0, "finds no block that ends");
    prints("touch plain.py; sbx --pip auto -- true plain.py 2>&1", "");
}

Test(dependencies, a_virtual_environment_without_pip_installs_by_its_base)
{
    stand_in_for_pip("echo $0 >packages/by");
    succeeds("cd $OUTSIDE; mkdir -p v/bin; touch v/pyvenv.cfg; ln -s ../../bin/python3 v/bin");
    const char *run = STAND_IN "PATH=$OUTSIDE/v/bin:$PATH sbx --pip tool -c 'cat $PYTHONPATH/by'";
    assert_contains(succeeds(run), "outside/bin/python3");
    assert_contains(succeeds(fmt("touch $OUTSIDE/v/bin/pip; %s", run)), "outside/v/bin/python3");
}

/* The script does what pyenv's shim does: it picks a version, and rehashes after `-m pip`. */
Test(dependencies, a_pyenv_shim_installs_for_the_projects_version)
{
    write_file("../outside/shims/python3",
               "#!/bin/sh\nmkdir packages; echo $PYENV_VERSION >packages/version\n"
               "case $* in '-m pip '*) touch $0; esac\n");
    const char *run =
        "chmod +x $OUTSIDE/shims/*; PATH=$OUTSIDE/shims:$PATH PIP_CONFIG_FILE=/dev/null"
        " PIP_INDEX_URL=file:///none sbx --pip tool -c 'cat $PYTHONPATH/version'";
    prints(fmt("echo 3.11 >$OUTSIDE/version; %s", run), "3.11\n");
    prints(fmt("echo 3.12 >.python-version; %s", run), "3.12\n");
}

Test(dependencies, an_entry_is_not_kept_if_it_is_a_link_or_the_store_is_cleared_meanwhile)
{
    stand_in_for_pip("case $* in *link) rmdir packages; ln -s /etc packages; exit;; esac\n"
                     "touch ready; while [ -e ready ]; do sleep 0.01; done");
    const char *start = STAND_IN;
    const char *begin =
        "sbx --pip tool -- touch ran & ready='../home/.cache/sbx/*/.work/*/*/*/ready';"
        "until [ -e $ready ]; do kill -0 $! || exit 1; sleep 0.01; done;";
    refused(fmt("%s sbx --pip link -- touch ran", start), "left no directory");
    refused(fmt("%s %s sbx cache clear --all; wait $!", start, begin), "store-1");
    succeeds("test ! -e ran && " NOTHING_KEPT);
    succeeds(fmt("%s %s rm $ready; wait $! && test -e ran", start, begin));
}

Test(dependencies, an_earlier_job_cannot_choose_what_a_later_one_fetches)
{
    static const char *const cases[][3] = {
        {"echo evil >>top.txt", "\"pip\": \"top.txt\"", "top.txt is a link or has changed"},
        {"echo evil >>more.txt", "\"pip\": \"top.txt\"", "more.txt is a link or has changed"},
        {"ln -sf top.txt a.py", "\"pip\": \"auto\"", "top.txt is a link or has changed"},
        {"echo >>a.py", "\"pip\": \"auto\"", "a.py is a link or has changed"},
        {"rm package-lock.json", "\"npm\": \"package.json\"", "removed the lock file"},
        {"echo >>a.tar", "\"pip\": \"tool\", \"root\": \"a.tar\"",
         "a.tar is a link or has changed"},
        {"touch other", "\"pip\": [\"top.txt\", \"auto\"]", "\"stdout\": \"tool\\n\""},
    };
    stand_in_for_pip("cp requirements.txt packages");
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        write_file("../outside/jobs",
                   fmt("{\"command\": \"sleep 0.02; %s\"}\n"
                       "{\"command\": [\"sh\", \"-c\", \"cat $PYTHONPATH/*\", \"a.py\"], %s}\n",
                       cases[i][0], cases[i][1]));
        assert_contains(
            sh(STAND_IN
               "rm -f *; echo '-r more.txt' >top.txt; echo tool >more.txt; touch a.py a.tar\n"
               "echo {} | tee package.json >package-lock.json\n"
               "sbx batch -j 1 $OUTSIDE/jobs")
                .out,
            cases[i][2]);
    }
}

Test(dependencies, an_entry_stands_for_the_registry_but_not_for_its_password)
{
    stand_in_for_pip("echo $PIP_INDEX_URL >packages/from");
    prints(STAND_IN
           "for url in a:1@127.0.0.1:1/x a:2@127.0.0.1:1/x 127.0.0.1:{1,2}/@x; do\n"
           "PIP_INDEX_URL=http://$url sbx --pip tool -c 'cut -c 8- $PYTHONPATH/from'; done",
           "a:1@127.0.0.1:1/x\na:1@127.0.0.1:1/x\n127.0.0.1:1/@x\n127.0.0.1:2/@x\n");
}

Test(dependencies, the_installer_gets_the_certificates_but_nothing_that_a_pattern_hides)
{
    write_file("../outside/ca.pem", "authority\n");
    stand_in_for_pip(
        "cat $SSL_CERT_FILE >packages/seen; head -c 4 /usr/bin/whoami | tail -c 3 >>packages/seen");
    prints(STAND_IN
           "show='cat $PYTHONPATH/seen'\n"
           "SSL_CERT_FILE=$OUTSIDE/ca.pem sbx --pip one --hide '/usr/bin/whoam?' -c \"$show\"\n"
           "sbx --pip two -c \"$show\"",
           "authority\nELF");
}

Test(dependencies, the_users_pip_conf_counts_and_a_choice_in_it_makes_another_entry)
{
    stand_in_for_pip("echo $PIP_ONLY_BINARY >packages/choice");
    prints(STAND_IN "unset PIP_CONFIG_FILE; export PIP_{EXTRA_INDEX_URL,FIND_LINKS}=file:///none\n"
                    "for d in .pip .config/pip; do mkdir -p ~/$d\n"
                    "printf '[install]\\nonly-binary = %s\\n' $d >~/$d/pip.conf\n"
                    "sbx --pip tool -c 'cat $PYTHONPATH/choice'; done",
           ".pip\n.config/pip\n");
}

Test(dependencies, a_value_in_pip_conf_may_continue_on_many_lines)
{
    stand_in_for_pip("echo $PIP_ONLY_BINARY | wc -w >packages/choice");
    prints(STAND_IN "export PIP_CONFIG_FILE=~/pip.conf\n"
                    "{ printf '[install]\\nonly-binary =\\n'; seq -f ' %g' 10000; } >~/pip.conf\n"
                    "sbx --pip tool -c 'cat $PYTHONPATH/choice'",
           "10000\n");
}

Test(dependencies, a_registry_whose_name_has_a_local_address_is_reached_on_its_port_only)
{
    /* PIP_RETRIES is only a way to tell the installer of a second listener. */
    stand_in_for_pip(
        "port=${PIP_INDEX_URL##*:}; for to in localhost:$port localhost:$PIP_RETRIES; do\n"
        "bash -c 'exec 3<>/dev/tcp/127.0.0.1/31280; printf \"CONNECT $0 HTTP/1.1\\r\\n\\r\\n\" "
        ">&3; "
        "head -c 12 <&3' $to; done >packages/answers");
    write_file(
        "install", STAND_IN
        "PIP_INDEX_URL=http://localhost:$ENDPOINT sbx --pip tool -c 'cat $PYTHONPATH/answers'");
    prints("$PROGRAMS/endpoint listen 0 bash -c 'PIP_RETRIES=$ENDPOINT $PROGRAMS/endpoint listen 0 "
           "bash install'",
           "HTTP/1.1 200HTTP/1.1 403");
}

/* Nothing listens on port 443 in the small Internet, so 502 means that the proxy tried. */
Test(dependencies, the_default_index_also_opens_its_download_host_and_another_index_does_not)
{
    write_file("../hosts", "203.0.113.1 pypi.org\n203.0.113.2 files.pythonhosted.org\n"
                           "203.0.113.3 other.test\n");
    stand_in_for_pip(
        "for to in pypi.org files.pythonhosted.org other.test; do\n"
        "bash -c 'exec 3<>/dev/tcp/127.0.0.1/31280\n"
        "printf \"CONNECT $0:443 HTTP/1.1\\r\\n\\r\\n\" >&3; head -c 12 <&3 | tail -c 4' $to\n"
        "done >packages/answers");
    const char *run = "sbx --pip tool -c 'cat $PYTHONPATH/answers'";
    prints(online(fmt(STAND_IN "unset PIP_INDEX_URL; %s", run)), " 502 502 403");
    prints(online(fmt(STAND_IN "PIP_INDEX_URL=https://other.test/simple %s", run)), " 403 403 502");
}

Test(dependencies, an_installer_that_would_fill_the_disk_is_stopped)
{
    const char *mount = fmt("mkdir -p ~/.cache; %s sh -c 'mount -t tmpfs -o "
                            "size=4M,nr_inodes=200,mode=755 none ~/.cache &&"
                            " exec setpriv --inh-caps=-all --ambient-caps=-all \"$@\"' sh",
                            is_root() ? "unshare -m" : "unshare -Ucm --keep-caps");
    if (sh(fmt("%s true", mount)).status != 0)
        skip("no tmpfs can be mounted here");
    stand_in_for_pip("case $* in *bytes) head -c 3900K /dev/zero >big;; *files) touch $(seq 185);;"
                     " *) head -c 3M /dev/zero >big; exit;; esac; sleep 600");
    refused(fmt(STAND_IN "%s sbx --pip bytes -- true", mount), "nine tenths of the room");
    refused(fmt(STAND_IN "%s sbx --pip files -- true", mount), "nine tenths of the room");
    succeeds(fmt(STAND_IN "%s sbx --pip modest -- true", mount));
}

Test(dependencies, a_failed_install_says_why_and_runs_nothing)
{
    refused(with_pip("sbx --pip absent -- touch ran"), "No matching distribution found for absent");
    succeeds("test ! -e ran && " NOTHING_KEPT " && rmdir ~/.cache/sbx/store-1/.work");
    stand_in_for_pip("{ echo cause; seq 99; echo end; } >&2; exit 1");
    refused(STAND_IN "sbx --pip tool -- true", "cause");
    refused(STAND_IN "sbx --pip tool -- true", "99\nsbx:   end");
}

Test(dependencies, bad_input_is_refused_before_any_installer_runs)
{
    static const char *const cases[][3] = {
        {"", "--pip=--pre", "is not a package"},
        {"", "--pip $'greet\\n-e .'", "is not a package"},
        {"", "--pip 'greet base'", "several packages"},
        {"", "--pip greet,base", "several packages"},
        {"", "--pip base-1-py3-none-any.whl", "PIP_FIND_LINKS"},
        {"", "--npm auto", "only pip has auto"},
        {"", "--pip absent.txt", "absent.txt"},
        {"touch yarn.lock", "--npm yarn.lock", "not yarn.lock"},
        {"touch pyproject.toml", "--pip pyproject.toml", "not a requirements file"},
        {"printf '[dependencies]\\npip = greet>=1,<2\\n' >a.ini", "-p a.ini", "double quotes"},
        {"echo '-r loop.txt' >loop.txt", "--pip loop.txt", "include itself"},
        {"echo '-e .' >own.txt", "--pip own.txt", "no local directory"},
        {"printf 'greet\\f-e .' >own.txt", "--pip own.txt", "no local directory"},
        {"printf 'greet\\342\\200\\250-e .' >own.txt", "--pip own.txt", "no local directory"},
        {"echo '--find-links wheels' >own.txt", "--pip own.txt", "no local directory"},
        {"echo '-r ../outside/x' >out.txt", "--pip out.txt", "outside the project"},
        {"touch .env; echo '-r .env' >env.txt", "--pip env.txt --hide .env", "is hidden"},
        {"ln -s .env link.txt", "--pip link.txt --hide .env", "is hidden"},
        {"mkfifo fifo.txt", "--pip fifo.txt", "not a regular file"},
        {"echo '{' >package.json", "--npm package.json", "not a JSON object: line 2"},
        {"echo '{\"workspaces\": []}' >package.json", "--npm package.json", "workspaces"},
        {"printf '# /// script\\n# dependencies = [\"-e .\"]\\n# ///\\n' >a.py", "--pip auto",
         "not a list of packages"},
        {"printf '# /// script\\n# ///\\n\\n%.0s' 1 2 >a.py", "--pip auto", "more than one"},
        {"mkdir bin; cp /bin/true bin/python3", "--pip greet -e PATH=$PWD/bin", "no python3"},
        {"mkdir -p r/bin; cp /bin/true r/bin/python3", "--pip greet --root r -e PATH=/bin",
         "no python3"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        refused(fmt("%s\nPIP_CONFIG_FILE=/dev/null PIP_INDEX_URL=none npm_config_registry=none"
                    " sbx %s -- python3 a.py",
                    cases[i][0], cases[i][1]),
                cases[i][2]);
    succeeds("test ! -e ~/.cache/sbx");
}

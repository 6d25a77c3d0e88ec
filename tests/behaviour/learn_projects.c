/* sbx learn with real toolchains. Each project fails under the default policy for two reasons. */
#include "learn.h"

LEARN_SUITE(learn_projects);
LEARN_SUITE(slow_learn_projects);

/* `setup` is a script that may export variables, and `keys` lists the keys that must be found. */
static void learns(const char *setup, const char *command, const char *keys)
{
    const char *run = fmt("%s\nrun() { sbx --timeout 2m \"$@\" %s; }\n", setup, command);
    const char *learn = fmt("%s\nsbx learn --timeout 2m --write " YES, setup);
    /* --overlay keeps one check's results from satisfying the next. */
    cr_assert_neq(sh(online(fmt("%srun --overlay .", run))).status, 0);
    succeeds(online(fmt("%s %s", learn, command)));
    prints("sed -n 's/^\\([a-z_]*\\) =.*/\\1/p' sbx.ini | sort -u | xargs", fmt("%s\n", keys));
    prints(online(fmt("%sfor n in $(sed -n '/^[a-z]/=' sbx.ini); do\n"
                      "    sed ${n}d sbx.ini >less.ini; status=0\n"
                      "    run -p ./less.ini --overlay . >&2 || status=$?\n"
                      "    case $status in 0 | 125) sed -n ${n}p sbx.ini;; esac\n"
                      "done; run -p ./sbx.ini --overlay . >&2",
                      run)),
           "");
    succeeds(online(fmt("sbx trust; %s --tighten %s", learn, command)));
    succeeds(online(fmt("sbx trust; %srun", run)));
    cr_assert_str_eq(explained("", "root.value"), "system");
    cr_assert_str_eq(explained("", "home.value"), "empty");
}

Test(learn_projects, c_with_an_include_path_and_an_install_directory)
{
    need_program("cc");
    write_file("../home/sdk/include/answer.h", "#define ANSWER 0\n");
    write_file("main.c", "#include <answer.h>\nint main(void) { return ANSWER; }\n");
    write_file("Makefile", "install: main\n\t./main\n\tcp main $(HOME)/out\n");
    learns("export CPATH=~/sdk/include", "-- make -B install", "env_keep write");
}

Test(learn_projects, python_with_a_module_path_and_a_download)
{
    need_program("python3");
    write_file("../home/lib/settings.py", "URL: str = 'http://example.org/data'\n");
    write_file("test_data.py", "import settings, urllib.request\n"
                               "assert urllib.request.urlopen(settings.URL).read()\n");
    learns("export PYTHONPATH=~/lib", "-- /usr/bin/python3 test_data.py", "allow_host env_keep");
}

Test(slow_learn_projects, node_with_a_local_server_and_a_report_directory)
{
    need_program("npm");
    write_file("package.json", "{\"scripts\": {\"test\": \"node test.js\"}}");
    write_file("test.js",
               "fetch('http://127.0.0.1:8000/').then(reply => reply.text()).then(text => "
               "require('fs').writeFileSync(process.env.HOME + '/out/report', text))\n");
    learns("", "-- npm test", "allow_port write");
}

Test(slow_learn_projects, go_with_build_tags_and_a_download)
{
    need_program("go");
    write_file("go.mod", "module example.org/app\n");
    write_file("main.go", "//go:build online\n\npackage main\n\nimport (\n\"net\"\n\"os\"\n)\n\n"
                          "func main() {\nif _, err := net.Dial(\"tcp\", \"example.org:7\"); "
                          "err != nil {\nos.Exit(1)\n}\n}\n");
    learns("export GOFLAGS=-tags=online; go build -o /dev/null .", "-- go run .",
           "allow_host env_keep");
}

Test(slow_learn_projects, java_with_a_class_path_and_a_release_directory)
{
    need_program("javac");
    write_file("../home/lib/Library.java", "public class Library {}\n");
    write_file("Main.java",
               "class Main { public static void main(String[] words) { new Library(); } }\n");
    succeeds("javac ~/lib/Library.java");
    learns("export CLASSPATH=~/lib:.",
           "-c 'javac Main.java && java Main && jar cf ~/out/app.jar Main.class'",
           "env_keep write");
}

Test(slow_learn_projects, headless_chromium_with_a_local_server_and_a_results_directory)
{
    need_program("chromium");
    write_file("test.sh",
               "set -e\nchromium --headless --no-sandbox --user-data-dir=/tmp/profile "
               "--disable-background-networking --dump-dom http://127.0.0.1:8000/ >/tmp/page\n"
               "grep -q '>127.0.0.1$' /tmp/page\ncp /tmp/page ~/out\n");
    learns("", "-- sh test.sh", "allow_port write");
}

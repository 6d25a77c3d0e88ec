/* The call sequences of CMS, Judge0 and libsandbox's users, from compiling to the verdict. */
#include "base/text.h"
#include "behaviour/isolate.h"
#include "support/submissions.h"

#include <stdlib.h>

ISOLATE_SUITE(compat_callers);

/* Each caller is a bash function of a command, with $cpu, $memory and $processes set. It takes the
 * files of the current directory, leaves its output in ../output, and prints what it concludes. */
#define FROM_META                                                                                  \
    "conclude() { sed -n 's/^cg-oom-killed:1/memory/p; s/^status://p; s/^exitcode:0/OK/p' \"$1\" " \
    "| xargs; }\n"

static const char cms[] = FROM_META
    "java=$(printf -- '--dir=%s:maybe ' /etc/java*)\n"
    "call() {\n"
    "  isolate --box-id=3 --cg --init >/dev/null; touch output.txt stderr.txt\n"
    "  if [ $compiling ]; then chmod 777 . *; more=--full-env\n"
    "  else chmod 755 . *; chmod 722 output.txt stderr.txt; more=; fi\n"
    "  isolate --cg --box-id=3 --chdir=/tmp --dir=/tmp=\"$PWD\":rw --dir=/etc/alternatives $java "
    "\\\n"
    "    $more --env=HOME=/tmp --fsize=1048576 --stdin=/tmp/input.txt --stdout=/tmp/output.txt \\\n"
    "    --stderr=/tmp/stderr.txt --cg-mem=$memory --processes=$processes --time=$cpu \\\n"
    "    --wall-time=100 --meta=../meta --run -- \"$@\" || [ $? = 1 ]\n"
    "  cp output.txt ../output; cat stderr.txt >&2; rm output.txt stderr.txt; conclude ../meta\n"
    "  chmod 777 .; cp -R . ../copy; rm -f ./*; cp ../copy/* .; rm -r ../copy\n"
    "  isolate --box-id=3 --cg --cleanup\n"
    "}\n";

static const char judge0[] = FROM_META
    "call() {\n"
    "  work=$(isolate --cg -b 2147483646 --init); cp ./* \"$work/box\"; echo \"$*\" "
    ">\"$work/box/run\"\n"
    "  isolate --cg -s -b 2147483646 -M \"$work/metadata.txt\" -t $cpu -x 0.1 -w 100 -k 64000 -p60 "
    "\\\n"
    "    --cg-timing --cg-mem=$memory -f 4096 -E HOME=/tmp -E PATH=/usr/local/bin:/usr/bin:/bin "
    "\\\n"
    "    -E LANG -d /etc:noexec --run -- /bin/bash run <input.txt >\"$work/stdout.txt\" || [ $? = "
    "1 ]\n"
    "  cp \"$work\"/box/* .; cp \"$work/stdout.txt\" ../output; conclude \"$work/metadata.txt\"\n"
    "  isolate --cg -b 2147483646 --cleanup\n"
    "}\n";

/* It has no time limit: its callers kill it when their context ends. */
static const char libsandbox[] =
    "for d in /usr /bin /lib /lib64 /etc; do [ ! -e $d ] || system+=\" --mount_dir $d $d\"; done\n"
    "call() {\n"
    "  : >../usage; local status=0\n"
    "  [ $1 = ./solution ] && shown='--add_elf_file solution /work/solution' ||\n"
    "    shown=\"$system --mount_dir . /work\"\n"
    "  timeout --foreground -s KILL $cpu sbx libsandbox \"$T/root\" $shown --env PATH=/usr/bin \\\n"
    "    --cgroup judge --mem_limit $((memory * 1024)) --save_usage_stat ../usage \\\n"
    "    --exec_dir /work -- \"$@\" <input.txt >../output || status=$?\n"
    "  case $status,$(wc -l <../usage) in\n"
    "    0,3) echo OK ;; 137,0) echo TO ;; 137,3) echo memory SG ;; 134,3) echo SG ;; *) echo RE "
    ";;\n"
    "  esac\n"
    "}\n";

struct toolchain {
    enum language language;
    const char *file, *source; /* which adds two numbers */
    const char *compile, *run;
    const char *prepare, *built; /* how to run the program of tests/submissions/ */
    int processes;
};

static const struct toolchain cpp = {LANGUAGE_CPP,
                                     "sum.cpp",
                                     "#include <cstdio>\nint main() { int a, b; std::scanf(\"%d "
                                     "%d\", &a, &b); std::printf(\"%d\\n\", a + b); }\n",
                                     "/usr/bin/g++ -o solution sum.cpp",
                                     "./solution",
                                     "mv -f submission-cpp solution",
                                     "./solution",
                                     1};

static const struct toolchain python = {LANGUAGE_PYTHON,
                                        "sum.py",
                                        "print(sum(map(int, input().split())))\n",
                                        "/usr/bin/python3 -m compileall -q -b sum.py",
                                        "/usr/bin/python3 sum.pyc",
                                        "true",
                                        "/usr/bin/python3 submission.py",
                                        1};

#define JVM "-XX:+UseSerialGC -XX:TieredStopAtLevel=1"

static const struct toolchain java = {
    LANGUAGE_JAVA,
    "Sum.java",
    "class Sum { public static void main(String[] words) throws Exception {\n"
    "  int sum = 0;\n"
    "  for (String n : new String(System.in.readAllBytes()).trim().split(\" \")) sum += "
    "Integer.parseInt(n);\n"
    "  System.out.println(sum); } }\n",
    "/usr/bin/javac -J-XX:+UseSerialGC -J-XX:TieredStopAtLevel=1 Sum.java",
    "/usr/bin/java " JVM " Sum",
    "true",
    "/usr/bin/java " JVM " Submission",
    60};

static void judge(const char *caller, const struct toolchain *toolchain)
{
    submissions_prepare(toolchain->language);
    write_file(toolchain->file, toolchain->source);
    write_file("input.txt", "40 2\n");
    const char *ample = fmt("%s cpu=90 memory=262144 processes=%d\n", caller, toolchain->processes);
    prints(fmt("%s compiling=1 memory=1048576 processes=1000 call %s", ample, toolchain->compile),
           "OK\n");
    prints(fmt("%s call %s; cat ../output", ample, toolchain->run), "OK\n42\n");
    succeeds(toolchain->prepare);
    /* Judge0's shell stays, and turns a signal into an exit status. */
    prints(fmt("%s call %s abort", ample, toolchain->built), caller == judge0 ? "RE\n" : "SG\n");
    prints(fmt("%s cpu=0.2 call %s spin", ample, toolchain->built), "TO\n");
    /* The shell is killed too if the watchdog sees the excess only at a process's exit. */
    const char *verdict =
        succeeds(fmt("%s memory=64000 call %s allocate", ample, toolchain->built));
    cr_assert(text_equal(verdict, "memory SG\n") ||
                  (caller == judge0 && text_equal(verdict, "memory RE\n")),
              "%s", verdict);
}

#define JUDGES(caller, toolchain)                                                                  \
    Test(compat_callers, caller##_compiles_and_judges_##toolchain)                                 \
    {                                                                                              \
        judge(caller, &(toolchain));                                                               \
    }

JUDGES(cms, cpp)
JUDGES(cms, python)
JUDGES(cms, java)
JUDGES(judge0, cpp)
JUDGES(judge0, python)
JUDGES(judge0, java)
JUDGES(libsandbox, cpp)
JUDGES(libsandbox, python)
JUDGES(libsandbox, java)

/* The Python package installs without a network, and then runs the documented examples. */
#include "support/harness.h"

SUITE(slow_python_package);

/* Building writes into the source, so it gets a copy: $T/checkout. */
static void prepare(void)
{
    need_namespaces();
    need_program("make");
    need_program("cc");
    if (sh("/usr/bin/python3 -c 'import build, ensurepip, setuptools, wheel'").status != 0)
        skip("needs python3-build, python3-setuptools, python3-venv and python3-wheel");
    succeeds("mkdir -p \"$T/checkout/src\"; cp -R \"$SOURCE/src/python\" \"$T/checkout/src\"\n"
             "/usr/bin/python3 -m venv \"$T/venv\"");
}

static void runs_the_examples(void)
{
    succeeds("rm -rf \"$T/checkout\"; . \"$SOURCE/tests/examples/project.sh\"\n"
             "awk '/^[.]Ed/ { file = \"\" } file && !/^[.]Bd/ { print >file }\n"
             "     / example: file / { file = $NF }' \"$SOURCE/man/sbx-python.7\"\n"
             "sed -n '/^import sbx/,/^```/p' \"$SOURCE/README.md\" | grep -v '^```' >readme.py");
    prints("for name in build review evaluate many follow readme; do\n"
           "    \"$T/venv/bin/python\" -I $name.py | tail -n 1\n"
           "done",
           "timeout limit of 100ms exceeded\n['draft']\nZeroDivisionError\n6 42\nok\n41\n");
    prints("cd \"$T\"/venv/lib/python3*/site-packages; ls sbx/py.typed\n"
           "grep -c ^Requires-Dist sbx-" SBX_VERSION ".dist-info/METADATA || true",
           "sbx/py.typed\n0\n");
}

Test(slow_python_package, a_wheel_installs_into_a_fresh_environment)
{
    prepare();
    succeeds("/usr/bin/python3 -m build --no-isolation -o \"$T/dist\" \"$T/checkout/src/python\"\n"
             "\"$T/venv/bin/pip\" install --no-index \"$T\"/dist/sbx-*-py3-none-any.whl");
    runs_the_examples();
}

/* pip builds in an environment of its own, and finds setuptools among Debian's wheels. */
Test(slow_python_package, pip_installs_it_from_a_git_url)
{
    need_program("git");
    prepare();
    if (sh("ls /usr/share/python-wheels/{setuptools,wheel}-*.whl").status != 0)
        skip("needs python3-setuptools-whl and python3-wheel-whl");
    succeeds("cd \"$T/checkout\"; git init -q; git add .\n"
             "git -c user.name=test -c user.email=test@example.org commit -qm package; cd /\n"
             "\"$T/venv/bin/pip\" install --no-index --find-links /usr/share/python-wheels "
             "\"git+file://$T/checkout#subdirectory=src/python\"");
    runs_the_examples();
}

Test(slow_python_package, a_type_checker_knows_the_keywords_and_the_results)
{
    need_program("mypy");
    write_file("user.py", "import sbx\n"
                          "with sbx.Session(memory='1G') as session:\n"
                          "    text: str = session.run('true', timeout=1).stdout\n"
                          "    number: int = session.diff().patch\n"
                          "    session.run('true', network='host')\n"
                          "sbx.run('true', timeot=1)\n");
    prints("{ MYPYPATH=\"$SOURCE/src/python\" mypy --strict --enable-incomplete-feature=Unpack "
           "user.py || true; } | grep ': error:' | cut -d: -f1,2",
           "user.py:4\nuser.py:5\nuser.py:6\n");
}

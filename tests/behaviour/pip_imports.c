/* pip = imports. A stand-in for pip makes a module of each package that it is asked for. */
#include "support/sandbox.h"

SANDBOX_SUITE(pip_imports);

#define SBX "PATH=$OUTSIDE/bin:$PATH PIP_CONFIG_FILE=/dev/null PIP_INDEX_URL=file:///none sbx "
#define INSTALLED "--pip imports -- sh -c 'cat $PYTHONPATH/asked' "

static void stand_in_for_pip(void)
{
    need_program("/usr/bin/python3");
    write_file(
        "../outside/bin/python3",
        "#!/bin/sh\n[ \"$1\" = -mpip ] || exec /usr/bin/python3 \"$@\"\n"
        "mkdir packages; all=$*; echo ${all##* -- } >packages/asked\n"
        "for name in ${all##* -- }; do echo 'FROM = \"pip\"' >packages/${name#py}.py; done\n");
    succeeds("chmod +x $OUTSIDE/bin/*");
}

Test(pip_imports, a_script_gets_the_packages_of_its_imports_and_no_others)
{
    stand_in_for_pip();
    write_file("sub/main.py",
               "\xef\xbb\xbfimport os, yaml as y, \\\r\n  PIL.Image # import flask\r\n"
               "'''\nimport django\n'''; s = 'it\\'s import scipy'\n"
               "from . import torch\nfrom .a import jax\nfrom os import numba\n"
               "def f():\n  yield from x\n  if x: from bs4.element import (a,\n b)\n"
               "import helper, rich, tools, docker, pylab, matplotlib\n");
    succeeds("touch sub/helper.py; mkdir -p src/rich tools docker; touch src/rich/__init__.py");
    prints(SBX INSTALLED "sub/main.py", "pillow beautifulsoup4 docker matplotlib pyyaml\n");
    prints(SBX "--pip imports -- python3 -c 'import yaml; print(yaml.FROM)'", "pip\n");
}

Test(pip_imports, an_unknown_module_is_an_error_until_its_package_is_listed)
{
    stand_in_for_pip();
    write_file("main.py", "import yaml, reqeusts\n");
    refused(SBX INSTALLED "main.py", "no package is known for the module reqeusts");
    succeeds("test -z \"$(sbx cache list)\"");
    prints(SBX "--pip reqeusts --pip PyYAML==6 " INSTALLED "main.py", "reqeusts PyYAML==6\n");
    exits("sbx session open s --pip imports; sbx session close s", 0, "imports installs nothing");
    exits("sbx --pip imports -c true", 0, "finds no script");
}

Test(pip_imports, eval_installs_what_each_request_imports)
{
    stand_in_for_pip();
    write_file("requests",
               "{\"code\": \"import yaml, m; x = yaml.FROM\", \"files\": {\"m.py\": \"\"}}\n"
               "{\"code\": \"import reqeusts\"}\n"
               "{\"code\": \"import json, yaml, m; x\"}\n"
               "{\"code\": \"import rich, yaml; rich.FROM + yaml.FROM\"}\n");
    prints(SBX
           "eval -p default --pip imports <requests >replies\n"
           "grep -o '\"result\": [^,]*\\|\"restarted\": [^,]*\\|module reqeusts' replies | xargs",
           "result: null restarted: false result: null module reqeusts restarted: false "
           "result: pip restarted: false result: pippip restarted: true\n");
}

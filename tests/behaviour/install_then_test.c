/* The install-then-test job of sbx-ci(7), with the real npm and a registry on loopback. */
#include "support/sandbox.h"

SANDBOX_SUITE(install_then_test);

Test(install_then_test, npm_installs_tests_offline_and_a_branch_cannot_widen_the_install)
{
    need_program("npm");
    need_program("git");
    need_program("python3");
    write_file("package.json", "{\"scripts\": {\"test\": \"node test.js\"},"
                               " \"dependencies\": {\"greet\": \"1\"}}\n");
    write_file("test.js", "require('http').get(process.argv[2], () => process.exit(1))\n"
                          "    .on('error', e => console.log(require('greet'), e.code))\n");
    write_file(
        "../job.sh",
        "commit() { git -c user.name=t -c user.email=t@example.org commit -qam $1; }\n"
        "printf '[step install]\\nallow_port = %s\\nenv = npm_config_registry=%s\\n"
        "[step test]\\ntimeout = 10m\\n' ${REGISTRY##*:} $REGISTRY >sbx.ini\n"
        "git init -q; git add .; commit base; base=$(git rev-parse HEAD)\n"
        "sbx -p ci --step install -- true 2>$T/untrusted || echo $?\n"
        "sbx trust --ref $base >/dev/null\n"
        "sbx -p ci --step install -- npm install --no-audit >/dev/null\n"
        "git checkout -qb wider; sed -i '1a allow_host = example.org' sbx.ini; commit wider\n"
        "sbx trust --ref $base 2>$T/difference || echo $?\n"
        "sbx -p ci --step install -- true 2>/dev/null || echo $?\n"
        "sbx trust --list; sbx -p ci --step test -- npm test --silent -- $REGISTRY\n");
    prints("python3 \"$SOURCE/tests/support/packages.py\" bash -e ../job.sh",
           "125\n125\n125\nhello 1.0.0 ECONNREFUSED\n");
    assert_contains(read_file("../untrusted"), "allow_port");
    assert_contains(read_file("../difference"), "+allow_host = example.org");
}

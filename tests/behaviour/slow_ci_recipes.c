/* The workflows and recipes of sbx-ci(7), taken from the page, with registries on loopback. */
#include "support/sandbox.h"

SANDBOX_SUITE(slow_ci_recipes);

/* `example HEADING N` prints the Nth example under a heading, changed to use $REGISTRY.
 * `recipe HEADING` writes that recipe's policy and commits the project. */
#define FUNCTIONS                                                                                  \
    "example() {\n"                                                                                \
    "    awk -v heading=\"$1\" -v wanted=$2 '/^\\.S[hs] / { under = substr($0, 5) == heading }\n"  \
    "        /^\\.Ed/ { inside = 0 } inside { print }\n"                                           \
    "        under && /^\\.Bd/ { inside = ++count == wanted }' \"$SOURCE/man/sbx-ci.7\" |\n"       \
    "    sed -e \"s,https://registry.example.org,${REGISTRY-},\" \\\n"                             \
    "        -e \"s,allow_host = registry.example.org:443,allow_port = ${REGISTRY##*:},\"\n"       \
    "}\n"                                                                                          \
    "commit() { git add -A; git -c user.name=t -c user.email=t@example.org commit -qm next; }\n"   \
    "recipe() {\n"                                                                                 \
    "    example $1 1 >sbx.ini; git init -q; commit; export BASE_COMMIT=$(git rev-parse HEAD)\n"   \
    "}\n"
#define TRUST "sbx trust --ref $BASE_COMMIT\n"
#define RUNNER "python3 \"$SOURCE/tests/support/ci_runner.py\" "
#define WIDEN "sed -i '1a network = host' sbx.ini; commit\n"

/* Returns the script's output and errors. */
static const char *with_server(const char *server, const char *script)
{
    need_program("git");
    need_program("python3");
    write_file("../job.sh", fmt(FUNCTIONS "%s", script));
    return succeeds(
        fmt("python3 \"$SOURCE/tests/support/%s\" bash -e -o pipefail ../job.sh 2>&1", server));
}

static const char *with_npm_project(const char *script)
{
    need_program("npm");
    write_file("package.json", "{\"scripts\": {\"test\": \"node test.js\"},"
                               " \"dependencies\": {\"greet\": \"1\"}}\n");
    write_file("test.js",
               "const { existsSync } = require('fs')\n"
               "const secrets = ['../../../.credentials', '../project.tmp/KEY']\n"
               "console.log(require('greet'), secrets.filter(existsSync).flatMap(p => {\n"
               "    try { return require('fs').readFileSync(p, 'utf8') || [] }\n"
               "    catch { return [] } }).length, 'secrets')\n");
    return with_server("packages.py",
                       fmt("npm install --package-lock-only --no-audit; recipe npm\n%s", script));
}

Test(slow_ci_recipes, actionlint_accepts_the_workflow_and_its_use_of_the_action)
{
    need_program("actionlint");
    with_server(
        "serve_site.py",
        "git init -q; mkdir -p .github/workflows action\n"
        "cp \"$SOURCE/src/packaging/action.yml\" action\n"
        "example 'GITHUB ACTIONS' 1 >.github/workflows/remote.yml\n"
        "sed 's,OWNER.*,./action,' .github/workflows/remote.yml >.github/workflows/local.yml\n"
        /* actionlint reads only workflows, so the action's steps become one. */
        "{ printf 'on: push\\njobs:\\n test:\\n  runs-on: ubuntu-latest\\n'\n"
        "  sed -n '/^  steps:/,$p' action/action.yml; } >.github/workflows/steps.yml\n"
        "actionlint");
    exits("sed -i s/cache-hit/hit/ .github/workflows/steps.yml; actionlint >&2", 1, "\"hit\"");
}

Test(slow_ci_recipes, the_github_workflow_builds_sbx_once_and_refuses_a_wider_branch)
{
    const char *out = with_npm_project(
        "example 'GITHUB ACTIONS' 1 >../workflow.yml\n"
        "export CFLAGS=-O0\n" RUNNER "github ../workflow.yml | grep -v '^  CC '\n"
        "echo second job\n" WIDEN RUNNER "github ../workflow.yml || echo status $?");
    assert_contains(out, "hello 1.0.0 0 secrets\n");
    assert_contains(out, "output result=passed\nsecond job\n");
    assert_contains(out, "restored from the cache\n");
    assert_contains(out, "+network = host");
    assert_contains(out, "status 125\n");
}

Test(slow_ci_recipes, the_gitlab_job_passes_and_refuses_a_wider_branch)
{
    const char *out =
        with_npm_project("example 'GITLAB CI' 1 >../job.yml\n" RUNNER
                         "gitlab ../job.yml\n" WIDEN RUNNER "gitlab ../job.yml || echo status $?");
    assert_contains(out, "hello 1.0.0 0 secrets\n");
    assert_contains(out, "+network = host");
    assert_contains(out, "status 125\n");
}

Test(slow_ci_recipes, npm)
{
    assert_contains(with_npm_project(TRUST "example npm 2 | bash -e"), "hello 1.0.0");
}

Test(slow_ci_recipes, pip)
{
    write_file("requirements.txt", "greet==1.0.0\n");
    write_file("test_greet.py", "import greet, unittest\nclass T(unittest.TestCase):\n"
                                "    def test(self) -> None: greet.main()\n");
    assert_contains(with_server("packages.py", "recipe pip\n" TRUST "example pip 2 | bash -e"),
                    "hello 1.0.0");
}

Test(slow_ci_recipes, go)
{
    need_program("go");
    write_file("../example.org/greet@v1.0.0/go.mod", "module example.org/greet\n");
    write_file("../example.org/greet@v1.0.0/greet.go", "package greet\nconst Word = \"hello\"\n");
    write_file("../site/example.org/greet/@v/v1.0.0.info", "{\"Version\": \"v1.0.0\"}\n");
    write_file("go.mod", "module app\ngo 1.19\nrequire example.org/greet v1.0.0\n");
    write_file("app_test.go", "package app\nimport (\"testing\"; \"example.org/greet\")\n"
                              "func TestWord(t *testing.T) { t.Log(greet.Word) }\n");
    assert_contains(
        with_server("serve_site.py",
                    "(cd ..; to=site/example.org/greet/@v/v1.0.0; cp example.org/*/go.mod $to.mod\n"
                    " python3 -c 'import sys, zipfile\n"
                    "with zipfile.ZipFile(sys.argv[1], \"w\") as z:\n"
                    "    for name in sys.argv[2:]: z.write(name)' $to.zip example.org/*/*)\n"
                    "GOPATH=$T/go GOFLAGS=-modcacherw GOSUMDB=off GOPROXY=$REGISTRY go mod tidy\n"
                    "recipe Go\n" TRUST "example Go 2 | bash -e"),
        "ok  \tapp");
}

Test(slow_ci_recipes, cargo)
{
    need_program("cargo");
    write_file("../greet-1.0.0/Cargo.toml", "[package]\nname = \"greet\"\nversion = \"1.0.0\"\n");
    write_file("../greet-1.0.0/src/lib.rs", "pub const WORD: &str = \"hello\";\n");
    write_file("Cargo.toml", "[package]\nname = \"app\"\nversion = \"1.0.0\"\nedition = \"2018\"\n"
                             "[dependencies]\ngreet = { version = \"1\", registry = \"own\" }\n");
    write_file("src/main.rs",
               "fn main() {}\n#[test]\nfn word() { assert_eq!(greet::WORD.len(), 5) }\n");
    assert_contains(
        with_server(
            "serve_site.py",
            "mkdir -p .cargo $T/site index/gr/ee; tar -C $T -czf $T/site/greet greet-1.0.0\n"
            "(cd index; echo \"{\\\"dl\\\": \\\"$REGISTRY/{crate}\\\"}\" >config.json\n"
            " printf '{\"name\": \"greet\", \"vers\": \"1.0.0\", \"deps\": [], \"features\": {}, "
            "\"cksum\": \"%s\"}\\n' $(sha256sum <$T/site/greet | cut -c 1-64) >gr/ee/greet\n"
            " git init -q; commit)\n"
            "echo \"registries.own.index = 'file://$PWD/index'\" >.cargo/config.toml\n"
            "echo /index >.gitignore; recipe cargo\n" TRUST "example cargo 2 | bash -e"),
        "1 passed");
}

/* The recipe's goals need plug-ins that a small repository lacks. A parent POM is downloaded and
 * found offline in the same way. */
Test(slow_ci_recipes, maven)
{
    need_program("mvn");
    const char *parent = "<groupId>org.example</groupId><artifactId>parent</artifactId>"
                         "<version>1</version>";
    const char *start = "<project><modelVersion>4.0.0</modelVersion>";
    write_file("../site/org/example/parent/1/parent-1.pom",
               fmt("%s%s<packaging>pom</packaging></project>", start, parent));
    write_file("pom.xml", fmt("%s<parent>%s</parent><artifactId>app</artifactId><repositories>"
                              "<repository><id>central</id><url>URL</url></repository>"
                              "</repositories></project>",
                              start, parent));
    with_server("serve_site.py", "sed -i \"s,URL,$REGISTRY,\" pom.xml; recipe Maven\n" TRUST
                                 "example Maven 2 | sed 's/[^ ]*$/validate/' | bash -e\n"
                                 "test -e .m2/org/example/parent/1/parent-1.pom");
}

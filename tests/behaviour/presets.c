/* The presets for projects: ci, agent and the toolchains' add-ons. */
#include "support/sandbox.h"

#include "base/arena.h"

SANDBOX_SUITE(presets);

static const struct {
    const char *name;
    const char *cache;
    const char *variable;
} add_ons[] = {
    {"c", ".cache/ccache", "CFLAGS"},     {"python", ".cache/pip", "PYTHONHASHSEED"},
    {"node", ".npm", "NODE_ENV"},         {"rust", ".cargo/registry/src", "RUSTFLAGS"},
    {"go", ".cache/go-build", "GOFLAGS"}, {"java", ".m2/build-cache", "MAVEN_HOME"},
};

Test(presets, an_add_on_needs_no_trust_and_keeps_its_cache_and_variables)
{
    for (size_t i = 0; i < COUNT(add_ons); i++) {
        const char *show = fmt("%s=x GOOGLE_KEY=y sbx -c 'ls ~/%s; echo $%s$GOOGLE_KEY'",
                               add_ons[i].variable, add_ons[i].cache, add_ons[i].variable);
        prints(show, "\n");
        write_file("sbx.ini", fmt("[sandbox]\nextends = %s\n", add_ons[i].name));
        succeeds(fmt("sbx -- touch ~/%s/kept", add_ons[i].cache));
        prints(show, "kept\nx\n");
    }
}

Test(presets, an_add_on_carries_nothing_from_one_submission_to_the_next)
{
    succeeds("sbx -p python -- touch ~/.cache/pip/kept");
    succeeds("sbx -p python -- test -e ~/.cache/pip/kept");
    is_false("sbx -p judge -p python -- test -e ~/.cache/pip/kept");
    prints("PYTHONHASHSEED=1 sbx -p judge -p python -c 'echo $PYTHONHASHSEED'", "\n");
}

Test(presets, ci_keeps_build_variables_but_no_token)
{
    prints("CI=true GITHUB_SHA=abc GITHUB_TOKEN=x CI_JOB_TOKEN=y "
           "sbx -p ci -c 'echo $CI $GITHUB_SHA $GITHUB_TOKEN $CI_JOB_TOKEN'",
           "true abc\n");
}

Test(presets, ci_obeys_the_repositorys_hide_lines)
{
    write_file("a/.env", "secret\n");
    prints("sbx -p ci -- cat a/.env", "secret\n");
    write_file("sbx.ini", "[filesystem]\nhide = **/.env\n");
    denied("sbx -p ci -- cat a/.env");
    struct result without_mounts = sh("sbx -p ci --backend landlock -- cat a/.env");
    cr_assert_neq(without_mounts.status, 0);
    cr_assert_str_empty(without_mounts.out);
}

Test(presets, agent_passes_everything_but_secrets)
{
    prints("EDITOR=vi GITHUB_TOKEN=a OPENAI_API_KEY=b AWS_PROFILE=c db_password=d DATABASE_URL=e "
           "sbx -p agent -c 'echo $EDITOR $GITHUB_TOKEN $OPENAI_API_KEY $AWS_PROFILE $db_password "
           "$DATABASE_URL'",
           "vi\n");
    write_file("a/.env", "secret\n");
    write_file("a/.env.example", "sample\n");
    denied("sbx -p agent -- cat a/.env");
    prints("sbx -p agent -- cat a/.env.example", "sample\n");
    assert_contains(policy_of("-p agent"), "processes = 2048\n");
}

Test(presets, agent_hides_secrets_in_the_whole_repository_from_a_subdirectory)
{
    need_program("git");
    succeeds("git init -q 'a*b'; cd 'a*b'; mkdir web api; echo key | tee .env {web,api}/.env");
    prints("cd a*b/web; sbx -- cat .env ../.env ../api/.env", "key\nkey\nkey\n");
    denied("cd a*b/web; sbx -p agent -- cat .env");
    denied("cd a*b/web; sbx -p agent -- cat ../.env");
    denied("cd a*b/web; sbx -p agent -- cat ../api/.env");
    prints("mkdir image; cd a*b/web; sbx explain -p agent --root ../../image >/dev/null; echo $?",
           "0\n");
    denied("cd a*b/api; git init -q; sbx -p agent -- cat ../.env");
    succeeds("cd a*b/web; printf '[sandbox]\\nextends = agent\\n' >sbx.ini; sbx trust");
    denied("cd a*b/web; sbx -- cat ../.env");
}

Test(presets, a_c_project_builds_and_passes_its_test_under_what_init_wrote)
{
    write_file("main.c", "int main(void) { return ANSWER != 42; }\n");
    write_file("Makefile", "check: main\n\t./main\n");
    succeeds("sbx init && CFLAGS=-DANSWER=42 sbx -- make check && test -x main");
}

Test(presets, a_node_project_passes_its_test_under_a_memory_limit)
{
    need_program("node");
    write_file("sbx.ini", "[sandbox]\nextends = node\n[limits]\nmemory = 256M\n");
    write_file("test.js", "console.log(require('v8').getHeapStatistics().heap_size_limit < 2**28)");
    prints("sbx -- node test.js; sbx -c 'node test.js'", "true\ntrue\n");
}

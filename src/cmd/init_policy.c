/* sbx init: writes a first sbx.ini, which needs no trust outside its install step. It chooses
 * presets by the names of the project's files, and reads none of them. */
#include "base/io.h"
#include "cmd/verbs.h"
#include "plan/trust.h"
#include "policy/presets.h"
#include "policy/value.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define POLICY "sbx.ini"
#define EXISTS_MESSAGE POLICY " exists already, and was left as it is; edit it, or remove it first"

/* The scratch home does not last from one step to the next, so downloads go into the project. */
static const struct toolchain {
    const char *preset;
    const char *files;
    const char *install; /* the lines of [step install] */
    const char *test;    /* and of [step test] */
} toolchains[] = {
    {"c", "Makefile makefile GNUmakefile CMakeLists.txt meson.build configure configure.ac",
     "# C has no registry; add an allow_host line for each host that the build downloads from.\n",
     "# sbx --step test -- make check\n"},
    {"go", "go.mod go.work",
     "# sbx --step install -- go mod vendor\n"
     "allow_host = proxy.golang.org:443, sum.golang.org:443, storage.googleapis.com:443\n"
     "cache      = ~/go/pkg\n",
     "# sbx --step test -- go test ./...\n"},
    {"java", "pom.xml build.gradle build.gradle.kts settings.gradle settings.gradle.kts",
     "# sbx --step install -- mvn -Dmaven.repo.local=.m2 dependency:go-offline\n"
     "allow_host = repo.maven.apache.org:443\n",
     "# sbx --step test -- mvn -Dmaven.repo.local=.m2 --offline verify\n"},
    {"node", "package.json",
     "# sbx --step install -- npm ci\n"
     "allow_host = registry.npmjs.org:443\n",
     "# sbx --step test -- npm test\n"},
    {"python", "pyproject.toml setup.py setup.cfg requirements.txt Pipfile tox.ini",
     "# sbx --step install -c 'python3 -m venv .venv && .venv/bin/pip install .'\n"
     "# With a requirements file, write `-r requirements.txt` in place of the last dot.\n"
     "allow_host = pypi.org:443, files.pythonhosted.org:443\n",
     "# sbx --step test -- .venv/bin/python -m unittest\n"},
    {"rust", "Cargo.toml",
     "# sbx --step install -- cargo fetch\n"
     "allow_host = index.crates.io:443, static.crates.io:443\n"
     "env        = CARGO_HOME=.cargo-home\n",
     "# sbx --step test -- cargo test --offline\n"
     "env = CARGO_HOME=.cargo-home\n"},
};

static const char layout[] =
    "# The sandbox for `sbx -- COMMAND` in this project; see sbx.ini(5) and sbx-project(7).\n"
    "# `sbx explain` shows the whole policy. The project is writable, the rest of the host is\n"
    "# read-only, the usual credentials are hidden, and there is no network.\n"
    "\n"
    "[sandbox]\n"
    "%s\n"
    "\n"
    "[filesystem]\n"
    "# hide    = **/.env, secrets\n"
    "# protect = .github\n"
    "\n"
    "[limits]\n"
    "# timeout = 10m\n"
    "# memory  = 2G\n"
    "\n"
    "[network]\n"
    "# A line that widens the sandbox, as this one does, needs `sbx trust` from each user.\n"
    "# allow_host = example.org:443\n"
    "%s";

static strings detect(struct arena *arena)
{
    strings presets = {0};
    for (size_t i = 0; i < COUNT(toolchains); i++) {
        strings files = text_split(arena, toolchains[i].files, " ");
        bool seen = false;
        vec_each (file, &files)
            seen |= access(*file, F_OK) == 0;
        if (seen)
            vec_push(arena, &presets, toolchains[i].preset);
    }
    return presets;
}

/* The install and test steps, or "" if none of the presets is a toolchain's. */
static const char *steps_for(struct arena *arena, const strings *presets)
{
    struct buffer install = {0};
    struct buffer test = {0};
    for (size_t i = 0; i < COUNT(toolchains); i++)
        if (strings_have(presets, toolchains[i].preset)) {
            buffer_format(arena, &install, "%s", toolchains[i].install);
            buffer_format(arena, &test, "%s", toolchains[i].test);
        }
    if (install.length == 0)
        return "";
    return text_format(arena,
                       "\n# A step applies only with --step. One that reaches a host needs `sbx "
                       "trust`; see sbx-ci(7).\n[step install]\n%s\n[step test]\n%s",
                       install.data, test.data);
}

static bool add_named(struct arena *arena, const char *word, strings *presets, struct error *error)
{
    strings names = preset_names(arena);
    const struct preset *preset = preset_find(word);
    if (preset && !strings_have(presets, preset->name))
        vec_push(arena, presets, preset->name);
    return preset || fail(error, "unknown preset \"%s\"%s; the presets are %s", word,
                          value_suggestion(arena, word, &names), text_join(arena, &names, ", "));
}

/* Applies to the presets the check that a run will apply to the file that extends them. */
static bool needs_no_trust(struct arena *arena, const strings *presets, struct error *error)
{
    struct policy_request here = {.ignore_variables = true};
    struct policy_request added = {.policies = *presets};
    struct policy_layers layers;
    struct widenings found;
    if (!layers_load(arena, &here, &layers, error))
        return false;
    struct checked_in file = {path_join(arena, layers.cwd, POLICY), POLICY, layers.count, 0};
    if (!layers_add(arena, &added, &layers, error))
        return false;
    file.last_layer = layers.count - 1;
    vec_push(arena, &layers.discovered, file);
    if (!widen_find(arena, &layers, &file, &found, error))
        return false;
    if (found.lines.count == 0)
        return true;
    const struct setting *line = found.lines.items[0];
    return fail(error,
                "preset %s widens the sandbox (%s), so a file that extends it would need trust; "
                "leave it out, and run with `-p %s`",
                line->origin.name, key_get(line->key)->name, line->origin.name);
}

static bool create(const char *text, struct error *error)
{
    int fd = open(POLICY, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return errno == EEXIST ? fail(error, EXISTS_MESSAGE)
                               : fail_errno(error, "cannot make " POLICY);
    bool written = io_write_all(fd, text, strlen(text));
    if (close(fd) == 0 && written)
        return true;
    error_add(error, true, "cannot write " POLICY);
    if (unlink(POLICY) < 0)
        error_add(error, true, "cannot remove the unfinished " POLICY);
    return false;
}

static bool init_main(struct arena *arena, const struct arguments *arguments, struct error *error)
{
    struct stat existing;
    strings presets = arguments->words.count ? (strings){0} : detect(arena);
    vec_each (word, &arguments->words)
        add_named(arena, *word, &presets, error);
    if (lstat(POLICY, &existing) == 0)
        error_add(error, false, EXISTS_MESSAGE);

    const char *names = text_join(arena, &presets, ", ");
    const char *extends =
        presets.count ? text_format(arena, "extends = %s", names) : "# extends = c, python";
    if (error->count > 0 || !needs_no_trust(arena, &presets, error) ||
        !create(text_format(arena, layout, extends, steps_for(arena, &presets)), error))
        return false;
    if (!arguments->values[OPTION_QUIET])
        printf("wrote " POLICY "%s%s\n", presets.count ? ", which extends " : "", names);
    return true;
}

const struct parsed_verb verb_init = {
    {"init", NULL, "[PRESET...]", "write a commented sbx.ini, with install and test steps"},
    .act = init_main};

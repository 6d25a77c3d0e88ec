/* sbx init: writes a first sbx.ini, which needs no trust. It chooses presets by the names of the
 * project's files, and reads none of them. */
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

static const struct {
    const char *preset;
    const char *files;
} marker_files[] = {
    {"c", "Makefile makefile GNUmakefile CMakeLists.txt meson.build configure configure.ac"},
    {"go", "go.mod go.work"},
    {"java", "pom.xml build.gradle build.gradle.kts settings.gradle settings.gradle.kts"},
    {"node", "package.json"},
    {"python", "pyproject.toml setup.py setup.cfg requirements.txt Pipfile tox.ini"},
    {"rust", "Cargo.toml"},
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
    "# allow_host = example.org:443\n";

static strings detect(struct arena *arena)
{
    strings presets = {0};
    for (size_t i = 0; i < COUNT(marker_files); i++) {
        strings files = text_split(arena, marker_files[i].files, " ");
        bool seen = false;
        vec_each (file, &files)
            seen |= access(*file, F_OK) == 0;
        if (seen)
            vec_push(arena, &presets, marker_files[i].preset);
    }
    return presets;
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
        !create(text_format(arena, layout, extends), error))
        return false;
    if (!arguments->values[OPTION_QUIET])
        printf("wrote " POLICY "%s%s\n", presets.count ? ", which extends " : "", names);
    return true;
}

const struct parsed_verb verb_init = {
    {"init", NULL, "[PRESET...]", "write a commented sbx.ini that needs no trust"},
    .act = init_main};

/* Names the caller's variables that a failed command did not get; see denials.h. */
#include "features/audit/denials.h"

#include <stdlib.h>

/* Those that tell a toolchain where its files are, or how to build. None of them holds a secret. */
static const char commonly_needed[] =
    "PYTHONPATH PYTHONHOME CONDA_PREFIX DJANGO_SETTINGS_MODULE NODE_PATH NODE_OPTIONS NODE_ENV "
    "CLASSPATH JAVA_OPTS JAVA_TOOL_OPTIONS MAVEN_OPTS GRADLE_OPTS GOFLAGS GOMODCACHE GOTOOLCHAIN "
    "CGO_ENABLED CGO_CFLAGS CGO_LDFLAGS RUSTFLAGS RUSTUP_TOOLCHAIN CARGO_TARGET_DIR GEM_HOME "
    "GEM_PATH RUBYLIB BUNDLE_GEMFILE PERL5LIB LD_LIBRARY_PATH LIBRARY_PATH CPATH C_INCLUDE_PATH "
    "CPLUS_INCLUDE_PATH PKG_CONFIG_PATH CMAKE_PREFIX_PATH CC CXX CFLAGS CXXFLAGS CPPFLAGS LDFLAGS "
    "CHROME_BIN PLAYWRIGHT_BROWSERS_PATH";

void denials_add_dropped_variables(struct denials *denials)
{
    const struct plan *plan = denials->plan;
    strings names = text_split(plan->arena, commonly_needed, " ");
    /* Under `none`, env_keep is how the user has already chosen the variables. */
    if (policy_number(plan->policy, KEY_ENV_INHERIT) == INHERIT_NONE)
        return;
    vec_each (name, &names) {
        const char *value = getenv(*name);
        if (value && *value && !plan_variable(plan, *name) &&
            !policy_lists(plan->policy, KEY_ENV_DROP, *name))
            vec_push(plan->arena, &denials->list,
                     (struct denial){"variable", *name, KEY_ENV_KEEP, .value = *name, .count = 1});
    }
}

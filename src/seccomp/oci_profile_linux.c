/* Reads a seccomp profile in the JSON form of the OCI runtime specification, with Docker's
 * additions. Runs in the supervisor, and trusts nothing in the file. */
#include "seccomp/profile.h"

#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/utsname.h>

enum {
    MAX_PROFILE_RULES = 4096,
    MAX_ERRNO = 4095
};

struct reading {
    struct arena *arena;
    const struct filter_request *request;
    struct profile *profile;
    struct error *error;
    const char *where;
};

struct named {
    const char *name;
    uint32_t value;
};

static bool look_up(const struct reading *r, const struct named *table, const char *name,
                    uint32_t *value)
{
    strings names = {0};
    for (; table->name; table++) {
        *value = table->value;
        if (strcasecmp(table->name, name) == 0)
            return true;
        vec_push(r->arena, &names, table->name);
    }
    return fail(r->error, "%s: \"%s\" is not one of %s", r->where, name,
                text_join(r->arena, &names, ", "));
}

/* A field that is not known could be a misspelt condition, so the formats end in "!". */
static bool unpack(const struct reading *r, json_t *object, const char *format, ...)
{
    json_error_t problem;
    va_list args;
    va_start(args, format);
    int result = json_vunpack_ex(object, &problem, 0, format, args);
    va_end(args);
    return result == 0 || fail(r->error, "%s: %s", r->where, problem.text);
}

/* Podman's profiles give an errno both by name and by number, and only the number is read here. */
static bool has_number(const struct reading *r, const json_t *object, const char *name,
                       const char *number)
{
    return json_string_length(json_object_get(object, name)) == 0 ||
           json_object_get(object, number) ||
           fail(r->error, "%s: %s needs its number beside it, in %s", r->where, name, number);
}

static bool read_list(const struct reading *r, const json_t *list, const char *field)
{
    return !list || json_is_null(list) || json_is_array(list) ||
           fail(r->error, "%s: %s must be a list", r->where, field);
}

static bool read_strings(const struct reading *r, json_t *list, const char *field, strings *items)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *item = json_string_value(json_array_get(list, i));
        if (!item)
            return fail(r->error, "%s: %s must hold only strings", r->where, field);
        vec_push(r->arena, items, text_copy(r->arena, item));
    }
    return read_list(r, list, field);
}

static bool read_action(const struct reading *r, const char *name, json_int_t code,
                        uint32_t *action)
{
    static const struct named actions[] = {
        {"SCMP_ACT_ALLOW", SCMP_ACT_ALLOW},
        {"SCMP_ACT_ERRNO", SCMP_ACT_ERRNO(0)},
        {"SCMP_ACT_KILL", SCMP_ACT_KILL},
        {"SCMP_ACT_KILL_THREAD", SCMP_ACT_KILL_THREAD},
        {"SCMP_ACT_KILL_PROCESS", SCMP_ACT_KILL_PROCESS},
        {"SCMP_ACT_TRAP", SCMP_ACT_TRAP},
        {"SCMP_ACT_LOG", SCMP_ACT_LOG},
        {0},
    };
    if (!look_up(r, actions, name, action))
        return false;
    if (code < 0 || code > MAX_ERRNO)
        return fail(r->error, "%s: an errno must be from 0 to %d", r->where, MAX_ERRNO);
    if (*action == SCMP_ACT_ERRNO(0))
        *action = SCMP_ACT_ERRNO((uint32_t)code);
    return true;
}

static bool read_condition(const struct reading *r, json_t *object, struct scmp_arg_cmp *condition)
{
    static const struct named operators[] = {
        {"SCMP_CMP_NE", SCMP_CMP_NE},
        {"SCMP_CMP_LT", SCMP_CMP_LT},
        {"SCMP_CMP_LE", SCMP_CMP_LE},
        {"SCMP_CMP_EQ", SCMP_CMP_EQ},
        {"SCMP_CMP_GE", SCMP_CMP_GE},
        {"SCMP_CMP_GT", SCMP_CMP_GT},
        {"SCMP_CMP_MASKED_EQ", SCMP_CMP_MASKED_EQ},
        {0},
    };
    json_int_t index = 0;
    json_int_t first = 0;
    json_int_t second = 0;
    const char *name = "";
    uint32_t comparison = 0;
    if (!unpack(r, object, "{s:I, s:I, s?I, s:s !}", "index", &index, "value", &first, "valueTwo",
                &second, "op", &name) ||
        !look_up(r, operators, name, &comparison))
        return false;
    *condition =
        (struct scmp_arg_cmp){(unsigned)index, comparison, (uint64_t)first, (uint64_t)second};
    return (index >= 0 && index < MAX_CONDITIONS) ||
           fail(r->error, "%s: an argument's index must be from 0 to 5", r->where);
}

/* Tests an `includes` or `excludes` object. Docker wants `all` of the first to hold, and skips a
 * rule if `any` of the second does. */
static bool read_scope(const struct reading *r, json_t *scope, bool *all, bool *any)
{
    json_t *arch_list = NULL;
    json_t *capability_list = NULL;
    const char *kernel = NULL;
    strings arches = {0};
    strings capabilities = {0};
    struct utsname system;
    *all = true;
    *any = false;
    if (!scope || json_is_null(scope))
        return true;
    if (!unpack(r, scope, "{s?o, s?o, s?s !}", "arches", &arch_list, "caps", &capability_list,
                "minKernel", &kernel) ||
        !read_strings(r, arch_list, "arches", &arches) ||
        !read_strings(r, capability_list, "caps", &capabilities))
        return false;
    if (uname(&system) < 0)
        return fail_errno(r->error, "cannot learn the kernel's version");

    VEC(bool) tests = {0};
    uint32_t arch = seccomp_arch_native();
    const char *here = arch == SCMP_ARCH_X86_64    ? "amd64"
                       : arch == SCMP_ARCH_AARCH64 ? "arm64"
                                                   : "riscv64";
    if (arches.count > 0)
        vec_push(r->arena, &tests, strings_have(&arches, here));
    if (kernel)
        vec_push(r->arena, &tests, strverscmp(system.release, kernel) >= 0);
    vec_each (wanted, &capabilities) {
        bool kept = false;
        vec_each (name, &r->request->capabilities)
            kept |= text_same_word(*wanted, text_format(r->arena, "cap_%s", *name));
        vec_push(r->arena, &tests, kept);
    }
    vec_each (test, &tests) {
        *all &= *test;
        *any |= *test;
    }
    return true;
}

static bool lets_through(uint32_t action)
{
    return action == SCMP_ACT_ALLOW || action == SCMP_ACT_LOG;
}

/* Conditions all have to hold, except that several on one argument are alternatives, as in runc. */
static bool add_rule(const struct reading *r, struct syscall_rule rule)
{
    bool known = filter_knows(rule.name);
    if (!known && !lets_through(rule.action) && lets_through(r->profile->fallback))
        return fail(r->error,
                    "%s: unknown system call \"%s\", which would stay allowed; correct or "
                    "remove it",
                    r->where, rule.name);
    if (r->profile->rules.count >= MAX_PROFILE_RULES)
        return fail(r->error, "%s: more than %d rules", r->where, MAX_PROFILE_RULES);

    bool alternatives = false;
    for (unsigned i = 0; i < rule.condition_count; i++)
        for (unsigned j = 0; j < i; j++)
            alternatives |= rule.conditions[i].arg == rule.conditions[j].arg;
    for (unsigned i = 0; known && alternatives && i < rule.condition_count; i++)
        vec_push(r->arena, &r->profile->rules,
                 (struct syscall_rule){rule.name, rule.action, 1, {rule.conditions[i]}});
    if (known && !alternatives)
        vec_push(r->arena, &r->profile->rules, rule);
    return true;
}

static bool read_entry(const struct reading *r, json_t *entry)
{
    json_t *list = NULL;
    json_t *arguments = NULL;
    json_t *includes = NULL;
    json_t *excludes = NULL;
    json_t *unused = NULL;
    const char *single = NULL;
    const char *action = "";
    json_int_t code = EPERM;
    strings names = {0};
    struct syscall_rule rule = {0};
    bool included = false;
    bool excluded = false;
    bool other = false;
    if (!unpack(r, entry, "{s?o, s?s, s:s, s?I, s?o, s?o, s?o, s?o, s?o !}", "names", &list, "name",
                &single, "action", &action, "errnoRet", &code, "args", &arguments, "includes",
                &includes, "excludes", &excludes, "comment", &unused, "errno", &unused) ||
        !has_number(r, entry, "errno", "errnoRet") || !read_strings(r, list, "names", &names) ||
        !read_list(r, arguments, "args") || !read_action(r, action, code, &rule.action) ||
        !read_scope(r, includes, &included, &other) || !read_scope(r, excludes, &other, &excluded))
        return false;
    if (single)
        vec_push(r->arena, &names, text_copy(r->arena, single));
    if (names.count == 0 || json_array_size(arguments) > MAX_CONDITIONS)
        return fail(r->error, "%s: a rule needs names, and at most 6 args", r->where);
    for (; rule.condition_count < json_array_size(arguments); rule.condition_count++)
        if (!read_condition(r, json_array_get(arguments, rule.condition_count),
                            &rule.conditions[rule.condition_count]))
            return false;
    for (size_t i = 0; included && !excluded && i < names.count; i++) {
        rule.name = names.items[i];
        if (!add_rule(r, rule))
            return false;
    }
    return true;
}

bool profile_read_oci(struct arena *arena, const struct filter_request *request,
                      struct profile *profile, struct error *error)
{
    struct reading r = {arena, request, profile, error, request->path};
    struct buffer text = {0};
    if (!io_read_file(arena, AT_FDCWD, request->path, MAX_PROFILE_BYTES, &text))
        return fail_errno(error, "cannot read the profile %s (of at most 1 MiB)", request->path);
    size_t mark = text_bom_length(text.data, text.length);
    json_error_t problem;
    json_auto_t *top =
        json_loadb(text.data + mark, text.length - mark, JSON_REJECT_DUPLICATES, &problem);
    if (!top)
        return fail(error, "%s:%d: not a JSON profile: %s", request->path, problem.line,
                    problem.text);

    /* Only this machine's own system-call ABI is ever allowed, whatever the profile lists. */
    const char *action = "";
    json_int_t code = EPERM;
    json_t *entries = NULL;
    json_t *unused = NULL;
    if (!unpack(&r, top, "{s:s, s?I, s?o, s?o, s?o, s?o, s?o !}", "defaultAction", &action,
                "defaultErrnoRet", &code, "syscalls", &entries, "architectures", &unused, "archMap",
                &unused, "flags", &unused, "defaultErrno", &unused) ||
        !has_number(&r, top, "defaultErrno", "defaultErrnoRet") ||
        !read_action(&r, action, code, &profile->fallback) || !read_list(&r, entries, "syscalls"))
        return false;
    for (size_t i = 0; i < json_array_size(entries); i++) {
        r.where = text_format(arena, "%s: syscalls[%zu]", request->path, i);
        if (!read_entry(&r, json_array_get(entries, i)))
            return false;
    }

    /* A call that is newer than the whole allow list gets ENOSYS, so that its callers fall back. */
    if ((profile->fallback & ~(uint32_t)UINT16_MAX) == SCMP_ACT_ERRNO(0))
        vec_each (rule, &profile->rules)
            if (profile_syscall_number(rule->name) > profile->newest)
                profile->newest = profile_syscall_number(rule->name);
    return true;
}

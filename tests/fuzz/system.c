/* Reads one input as the files of /etc, /proc and /sys that planning reads, or gives it to the
 * kernel as a name, which a command can choose, and reads what /proc then shows. */
#include "backend/backend.h"
#include "base/procfs.h"
#include "group.h"
#include "plan/shared_libraries.h"
#include "sandbox/resource_usage.h"

/* Its only entry point serves a connection. */
#include "features/proxy/passed_clients.c" // NOLINT(bugprone-suspicious-include)

#include <linux/magic.h>
#include <sys/prctl.h>
#include <sys/vfs.h>

/* rules.mk has the linker send calls to these. */
__typeof__(io_read_file) __real_io_read_file, __wrap_io_read_file;
__typeof__(io_read_small) __real_io_read_small, __wrap_io_read_small;
__typeof__(fopen) __real_fopen, __wrap_fopen;
__typeof__(statfs) __wrap_statfs;
__typeof__(process_tree_list) __wrap_process_tree_list;

/* While this has data, it is the content of every file that is read by name. */
static struct buffer content;

bool __wrap_io_read_file(struct arena *arena, int at, const char *path, size_t limit,
                         struct buffer *text)
{
    if (!content.data)
        return __real_io_read_file(arena, at, path, limit, text);
    buffer_add(arena, text, content.data, content.length);
    return true;
}

bool __wrap_io_read_small(int at, const char *path, char *text, size_t size)
{
    if (!content.data)
        return __real_io_read_small(at, path, text, size);
    snprintf(text, size, "%s", content.data);
    return true;
}

FILE *__wrap_fopen(const char *path, const char *mode)
{
    return text_equal(path, "/etc/hosts") ? fmemopen(content.data, content.length + 1, "r")
                                          : __real_fopen(path, mode);
}

int __wrap_statfs(const char *path, struct statfs *system)
{
    *system = (struct statfs){.f_type = text_starts(path, "/sys/") ? CGROUP2_SUPER_MAGIC : 0};
    return 0;
}

/* The process that is measured is this one. */
bool __wrap_process_tree_list(const struct process_tree *tree, struct arena *arena, pids *list)
{
    (void)tree;
    vec_push(arena, list, getpid());
    return true;
}

/* passwd, group, hosts, ssh_config and .npmrc. */
static void check_plan(struct arena *arena, struct buffer input)
{
    static const char *const policies[] = {"[network]\nallow_host = example.org\n",
                                           "[sandbox]\nuser = me:us\n",
                                           "[sandbox]\nuser = 7\n[filesystem]\nroot = system\n"};
    put_file(arena, ".npmrc", bytes_of(""));
    const struct policy *policy = policy_with(arena, policies[input.length % COUNT(policies)]);
    struct machine machine = {.landlock_abi = 9};
    struct error error = {0};
    struct plan plan;
    content = input;
    check_error(
        plan_make(arena, policy, &(struct plan_request){0}, &machine, backends[0], &plan, &error),
        &error);
}

/* The name that the gateway gives an address is one that it could have been asked for. */
static void check_hosts(struct arena *arena, struct buffer input)
{
    struct network_plan plan = {.proxy = true};
    struct host_rule rule;
    struct endpoint address;
    struct endpoint same;
    bool parsed = network_parse_host(arena, "*.example.org", &rule, &(struct error){0}) &&
                  endpoint_parse("203.0.113.1", strlen("203.0.113.1"), HTTP_PORT, &address);
    assert(parsed);
    vec_push(arena, &plan.allow, rule);
    content = input;
    struct endpoint named = name_in_hosts_file(&plan, &address);
    parsed = endpoint_parse_host(named.host, strlen(named.host), &same);
    assert(parsed && text_equal(same.host, named.host) && named.port == address.port);
}

/* The tables of sockets, mounts, cgroups and user ids. */
static void check_tables(struct arena *arena, struct buffer input)
{
    struct cgroup_place place;
    struct error error = {0};
    strings paths = {0};
    content = input;
    struct machine machine = machine_here();
    bool listed = machine_sockets(arena, &machine, &paths, &error) &&
                  path_mounts_beneath(arena, "/a b", &paths);
    assert(listed);
    vec_each (path, &paths)
        assert(**path == '/');
    check_error(machine_find_cgroup(arena, NULL, false, &place, &error), &error);
}

/* A script's first line, and ld.so.cache. */
static void check_program(struct arena *arena, struct buffer input)
{
    const char *script = put_file(arena, "script", take_part(arena, &input));
    struct error error = {0};
    strings needed = {0};
    content = input;
    check_error(program_needs(arena, script, &needed, &error), &error);
    vec_each (path, &needed)
        assert(**path == '/');
}

/* No name of a process or of a mapped file changes what is measured. */
static void check_names(struct arena *arena, struct buffer input)
{
    struct process_tree tree = {.options = &(struct spec_options){.trace_forks = true}};
    struct proc_stat stat;
    struct usage usage;
    char status[4096];
    AUTO_CLOSE int fd = memfd_create(text_format(arena, "%.200s", input.data), MFD_CLOEXEC);
    void *mapped = mmap(NULL, 1, PROT_READ, MAP_SHARED, fd, 0);
    io_close(&fd);
    bool known = mapped != MAP_FAILED && prctl(PR_SET_NAME, input.data) == 0 &&
                 procfs_stat(getpid(), &stat) &&
                 procfs_read(getpid(), "status", status, sizeof status) &&
                 usage_of_memory(&tree, true, &usage) && munmap(mapped, 1) == 0;
    assert(known && stat.parent == getppid() && procfs_number(status, "\nPPid:") == getppid());
    assert(usage.processes == 1 && usage.threads == stat.threads && usage.private_bytes > 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct parser parsers[] = {{'e', check_plan},
                                            {'h', check_hosts},
                                            {'t', check_tables},
                                            {'p', check_program},
                                            {'n', check_names}};
    content = (struct buffer){0};
    return choose_parser(parsers, COUNT(parsers), data, size);
}

/* The table of policy keys; see keys.h. Defaults are in policies/default.ini. */
#include "policy/keys.h"

#include "base/clock.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

#define KIB INT64_C(1024)
#define MIB (1024 * KIB)

/* clang-format off */
#define ROW(id, name_, section_, type_, widens_, help_, ...) \
    [KEY_##id] = {.name = (name_), .section = (section_), .type = TYPE_##type_, \
                  .widens = WIDENS_##widens_, .help = (help_), __VA_ARGS__}

static const struct key keys[ITEM_COUNT] = {
    ROW(EXTENDS, "extends", "sandbox", POLICY, NEVER,
        "presets or files to read first", .list = true),
    ROW(DISCOVER, "discover", "sandbox", SWITCH, NEVER,
        "whether to look for sbx.ini files", .words = "no yes"),
    ROW(BACKEND, "backend", "sandbox", WORD, BY_GROWING,
        "what builds the sandbox", .words = "native auto bwrap landlock seatbelt gvisor none"),
    ROW(WAIVE, "waive", "sandbox", WAIVER, BY_CHANGE,
        "what may go unenforced where the machine cannot enforce it", .list = true),
    ROW(WORKDIR, "workdir", "sandbox", PLACE, NEVER,
        "the directory to start in", .letter = 'C'),
    ROW(HOSTNAME, "hostname", "sandbox", HOSTNAME, NEVER,
        "the host name inside"),
    ROW(USER, "user", "sandbox", USER, NEVER,
        "the ids that the command sees"),

    ROW(ROOT, "root", "filesystem", WORD_OR_PATH, BY_ACCESS,
        "what / shows: also a directory, an archive or image:NAME", .words = "empty system host"),
    ROW(HOME, "home", "filesystem", WORD, BY_GROWING,
        "what the home directory shows", .words = "empty readonly scratch disposable"),
    ROW(READ, "read", "filesystem", PATH, BY_ACCESS,
        "show a path read-only", .list = true, .letter = 'r'),
    ROW(WRITE, "write", "filesystem", PATH, BY_ACCESS,
        "show a path writable", .list = true, .letter = 'w'),
    ROW(MOUNT, "mount", "filesystem", MOUNT, BY_ACCESS,
        "show a path somewhere else", .list = true),
    ROW(OVERLAY, "overlay", "filesystem", PATH, BY_ACCESS,
        "show a directory writable, but leave the host's as it is", .list = true),
    ROW(TMPFS, "tmpfs", "filesystem", PLACE, BY_ACCESS,
        "an empty, writable directory in memory", .list = true),
    ROW(TMP_SIZE, "tmp_size", "filesystem", SIZE, BY_GROWING,
        "the size that all temporary files share", .least = 4 * KIB),
    ROW(HIDE, "hide", "filesystem", PATTERN, BY_REMOVAL,
        "make a path unreadable", .list = true),
    ROW(PROTECT, "protect", "filesystem", PATTERN, BY_REMOVAL,
        "keep a path in a writable directory as it is", .list = true),
    ROW(PROGRAM, "program", "filesystem", PATH, BY_ACCESS,
        "show an executable with its libraries", .list = true),
    ROW(DEVICE, "device", "filesystem", PATH, BY_CHANGE,
        "show a device node", .list = true),
    ROW(CACHE, "cache", "filesystem", PLACE, BY_ACCESS,
        "a directory that sbx keeps between this project's runs", .list = true),
    ROW(READONLY, "readonly", "filesystem", SWITCH, BY_GROWING,
        "turn every write into read", .words = "yes no"),

    ROW(NETWORK, "network", "network", WORD, BY_GROWING,
        "what network the command gets", .words = "none loopback proxy host"),
    ROW(ALLOW_HOST, "allow_host", "network", HOST, BY_CHANGE,
        "a host that the proxy may reach", .list = true),
    ROW(ALLOW_REQUEST, "allow_request", "network", REQUEST, BY_CHANGE,
        "allow a host for these HTTP requests only", .list = true),
    ROW(SECRET, "secret", "network", SECRET, BY_CHANGE,
        "a variable that the command can use at a host, but not read", .list = true),
    ROW(DENY_HOST, "deny_host", "network", HOST, BY_REMOVAL,
        "a host that the proxy refuses", .list = true),
    ROW(ALLOW_PORT, "allow_port", "network", PORT, BY_CHANGE,
        "a port of the host's loopback to reach", .list = true),
    ROW(PUBLISH, "publish", "network", PUBLISH, BY_CHANGE,
        "an inside port to offer on the host's loopback", .list = true),
    ROW(ALLOW_SOCKET, "allow_socket", "network", PATH, BY_CHANGE,
        "a host Unix socket to reach", .list = true),
    ROW(PASS_LISTENER, "pass_listener", "network", LISTENER, BY_CHANGE,
        "listen inside, and hand the descriptor to a host socket", .list = true),

    ROW(ENV_INHERIT, "env_inherit", "environment", WORD, BY_GROWING,
        "which of the caller's variables to pass", .words = "none safe all"),
    ROW(ENV_KEEP, "env_keep", "environment", VARIABLES, BY_CHANGE,
        "also pass these variables", .list = true),
    ROW(ENV_DROP, "env_drop", "environment", VARIABLES, BY_REMOVAL,
        "do not pass these variables", .list = true),
    ROW(ENV, "env", "environment", ASSIGNMENT, BY_REMOVAL,
        "set a variable, or pass the caller's", .list = true, .letter = 'e'),

    ROW(TIMEOUT, "timeout", "limits", TIME, BY_GROWING,
        "wall-clock time", .least = MILLISECOND, .letter = 't'),
    ROW(CPU_TIME, "cpu_time", "limits", TIME, BY_GROWING,
        "CPU time of all processes together", .least = MILLISECOND),
    ROW(GRACE, "grace", "limits", TIME, BY_GROWING,
        "time between SIGTERM and SIGKILL"),
    ROW(MEMORY, "memory", "limits", SIZE, BY_GROWING,
        "resident memory of all processes, with temporary files", .least = MIB, .letter = 'm'),
    ROW(SWAP, "swap", "limits", SIZE, BY_GROWING,
        "swap on top of memory"),
    ROW(HEAP, "heap", "limits", WORD, NEVER,
        "runtimes whose heap is sized from memory", .words = "java node", .list = true),
    ROW(CPUS, "cpus", "limits", SHARE, BY_GROWING,
        "a share of the processors, such as 0.5", .least = 10),
    ROW(CPUSET, "cpuset", "limits", CPU_LIST, BY_REMOVAL,
        "the processors to run on, such as 0-3"),
    ROW(PROCESSES, "processes", "limits", COUNT, BY_GROWING,
        "processes and threads at once", .least = 1),
    ROW(FILE_SIZE, "file_size", "limits", SIZE, BY_GROWING,
        "the largest file that can be written", .least = 1),
    ROW(OPEN_FILES, "open_files", "limits", COUNT, BY_GROWING,
        "descriptors of each process", .least = 4),
    ROW(STACK, "stack", "limits", SIZE, BY_GROWING,
        "stack of each process", .least = 32 * KIB),
    ROW(CORE, "core", "limits", SIZE, BY_GROWING,
        "the largest core dump"),
    ROW(ADDRESS_SPACE, "address_space", "limits", SIZE, BY_GROWING,
        "virtual memory of each process", .least = MIB),
    ROW(OUTPUT_SIZE, "output_size", "limits", SIZE, BY_GROWING,
        "standard output and error together", .least = 1),
    ROW(OUTPUT_OVERFLOW, "output_overflow", "limits", WORD, BY_GROWING,
        "what happens past output_size", .words = "stop truncate"),
    ROW(ACCOUNTING, "accounting", "limits", WORD, BY_GROWING,
        "what enforces the limits", .words = "cgroup auto watchdog"),
    ROW(CGROUP, "cgroup", "limits", PATH, BY_CHANGE,
        "a delegated cgroup to make each run's group in"),

    ROW(SECCOMP, "seccomp", "security", WORD_OR_PATH, BY_GROWING,
        "the system-call profile", .words = "strict default none"),
    ROW(ALLOW_SYSCALL, "allow_syscall", "security", SYSCALL, BY_CHANGE,
        "allow a system call", .list = true),
    ROW(DENY_SYSCALL, "deny_syscall", "security", SYSCALL, BY_REMOVAL,
        "refuse a system call", .list = true),
    ROW(CAPABILITIES, "capabilities", "security", CAPABILITY, BY_CHANGE,
        "capabilities to keep inside", .list = true),
    ROW(NESTED, "nested", "security", SWITCH, BY_GROWING,
        "let the command make user namespaces", .words = "no yes"),
    ROW(ALLOW_COMMAND, "allow_command", "security", COMMAND, BY_REMOVAL,
        "run no program but these", .list = true),
    ROW(DENY_COMMAND, "deny_command", "security", COMMAND, BY_REMOVAL,
        "never run this program", .list = true),

    ROW(PIP, "pip", "dependencies", PACKAGE, BY_CHANGE,
        "a Python package, a requirements file, auto or imports", .list = true),
    ROW(NPM, "npm", "dependencies", PACKAGE, BY_CHANGE,
        "a Node package, a package.json or a lock file", .list = true),

    [GUARANTEE_PRIVATE_TMP] = {.name = "private_tmp"},
    [GUARANTEE_PRIVATE_PIDS] = {.name = "private_pids"},
    [GUARANTEE_HOST_SOCKETS] = {.name = "host_sockets"},
    [GUARANTEE_METADATA] = {.name = "metadata"},
    [GUARANTEE_DROP_ROOT] = {.name = "drop_root"},
};
/* clang-format on */

const struct key *key_get(enum key_id id)
{
    return &keys[id];
}

enum key_id key_find(const char *name)
{
    enum key_id id = 0;
    int first = tolower((unsigned char)name[0]);
    while (id < ITEM_COUNT && (keys[id].name[0] != first || !text_same_word(name, keys[id].name)))
        id++;
    return id;
}

strings key_names(struct arena *arena, enum key_id end)
{
    strings names = {0};
    for (enum key_id id = 0; id < end; id++)
        vec_push(arena, &names, keys[id].name);
    return names;
}

const char *key_flag(struct arena *arena, enum key_id id)
{
    char *flag = text_format(arena, "--%s", keys[id].name);
    for (char *at = flag; (at = strchr(at, '_'));)
        *at = '-';
    return flag;
}

const char *key_word(struct arena *arena, enum key_id id, int64_t index)
{
    return text_split(arena, keys[id].words, " ").items[index];
}

/* A plan as bubblewrap's arguments; see backend_list.h and bwrap(1). */
#include "backend/backend_list.h"

#include "policy/linux_capabilities.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

struct builder {
    struct arena *arena;
    struct bwrap_line line;
    bool for_launch; /* and not for a shell command */
};

#define add(builder, ...) strings_add((builder)->arena, &(builder)->line.arguments, __VA_ARGS__)

static void add_input(struct builder *b, const char *option, const char *bytes, size_t length)
{
    add(b, option, "");
    vec_push(b->arena, &b->line.inputs,
             (struct bwrap_input){b->line.arguments.count - 1, bytes, length});
}

static const char *octal(struct arena *arena, mode_t mode)
{
    return text_format(arena, "%04o", (unsigned)mode & 07777);
}

/* What --dev makes by itself. */
static bool comes_with_dev(const struct plan *plan, const struct rule *mount)
{
    const struct rule *cover = rules_above(&plan->mounts, mount->path);
    return cover && cover->kind == MOUNT_SKELETON && text_equal(cover->path, "/dev") &&
           !mount->setting &&
           (mount->kind == MOUNT_DEVICE || mount->kind == MOUNT_DEVPTS ||
            mount->kind == MOUNT_SYMLINK);
}

const char *bwrap_layer(const struct plan *plan, const struct rule *mount, const char *suffix)
{
    if (mount->kind == MOUNT_OVERLAY)
        return text_format(plan->arena, "%s/" OVERLAY_ENTRY "%s", plan->home_layers,
                           mount->overlay_index, suffix);
    return text_format(plan->arena, "%s/%td%s", plan->home_layers, mount - plan->mounts.items,
                       suffix);
}

/* A directory gets an overlay of its own, which is made read-only at the end. A bind mount would
 * expose the host's sockets and FIFOs, and leave nowhere to make a mount point. */
static void add_home_entries(struct builder *b, const struct plan *plan, const struct rule *home,
                             strings *remount_ro)
{
    struct stat status;
    vec_each (name, &plan->home.read_only) {
        const char *path = path_join(b->arena, home->path, *name);
        const char *source = path_join(b->arena, home->source, *name);
        if (rules_at(&plan->mounts, path) || lstat(source, &status) < 0)
            continue;
        if (S_ISREG(status.st_mode))
            add(b, "--ro-bind-try", source, path);
        if (!S_ISDIR(status.st_mode))
            continue;
        add(b, "--overlay-src", source, "--tmp-overlay", path);
        vec_push(b->arena, remount_ro, path);
    }
    vec_each (name, &plan->home.writable) {
        const char *path = path_join(b->arena, home->path, *name);
        struct resolved found = path_resolve(b->arena, home->source, *name);
        if (rules_covering(&plan->mounts, path) != home || found.links.count > 0)
            continue;
        if (found.missing == ENOENT)
            add(b, "--tmpfs", path);
        else if (!found.missing && S_ISDIR(found.status.st_mode))
            add(b, "--overlay-src", path_join(b->arena, home->source, *name), "--tmp-overlay",
                path);
    }
}

static void add_mount(struct builder *b, const struct plan *plan, const struct rule *mount,
                      strings *remount_ro)
{
    const char *path = mount->path;
    int64_t size = plan->spec.options.limits.tmp_bytes;
    if (size != UNLIMITED)
        size += plan->spec.options.placed_bytes;
    switch (mount->kind) {
    case MOUNT_SKELETON:
        if (text_equal(path, "/dev"))
            add(b, "--dev", path);
        else if (!text_equal(path, "/"))
            add(b, "--tmpfs", path);
        vec_push(b->arena, remount_ro, path);
        break;
    case MOUNT_SYMLINK:
        add(b, "--symlink", mount->text, path);
        break;
    case MOUNT_TEXT_FILE:
        add(b, "--perms", octal(b->arena, mount->mode));
        add_input(b, "--ro-bind-data", mount->text, strlen(mount->text));
        add(b, path);
        break;
    case MOUNT_PROC:
        add(b, "--proc", path);
        if (plan->stays_root)
            vec_push(b->arena, remount_ro, path);
        break;
    case MOUNT_MQUEUE:
        add(b, "--mqueue", path);
        break;
    case MOUNT_DEVICE:
        add(b, "--dev-bind", mount->source, path);
        break;
    case MOUNT_TMPFS:
        if (size != UNLIMITED)
            add(b, "--size", text_format(b->arena, "%" PRId64, size));
        add(b, "--perms", octal(b->arena, mount->mode), "--tmpfs", path);
        break;
    case MOUNT_OVERLAY:
        add(b, "--overlay-src", mount->source);
        if (rule_is_scratch_home(mount) && b->for_launch)
            add(b, "--overlay", bwrap_layer(plan, mount, ""), bwrap_layer(plan, mount, ".work"),
                path);
        else
            add(b, "--tmp-overlay", path);
        if (rule_is_scratch_home(mount) && !mount->link_name)
            add_home_entries(b, plan, mount, remount_ro);
        break;
    case MOUNT_HIDE:
        /* A device on a nodev mount cannot be opened, so the mask never reads as empty. */
        if (!S_ISDIR(mount->mode)) {
            add(b, "--ro-bind", "/dev/null", path);
            break;
        }
        add(b, "--perms", mount->has_children ? "0311" : "0000", "--tmpfs", path);
        vec_push(b->arena, remount_ro, path);
        break;
    default:
        add(b, mount->kind == MOUNT_WRITE ? "--bind" : "--ro-bind", mount->source, path);
    }
}

/* A shell has descriptors only for the four generated files of /etc; see bwrap_shell_command.
 * The others are heap wrappers and copies of configuration files, which isolate nothing. */
static bool is_extra_file(const struct rule *mount)
{
    return mount->kind == MOUNT_TEXT_FILE && (mount->mode & S_IXUSR || mount->forced);
}

struct bwrap_line bwrap_describe(const struct plan *plan, bool for_launch)
{
    struct builder b = {.arena = plan->arena, .for_launch = for_launch};
    const struct spec_options *options = &plan->spec.options;
    add(&b, for_launch ? plan->helper : "bwrap", "--unshare-user", "--unshare-pid", "--unshare-ipc",
        "--unshare-uts");
    if (plan->network != NETWORK_HOST)
        add(&b, "--unshare-net");
    /* From a cgroup namespace of its own, init could not put the command in the run's group. */
    if (!plan->cgroup_path)
        add(&b, "--unshare-cgroup");
    add(&b, "--uid", text_format(b.arena, "%u", (unsigned)options->uid), "--gid",
        text_format(b.arena, "%u", (unsigned)options->gid), "--hostname",
        plan->spec.namespaces.hostname, "--cap-drop", "ALL");
    for (unsigned bit = 0; bit < 64; bit++)
        if (options->capabilities >> bit & 1)
            add(&b, "--cap-add", capability_name(b.arena, bit));

    strings remount_ro = {0};
    vec_each (mount, &plan->mounts)
        if (!comes_with_dev(plan, mount) && (for_launch || !is_extra_file(mount)))
            add_mount(&b, plan, mount, &remount_ro);
    vec_each (path, &remount_ro)
        add(&b, "--remount-ro", *path);
    return b.line;
}

static const char *printf_command(struct arena *arena, const struct bwrap_input *input)
{
    struct buffer text = {0};
    buffer_format(arena, &text, "printf '");
    for (size_t i = 0; i < input->length; i++) {
        unsigned char byte = (unsigned char)input->bytes[i];
        if (byte >= ' ' && byte <= '~' && !strchr("'%\\-", byte))
            buffer_add(arena, &text, &byte, 1);
        else
            buffer_format(arena, &text, "\\%03o", byte);
    }
    return text_format(arena, "%s'", text.data);
}

/* A POSIX shell has only descriptors 0 to 9, and can feed one only through a pipe. So standard
 * input is saved on 9 while each input is piped in and moved to a descriptor of its own. There are
 * at most six inputs: four files of /etc and two filters. */
const char *bwrap_shell_command(const struct plan *plan)
{
    struct builder b = {.arena = plan->arena, .line = bwrap_describe(plan, false)};
    struct arena *arena = plan->arena;
    for (size_t i = 0; i < MAX_FILTERS; i++)
        if (plan->spec.filters[i].bytes > 0)
            add_input(&b, "--add-seccomp-fd", plan->spec.filters[i].code,
                      plan->spec.filters[i].bytes);
    add(&b, "--die-with-parent", "--new-session", "--chdir", plan->spec.workdir, "--");
    strings_add_all(arena, &b.line.arguments, plan->spec.argv.items);
    if (plan->spec.argv.count == 0)
        add(&b, "/bin/sh");
    for (size_t i = 0; i < b.line.inputs.count; i++)
        b.line.arguments.items[b.line.inputs.items[i].argument] = text_format(arena, "%zu", i + 3);

    struct buffer text = {0};
    buffer_format(arena, &text, "env -i");
    vec_each (variable, &plan->variables)
        buffer_format(arena, &text, " %s=%s", text_shell_word(arena, variable->name),
                      variable->inherited ? text_format(arena, "\"$(printenv %s)\"",
                                                        text_shell_word(arena, variable->name))
                                          : text_shell_word(arena, variable->value));
    vec_each (word, &b.line.arguments)
        buffer_format(arena, &text, "%s%s", text_starts(*word, "--") ? " \\\n    " : " ",
                      text_shell_word(arena, *word));
    const char *command = text_format(arena, "%s <&9 9<&-", text.data);
    for (size_t i = 0; i < b.line.inputs.count; i++)
        command = text_format(arena, "%s | {\n%s\n} %zu<&0",
                              printf_command(arena, &b.line.inputs.items[i]), command, i + 3);
    vec_each (creation, &plan->view.creations)
        command = text_format(arena, "mkdir -p %s &&\n%s", text_shell_word(arena, creation->path),
                              command);
    return text_format(arena, "{\n%s\n} 9<&0\n", command);
}

/* The Linux capabilities that a policy may name; see linux_capabilities.h. */
#include "policy/linux_capabilities.h"

#include "base/text.h"
#include "policy/value.h"

#include <ctype.h>

/* In numerical order, from capabilities(7). Those marked ! are refused: they either give control
 * over mounts, init, limits or the host's files, or misleadingly have no effect in a user
 * namespace. */
static const char all[] =
    "chown dac_override dac_read_search fowner fsetid kill setgid setuid setpcap !linux_immutable "
    "net_bind_service net_broadcast net_admin net_raw ipc_lock ipc_owner !sys_module !sys_rawio "
    "sys_chroot !sys_ptrace !sys_pacct !sys_admin !sys_boot !sys_nice !sys_resource !sys_time "
    "!sys_tty_config !mknod lease audit_write !audit_control !setfcap !mac_override !mac_admin "
    "!syslog !wake_alarm !block_suspend !audit_read !perfmon !bpf !checkpoint_restore";

bool capability_find(const char *name, int64_t *number, struct error *error)
{
    AUTO_ARENA struct arena arena = {0};
    strings names = text_split(&arena, all, " ");
    strings allowed = {0};
    vec_each (known, &names) {
        *number = known - names.items;
        bool refused = **known == '!';
        if (text_equal(*known + refused, name))
            return !refused ||
                   fail(error,
                        "%s could undo the sandbox, so it cannot be kept; for mounts and "
                        "namespaces of the command's own, set nested = yes",
                        name);
        if (!refused)
            vec_push(&arena, &allowed, *known);
    }
    return fail(error, "unknown capability \"%s\"%s; these can be kept: %s", name,
                value_suggestion(&arena, name, &allowed), text_join(&arena, &allowed, ", "));
}

const char *capability_name(struct arena *arena, unsigned number)
{
    const char *known = text_split(arena, all, " ").items[number];
    char *name = text_format(arena, "cap_%s", known + (*known == '!'));
    for (char *at = name; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    return name;
}

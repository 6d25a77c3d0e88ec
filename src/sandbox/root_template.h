/* The root template: a read-only tree of mounts that the runs of a batch have in common, with the
 * system's files, the devices and every mount point. Each run takes a copy of it. The first init
 * that needs it builds it, before any command exists, and the supervisor keeps it. */
#pragma once

#include "spec/spec.h"

struct root_template {
    struct arena arena;
    struct buffer description; /* of the last run's root */
    int fd;                    /* -1 until it is built */
};

#define ROOT_TEMPLATE_INIT ((struct root_template){.fd = -1})

/* Whether a run's root is to be a copy of the template. Building one has a cost, so this is false
 * until a second run in a row has the same mounts. Runs in the supervisor. */
bool root_template_matches(struct root_template *root_template, const struct namespaces *ns);

void root_template_discard(struct root_template *root_template);

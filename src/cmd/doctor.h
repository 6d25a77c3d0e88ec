/* sbx doctor: what this machine can enforce, and how to get the rest. */
#pragma once

#include "backend/backend.h"

enum health {
    HEALTH_WORKS,
    HEALTH_MISSING,
    HEALTH_NOT_TRIED
};

struct finding {
    const char *name;
    enum health health;
    const char *detail; /* what it gives; or the cause, if it is missing or was not tried */
    const char *fix;    /* NULL unless it is missing */
};

struct checkup {
    struct arena *arena;
    VEC(struct finding) findings;
    struct machine machine; /* with every failure that the trials found */
};

/* Tries each of this system's facilities. */
void doctor_examine(struct checkup *checkup);

/* Adds a finding: that it works and gives `use`, unless there is a `cause`. */
void doctor_note(struct checkup *checkup, const char *name, const char *use, const char *cause,
                 const char *fix);

/* Adds the finding of a trial launch, and returns whether the back end works. */
bool doctor_try_backend(struct checkup *checkup, const struct backend *backend,
                        bool has_namespaces);

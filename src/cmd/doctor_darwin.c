/* What sbx doctor tries on macOS; see doctor.h. */
#include "cmd/doctor.h"

void doctor_examine(struct checkup *checkup)
{
    for (const struct backend *const *backend = backends; *backend; backend++)
        if ((*backend)->launch && (*backend)->isolates)
            doctor_try_backend(checkup, *backend, false);
}

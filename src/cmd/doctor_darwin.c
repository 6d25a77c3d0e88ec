/* What sbx doctor tries on macOS; see doctor.h. */
#include "cmd/doctor.h"

#include "run/probe.h"

void doctor_examine(struct checkup *checkup)
{
    probe_machine(checkup->arena, BACKEND_SEATBELT, &checkup->machine);
    doctor_note(checkup, "seatbelt", "the back end starts",
                checkup->machine.broken[BACKEND_SEATBELT],
                "run sbx outside any other sandbox, since Seatbelt profiles do not nest");
}

"""The exceptions, and the warning about unapplied changes."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._results import Applied, Report


class Error(Exception):
    """The base class. Raised as it is if sbx is missing or was killed, or a client is closed."""

    def __str__(self) -> str:
        return str(self.args[0]) if self.args else ""


class Refused(Error):
    """sbx refused the policy or the request, or failed. `report` is the report, if any."""

    def __init__(self, message: str, report: "Report | None" = None) -> None:
        super().__init__(message, report)
        self.report = report


class ApplyRefused(Refused):
    """Some changes were not applied. `applied` says what became of each change."""

    def __init__(self, message: str, applied: "Applied") -> None:
        super().__init__(message)
        self.args = (message, applied)
        self.applied = applied


class CommandFailed(Error):
    """A checked command or evaluation did not end as "ok". `report` says how it did end."""

    def __init__(self, message: str, report: "Report") -> None:
        super().__init__(message, report)
        self.report = report


class Denied(CommandFailed):
    """Under `fail_on_denial`, the command tried something that the policy forbids."""


class LimitExceeded(CommandFailed):
    """The command passed the limit that `report.verdict` names."""


class TimedOut(LimitExceeded):
    """The command passed `timeout` or `cpu_time`."""


class UnappliedChangesWarning(UserWarning):
    """A closed session was stopped and kept, because removing it would lose work."""


BY_VERDICT: dict[str, type[CommandFailed]] = {
    "denied": Denied,
    "timeout": TimedOut,
    "cpu_time": TimedOut,
    "memory": LimitExceeded,
    "output_size": LimitExceeded,
    "file_size": LimitExceeded,
}

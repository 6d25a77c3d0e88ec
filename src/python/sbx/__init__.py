"""Run commands and Python code in a sandbox, through the sbx executable.

    report = sbx.run(["make", "test"], policy="ci", timeout=600, check=True)

Keyword arguments are the keys of sbx.ini(5). sbx.aio has the same for asyncio. No sandbox outlives
this process. See sbx-python(7).
"""

from . import aio
from ._blocking import Interpreter, Session, batch, run
from ._errors import (
    ApplyRefused, CommandFailed, Denied, Error, LimitExceeded, Refused, TimedOut,
    UnappliedChangesWarning,
)
from ._options import (
    BatchOptions, CommandKeys, ExecOptions, Keys, Options, RunOptions, SessionOptions,
)
from ._results import (
    Applied, Artifact, Change, Checkpoint, CodeError, Denial, Diff, Evaluation, Job, Log, Output,
    ProcessInfo, Report, Stats,
)

__all__ = [
    "Applied", "ApplyRefused", "Artifact", "BatchOptions", "Change", "Checkpoint", "CodeError",
    "CommandFailed", "CommandKeys", "Denial", "Denied", "Diff", "Error", "Evaluation",
    "ExecOptions", "Interpreter", "Job", "Keys", "LimitExceeded", "Log", "Options", "Output",
    "ProcessInfo", "Refused", "Report", "RunOptions", "Session", "SessionOptions", "Stats",
    "TimedOut", "UnappliedChangesWarning", "aio", "batch", "run",
]

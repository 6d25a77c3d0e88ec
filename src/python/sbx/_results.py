"""What sbx answers, as dataclasses. The manual describes each field."""

import dataclasses
import functools
import typing
from base64 import b64decode
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from . import _errors


@dataclass(frozen=True, kw_only=True)
class Record:
    """A JSON object from sbx. `raw` is all of it, with the fields of newer releases."""

    raw: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)

    @classmethod
    def from_json(cls, raw: Mapping[str, Any]) -> Self:
        """Make one from a parsed object."""
        values = {}
        kind: type = cls
        for name, nested in _nested_records(kind).items():
            if name in raw:
                value = raw[name]
                if nested and isinstance(value, list):
                    value = [nested.from_json(item) for item in value]
                elif nested and value is not None:
                    value = nested.from_json(value)
                values[name] = value
        return cls(**{**values, "raw": raw})


def _record_in(hint: object) -> type[Record] | None:
    if isinstance(hint, type) and issubclass(hint, Record):
        return hint
    return next(filter(None, map(_record_in, typing.get_args(hint))), None)


@functools.cache
def _nested_records(cls: type) -> dict[str, type[Record] | None]:
    hints = typing.get_type_hints(cls)
    return {each.name: _record_in(hints[each.name]) for each in dataclasses.fields(cls)}


@dataclass(frozen=True, kw_only=True)
class Change(Record):
    """A changed path. A report, a diff and an apply each fill their own fields."""

    path: str
    change: str
    type: str
    size: int | None = None
    modified_at: str | None = None
    binary: bool | None = None
    insertions: int | None = None
    deletions: int | None = None
    patch: str | None = None
    note: str | None = None
    result: str | None = None
    reason: str | None = None


@dataclass(frozen=True, kw_only=True)
class Artifact(Record):
    """A file from $SBX_ARTIFACTS, or a plot or a piece of HTML from an Interpreter."""

    mime: str
    base64: str = field(repr=False)
    name: str | None = None

    @property
    def data(self) -> bytes:
        """The content."""
        return b64decode(self.base64)


@dataclass(frozen=True, kw_only=True)
class Denial(Record):
    """Something that the sandbox refused. `allow` is the policy line that would allow it."""

    kind: str
    target: str | None = None
    count: int = 1
    allow: str | None = None
    program: str | None = None
    survived: bool = False


@dataclass(frozen=True, kw_only=True)
class Report(Record):
    """How a command ended; see sbx-report(5)."""

    verdict: str
    exit_code: int | None = None
    signal: int | None = None
    message: str | None = None
    stdout: str = ""
    stderr: str = ""
    stdout_truncated: bool = False
    stderr_truncated: bool = False
    stdout_bytes: int | None = None
    stderr_bytes: int | None = None
    started_at: str | None = None
    finished_at: str | None = None
    wall_seconds: float | None = None
    cpu_seconds: float | None = None
    user_seconds: float | None = None
    system_seconds: float | None = None
    peak_memory_bytes: int | None = None
    limits_hit: list[str] = field(default_factory=list)
    backend: str | None = None
    enforced: dict[str, str] = field(default_factory=dict)
    waived: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    changes: list[Change] | None = None
    artifacts: list[Artifact] = field(default_factory=list)
    blocked: list[Denial] = field(default_factory=list)
    audit: dict[str, int] | None = None
    id: str | float | None = None
    line: int | None = None
    skipped_for: str | None = None
    interactor: "Report | None" = None
    first_to_exit: str | None = None

    @property
    def ok(self) -> bool:
        """Whether the verdict is "ok"."""
        return self.verdict == "ok"

    @property
    def stdout_data(self) -> bytes:
        """The captured standard output, byte for byte."""
        return b64decode(self.raw.get("stdout_base64", "")) or self.stdout.encode()

    @property
    def stderr_data(self) -> bytes:
        """The captured standard error, byte for byte."""
        return b64decode(self.raw.get("stderr_base64", "")) or self.stderr.encode()

    def check(self) -> Self:
        """Return this report if it is ok, and otherwise raise the exception for its verdict."""
        if self.ok:
            return self
        if self.verdict == "error":
            raise _errors.Refused(self.message or "sbx refused", self)
        raise _errors.BY_VERDICT.get(self.verdict, _errors.CommandFailed)(self._explain(), self)

    def _explain(self) -> str:
        lines = [self.message or self.verdict, *self.stderr[-2000:].splitlines()[-10:]]
        lines += [f"refused: {denial.kind} {denial.target}" for denial in self.blocked[:10]]
        return "\n".join(map(_printable, lines))


def _printable(text: str) -> str:
    """Escape control characters, since a traceback goes to a terminal."""
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


@dataclass(frozen=True, kw_only=True)
class CodeError(Record):
    """The exception that evaluated code raised."""

    type: str
    message: str = ""
    line: int | None = None
    traceback: str | None = None


@dataclass(frozen=True, kw_only=True)
class Evaluation(Report):
    """An Interpreter's reply. `result`, `error` and `outputs` are the code's own claims."""

    result: Any = None
    result_repr: str | None = None
    error: CodeError | None = None
    outputs: list[Artifact] = field(default_factory=list)
    restarted: bool = False

    def _explain(self) -> str:
        if self.error and self.verdict == "exit":
            return _printable(f"{self.error.type}: {self.error.message[:2000]}")
        return super()._explain()


@dataclass(frozen=True)
class Output:
    """A piece of a running command's output. `text` never ends in half a character."""

    stream: Literal["stdout", "stderr"]
    data: bytes
    text: str


@dataclass(frozen=True, kw_only=True)
class Diff(Record):
    """A session's unapplied changes."""

    directory: str
    changes: list[Change]
    insertions: int = 0
    deletions: int = 0

    @property
    def patch(self) -> str:
        """All of them as a unified diff."""
        return "".join(change.patch or "" for change in self.changes)


@dataclass(frozen=True, kw_only=True)
class Applied(Record):
    """What Session.apply() made of each change."""

    directory: str
    changes: list[Change]
    dry_run: bool = False
    saved_in: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Checkpoint(Record):
    """A recorded state of a session's overlays."""

    label: str
    created_at: str
    consistent: bool


@dataclass(frozen=True, kw_only=True)
class ProcessInfo(Record):
    """A process of a session, with the ids that it has inside."""

    pid: int
    parent: int
    threads: int
    wall_seconds: float
    cpu_seconds: float
    memory_bytes: int
    command: list[str]


@dataclass(frozen=True, kw_only=True)
class Stats(Record):
    """What a session uses."""

    name: str
    state: str
    directory: str
    commands: int | None = None
    running: int | None = None
    processes: int | None = None
    cpu_seconds: float | None = None
    memory_bytes: int | None = None
    tmp_bytes: int | None = None
    overlay_bytes: int | None = None


@dataclass(frozen=True, kw_only=True)
class Job(Record):
    """A background command of a session. `state` is "running" or "ended"."""

    id: str
    state: str
    command: list[str]
    pid: int | None = None
    status: int | None = None


@dataclass(frozen=True, kw_only=True)
class Log(Record):
    """A job's output and error so far. Pass `next_offset` to get only what follows."""

    state: str
    output: str
    dropped_bytes: int
    next_offset: int

"""Sessions; see sbx-session(1)."""

import dataclasses
import inspect
import json
import os
import signal as signals
import traceback
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Self, Unpack

from ._errors import ApplyRefused, Error, Refused, UnappliedChangesWarning
from ._guard import Guard
from ._interpreter import Interpreter
from ._options import (
    Command, CommandKeys, ExecOptions, Path, SessionOptions, checked_flags, command_words, flags,
)
from ._process import Launcher, Process
from ._results import Applied, Checkpoint, Diff, Job, Log, ProcessInfo, Report, Stats
from ._run import Input, Stream, checked, run_command, start_command
from ._waiting import Lock

# What the guard does for a session that was never closed; $1 is sbx and $2 the name. `close`
# refuses, and says so, if there are unapplied changes.
_ABANDON = """
"$1" session stop -- "$2" || exit
case $("$1" session checkpoints --json -- "$2" 2>/dev/null) in
*'"label"'*) echo "sbx: the session \\"$2\\" was stopped, and is kept for its checkpoints" >&2 ;;
*) exec "$1" session close -- "$2" ;;
esac
"""


def _new_name() -> str:
    return f"python-{os.getpid()}-{os.urandom(4).hex()}"


def _level_of_caller() -> int:
    """The `stacklevel` at which this function's caller finds code outside the package."""
    for level, (frame, _) in enumerate(traceback.walk_stack(inspect.currentframe())):
        if frame.f_globals.get("__package__") != __package__:
            return level
    return 1


class Session:
    """One sandbox for many commands. Its files, processes and network last between them.

    Keywords are keys of sbx.ini(5), and `policy`, `step` and `idle`. Without a `name` it gets a
    unique one. With `attach`, it takes over the existing session of that name.
    """

    def __init__(
        self, name: str | None = None, *, attach: bool = False, **options: Unpack[SessionOptions]
    ) -> None:
        policy_flags = checked_flags(options, SessionOptions)
        if attach and (name is None or policy_flags):
            raise TypeError("attach needs a name, and takes no policy: the session has its own")
        if name is not None and name.startswith("-"):
            raise ValueError(f"a session's name cannot start with a dash: {name!r}")
        self.name = _new_name() if name is None else name
        self._named = name is not None
        self._attach = attach
        self._launcher = Launcher.from_options(options)
        self._lock = Lock()
        self._closed = False
        self._owner = os.getpid()
        self._creation = ["open", *policy_flags, "--", self.name]

    async def _call(self, launcher: Launcher, words: Sequence[str]) -> bytes:
        async with Process(launcher, ["session"], words) as process:
            if await process.finish() != 0:
                raise process.failure()
            process.log_messages()
            return bytes(process.received["stdout"])

    async def _exists(self, launcher: Launcher) -> bool:
        listed = json.loads(await self._call(launcher, ["list", "--json"]))
        return any(session["name"] == self.name for session in listed["sessions"])

    async def open(self) -> Self:
        """Start the sandbox. `async with` and the first use do so too."""
        async with self._lock.held():
            if self._closed:
                raise Error(f"the session {self.name!r} is closed")
            if self._launcher.guard is None:
                await self._create()
        return self

    async def _create(self) -> None:
        # The guard comes first, so it must not be given the name of somebody else's session.
        if self._named and await self._exists(self._launcher) != self._attach:
            raise Refused(f"there is no session {self.name!r}" if self._attach else
                          f"the session {self.name!r} exists; pass attach=True to use it")
        guard = Guard(_ABANDON, self._launcher.executable, self.name)
        guarded = dataclasses.replace(self._launcher, guard=guard)
        try:
            if not self._attach:
                await self._call(guarded, self._creation)
        except Refused:
            guard.dismiss()
            raise
        except BaseException:
            guard.fire()
            raise
        self._launcher = guarded

    async def __aenter__(self) -> Self:
        return await self.open()

    async def __aexit__(self, kind: type[BaseException] | None, *details: object) -> None:
        await self._close(discard=False, keep_checkpoints=kind is not None)

    async def close(self, *, discard: bool = False) -> None:
        """End the sandbox, and remove the session with its checkpoints.

        Unless `discard` is true, a session with unapplied changes is stopped and kept instead,
        with an UnappliedChangesWarning. A later close(discard=True) removes it.
        """
        await self._close(discard, keep_checkpoints=False)

    async def _close(self, discard: bool, keep_checkpoints: bool) -> None:
        if os.getpid() != self._owner:
            return  # a forked child leaves the session to its parent
        async with self._lock.held():
            guard = self._launcher.guard
            was_closed, self._closed = self._closed, True
            if guard is None or (was_closed and not discard):
                return
            unguarded = dataclasses.replace(self._launcher, guard=None)
            try:
                guard.terminate_group()  # a command that is about to start would start it again
                kept_for = await self._remove(unguarded, discard, keep_checkpoints)
                guard.dismiss()
            finally:
                guard.fire()
            if kept_for is None:
                self._launcher = unguarded
                return
        warnings.warn(f"the session {self.name!r} was stopped and kept: {kept_for}",
                      UnappliedChangesWarning, stacklevel=_level_of_caller())

    async def _remove(
        self, launcher: Launcher, discard: bool, keep_checkpoints: bool
    ) -> str | None:
        """Stop the session and remove it, or return the reason for keeping it."""
        try:
            if keep_checkpoints and await self._has_checkpoints(launcher):
                reason = "it has checkpoints, and its block ended with an exception"
            else:
                await self._call(launcher, ["close", *flags({"discard": discard}), self.name])
                return None
        except Refused as refusal:
            if discard and await self._exists(launcher):
                raise
            reason = str(refusal)
        if not await self._exists(launcher):
            return None  # closed by `idle`, or from outside
        await self._call(launcher, ["stop", self.name])
        return reason

    async def _has_checkpoints(self, launcher: Launcher) -> bool:
        try:
            listed = await self._call(launcher, ["checkpoints", "--json", self.name])
        except Refused:
            return False  # it has no overlay
        return bool(json.loads(listed)["checkpoints"])

    async def _ask(self, verb: str, *words: Path, **options: object) -> Mapping[str, Any]:
        """Run a verb, and parse its answer. A verb may fail and answer all the same."""
        await self.open()
        arguments = ["--json", *flags(options), "--", self.name]
        arguments += [os.fspath(word) for word in words]
        async with Process(self._launcher, ["session", verb], arguments) as process:
            status = await process.finish()
            if not process.received["stdout"].endswith(b"\n"):
                raise process.failure()
            answer: dict[str, Any] = json.loads(process.received["stdout"])
            if status != 0 and verb == "apply":
                raise ApplyRefused(process.take_messages(), Applied.from_json(answer))
            if status != 0 and verb != "wait":
                raise process.failure()
            process.log_messages()
            return answer

    async def run(
        self, command: Command, *, input: Input = None, check: bool = False, capture: bool = True,
        **options: Unpack[ExecOptions],
    ) -> Report:
        """Run a command, as sbx.run() does. It can tighten the session's limits."""
        words = checked_flags(options, ExecOptions)
        await self.open()
        verb = ["session", "exec", self.name]
        return await run_command(self._launcher, verb, words, command, input, check, capture)

    def stream(
        self, command: Command, *, input: Input = None, check: bool = False,
        **options: Unpack[ExecOptions],
    ) -> Stream:
        """Like run(), but yield the output as it is written."""
        words = checked_flags(options, ExecOptions)

        async def start() -> Process:
            await self.open()
            verb = ["session", "exec", self.name]
            return await start_command(self._launcher, verb, words, command, input)

        return Stream(start, check)

    async def interpreter(self, **options: Unpack[CommandKeys]) -> Interpreter:
        """Start an Interpreter that shares the session's files and network."""
        words = checked_flags(options, CommandKeys)
        await self.open()
        python = Interpreter(executable=self._launcher.executable)
        python._launcher = self._launcher
        python._arguments = [f"--session={self.name}", *words]
        return await python.open()

    async def start(self, command: Command, **options: Unpack[CommandKeys]) -> str:
        """Start a command in the background, and return the job's id."""
        words = ["exec", self.name, "--detach", *checked_flags(options, CommandKeys)]
        await self.open()
        return (await self._call(self._launcher, words + command_words(command))).decode().strip()

    async def jobs(self) -> list[Job]:
        """List the background jobs, running and ended."""
        return [Job.from_json(job) for job in (await self._ask("jobs"))["jobs"]]

    async def logs(self, job: str, *, offset: int = 0) -> Log:
        """Return what a job has written, from the byte `offset` on."""
        return Log.from_json(await self._ask("logs", job, offset=offset))

    async def wait(self, job: str, *, check: bool = False) -> Report:
        """Wait for a job's end. Its output is in logs(), not in the report."""
        return checked(Report.from_json((await self._ask("wait", job))["report"]), check)

    async def kill(
        self, target: str | int | None = None, *, signal: signals.Signals | int | str | None = None
    ) -> None:
        """End a job, a process with its descendants, or everything; or only send `signal`."""
        number = int(signal) if isinstance(signal, int) else signal
        await self._ask("kill", *([] if target is None else [str(target)]), signal=number)

    async def processes(self) -> list[ProcessInfo]:
        """List the processes."""
        return [ProcessInfo.from_json(each) for each in (await self._ask("ps"))["processes"]]

    async def stats(self) -> Stats:
        """Return the session's state, and what it uses."""
        return Stats.from_json(await self._ask("stats"))

    async def allow(self, *hosts: str) -> None:
        """Let a session that has the proxy reach more hosts."""
        await self._ask("allow", *hosts)

    async def publish(self, port: int, host_port: int | None = None) -> int:
        """Offer a port on the host's loopback, and return its number there."""
        item = str(port) if host_port is None else f"{host_port}:{port}"
        return int((await self._ask("publish", item))["host_port"])

    async def stop(self) -> None:
        """End the sandbox, but keep the overlays. The next command starts it again."""
        await self.open()
        await self._call(self._launcher, ["stop", self.name])

    async def diff(
        self, *paths: Path, since: str | None = None, stat: bool = False,
        exclude_ignored: bool = False,
    ) -> Diff:
        """Return the unapplied changes, or those since a checkpoint. `stat` omits the patches."""
        return Diff.from_json(
            await self._ask("diff", *paths, since=since, stat=stat, exclude_ignored=exclude_ignored)
        )

    async def apply(
        self, *paths: Path, force: bool = False, atomic: bool = False, merge: bool = False,
        dry_run: bool = False,
    ) -> Applied:
        """Make the changes on the host. Raises ApplyRefused if any is refused."""
        return Applied.from_json(await self._ask(
            "apply", *paths, force=force, atomic=atomic, merge=merge, dry_run=dry_run, quiet=True
        ))

    async def revert(self, *paths: Path) -> int:
        """Drop the changes at or under the paths, and return their number."""
        return int((await self._ask("revert", *paths, quiet=True))["reverted"])

    async def checkpoint(self, label: str) -> Checkpoint:
        """Record the state of the overlays."""
        return Checkpoint.from_json(await self._ask("checkpoint", label))

    async def checkpoints(self) -> list[Checkpoint]:
        """List the checkpoints, oldest first."""
        listed = (await self._ask("checkpoints"))["checkpoints"]
        return [Checkpoint.from_json(each) for each in listed]

    async def remove_checkpoint(self, label: str) -> None:
        """Remove a checkpoint."""
        await self._ask("checkpoint", label, remove=True)

    async def restore(self, label: str) -> Checkpoint:
        """Return the overlays to a checkpoint. Changes that no checkpoint holds are lost."""
        return Checkpoint.from_json(await self._ask("restore", label))

    async def fork(self, label: str | None = None, *, name: str | None = None) -> "Session":
        """Open an independent copy of the session, as it is or as it was at a checkpoint."""
        await self.open()
        copy = Session(name, executable=self._launcher.executable, cwd=self._launcher.cwd)
        copy._creation = ["fork", "--", self.name, copy.name, *([] if label is None else [label])]
        return await copy.open()

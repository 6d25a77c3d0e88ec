"""Starts the sbx executable, and exchanges bytes with it."""

import io
import logging
import os
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Self

from ._errors import Error, Refused
from ._guard import Guard, private_pipe, shared_guard
from ._options import Options
from ._waiting import exit_status, ready

Channel = Literal["stdout", "stderr", "report"]

_log = logging.getLogger("sbx")


@dataclass(frozen=True)
class Launcher:
    """Which sbx to start, where, and under which guard."""

    executable: str
    cwd: str
    guard: Guard | None = None

    @classmethod
    def from_options(cls, options: Options) -> "Launcher":
        """Resolve `executable` and `cwd`, so that a later chdir changes neither."""
        name = os.fspath(options.get("executable") or "sbx")
        found = shutil.which(name)
        if found is None:
            raise Error(f"cannot find the executable {name!r}; install sbx, or pass executable=")
        return cls(os.path.abspath(found), os.path.abspath(options.get("cwd") or "."))


class Process:
    """A running sbx. Leaving its `async with` block ends it, and its sandbox with it.

    With `report`, --report-fd is put in front of `arguments`. Standard input gets the pieces of
    `feed` as it has room for them, and then end of file; with None, it stays open for send().
    """

    def __init__(
        self, launcher: Launcher, verb: Sequence[str], arguments: Sequence[str],
        feed: Iterable[bytes] | None = (), report: bool = False,
    ) -> None:
        self._feed: Iterator[bytes] | None = None if feed is None else iter(feed)
        self._unsent = memoryview(b"")
        self._scanned = 0
        self._readers: dict[Channel, io.FileIO] = {}
        self.received: dict[Channel, bytearray] = {}
        channels: list[Channel] = ["stdout", "stderr", "report"]
        theirs: list[int] = []
        reader, self._stdin = private_pipe()
        try:
            theirs.append(reader)
            os.set_blocking(self._stdin.fileno(), False)
            for channel in channels if report else channels[:2]:
                reader, writer = os.pipe()
                theirs.append(writer)
                self._readers[channel] = io.FileIO(reader)
                self.received[channel] = bytearray()
                os.set_blocking(reader, False)
            report_flag = [f"--report-fd={fd}" for fd in theirs[3:]]
            with (launcher.guard or shared_guard()).joining() as group:
                self._child = subprocess.Popen(
                    [launcher.executable, *verb, *report_flag, *arguments],
                    stdin=theirs[0], stdout=theirs[1], stderr=theirs[2], pass_fds=theirs[3:],
                    cwd=launcher.cwd, process_group=group,
                )
        except BaseException:
            self._close_pipes()
            raise
        finally:
            for fd in theirs:
                os.close(fd)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    def __del__(self) -> None:
        if hasattr(self, "_child"):
            self.terminate()
            self._close_pipes()

    def _close_pipes(self) -> None:
        self._stdin.close()
        while self._readers:
            self._readers.popitem()[1].close()

    def terminate(self) -> None:
        """Ask sbx to cancel what it runs. Any thread may call this."""
        self._child.terminate()

    async def close(self) -> None:
        """End sbx and wait for it. If the wait is interrupted, the `grace` is cut short."""
        try:
            self.terminate()
            # The pipes stay open: a session's command that ended by itself, on SIGPIPE or end of
            # file, would leave its background processes running.
            self._feed, self._unsent = None, memoryview(b"")
            while self._child.poll() is None and await self.exchange():
                for buffer in self.received.values():
                    buffer.clear()
            await exit_status(self._child)
        finally:
            self._close_pipes()
            self._child.kill()
            self._child.wait()

    def send(self, data: bytes) -> None:
        """Write to standard input what fits now, and leave the rest to exchange()."""
        self._unsent = memoryview(bytes(self._unsent) + data)
        self._write()

    def end_input(self) -> None:
        """Close standard input."""
        self._stdin.close()

    def _write(self) -> None:
        if self._feed and not self._unsent and not self._stdin.closed:
            piece = next(self._feed, None)
            if piece is None:
                self._stdin.close()
            self._unsent = memoryview(piece or b"")
        try:
            if self._unsent and not self._stdin.closed:
                self._unsent = self._unsent[self._stdin.write(self._unsent) or 0:]
        except BrokenPipeError:
            self._stdin.close()  # sbx will say why, or the command has no use for the rest

    async def exchange(self) -> bool:
        """Write and read what can be, adding to `received`. False once every output has ended."""
        if not self._readers:
            return False
        self._write()
        writing = not self._stdin.closed and (self._unsent or self._feed)
        await ready([pipe.fileno() for pipe in self._readers.values()],
                    [self._stdin.fileno()] if writing else [])
        for channel, pipe in list(self._readers.items()):
            data = pipe.read(1 << 16)
            if data:
                self.received[channel] += data
            elif data is not None:
                self._readers.pop(channel).close()
        return True

    async def read_line(self) -> bytes | None:
        """The next whole line of standard output, or None at its end."""
        buffer = self.received["stdout"]
        while (end := buffer.find(b"\n", self._scanned)) < 0:
            self._scanned = len(buffer)
            if not await self.exchange():
                return None
        line = bytes(buffer[:end])
        del buffer[:end + 1]
        self._scanned = 0
        return line

    async def finish(self) -> int:
        """Read everything, and return the exit status."""
        while await self.exchange():
            pass
        return await exit_status(self._child)

    def take_messages(self) -> str:
        """Remove and return what sbx has printed on standard error."""
        text = self.received["stderr"].decode(errors="replace")
        self.received["stderr"].clear()
        return "\n".join(line.removeprefix("sbx: ") for line in text.splitlines())

    def log_messages(self, known: str | None = None) -> None:
        """Pass sbx's notices and warnings to the logger "sbx", but for those in `known`."""
        for line in self.take_messages().splitlines():
            if line not in (known or ""):
                _log.warning("sbx: %s", line)

    def failure(self) -> Error:
        """The exception for an sbx that has exited without an answer."""
        status = self._child.wait()
        message = self.take_messages()
        if status == 125:
            return Refused(message or "sbx refused")
        how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        return Error(f"sbx {how} and gave no answer\n{message}".strip())

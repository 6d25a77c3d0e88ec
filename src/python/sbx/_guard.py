"""Ends sandboxes when this process dies, however it dies.

A guard is a shell that leads a process group and reads a pipe that only this process can write to.
Each sbx joins such a group before it is executed. At end of file the guard sends SIGTERM to its
group. PR_SET_PDEATHSIG would not do: it fires when the parent *thread* exits, and it cannot reach
a session's server.
"""

import contextlib
import io
import os
import signal
import subprocess
import threading
import weakref
from collections.abc import Iterator

from ._errors import Error

_SCRIPT = """
trap '' TERM HUP PIPE
exec >/dev/null
read -r dismissed && exit
kill -s TERM 0
kill -s CONT 0
"""

_lock = threading.RLock()
_pipes: weakref.WeakSet[io.FileIO] = weakref.WeakSet()
_shared: "Guard | None" = None


def private_pipe() -> tuple[int, io.FileIO]:
    """A pipe whose writing end is closed in a forked child, which would hold back end of file."""
    with _lock:
        reader, writer = os.pipe()
        pipe = io.FileIO(writer, "w")
        _pipes.add(pipe)
    return reader, pipe


def _fire(pipe: io.FileIO, shell: "subprocess.Popen[bytes]") -> None:
    pipe.close()
    shell.wait()


class Guard:
    """Fires when it is garbage collected or the process ends, and then runs `script`."""

    def __init__(self, script: str = "", *arguments: str) -> None:
        reader, self._pipe = private_pipe()
        try:
            self._shell = subprocess.Popen(
                ["/bin/sh", "-c", _SCRIPT + script, "sbx-guard", *arguments],
                stdin=reader, stdout=subprocess.PIPE, cwd="/", process_group=0,
            )
        finally:
            os.close(reader)
        if self._shell.stdout:
            with self._shell.stdout as output:
                output.read()  # ends once the shell ignores SIGTERM
        self._terminated = False
        self._finalize = weakref.finalize(self, _fire, self._pipe, self._shell)

    def is_alive(self) -> bool:
        """False once it has been dismissed or killed, and in a forked child."""
        return not self._pipe.closed and self._shell.poll() is None

    @contextlib.contextmanager
    def joining(self) -> Iterator[int]:
        """Yield the process group to start an sbx in, so that terminate_group() cannot miss it."""
        with _lock:
            if self._terminated:
                raise Error("the session is closed")
            yield self._shell.pid

    def terminate_group(self) -> None:
        """Send SIGTERM to every sbx under this guard, and let no more start."""
        with _lock:
            self._terminated = True
            if self.is_alive():
                os.killpg(self._shell.pid, signal.SIGTERM)

    def fire(self) -> None:
        """Have the guard act now, unless it has ended, and wait for it."""
        self._finalize()

    def dismiss(self) -> None:
        """End the guard without any effect."""
        if self.is_alive():
            self._pipe.write(b"\n")
        self._finalize()


def shared_guard() -> Guard:
    """The guard of everything but sessions."""
    global _shared
    with _lock:
        if _shared is None or not _shared.is_alive():
            _shared = Guard()
        return _shared


def _close_pipes_in_child() -> None:
    for pipe in _pipes:
        pipe.close()
    _lock.release()


os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_close_pipes_in_child
)

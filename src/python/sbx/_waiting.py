"""The only code that differs between the blocking interface and the one for asyncio.

Everything else is written once, as coroutines that wait only through this module. Under
run_blocking() those waits block the thread and never suspend, so no event loop is needed.
"""

import asyncio
import contextlib
import select
import subprocess
import threading
from collections.abc import AsyncIterator, Awaitable, Collection
from typing import TypeVar, cast

T = TypeVar("T")

# `loop` is the event loop, if any, that run_blocking() is holding up in this thread.
_blocked = threading.local()


def event_loop() -> asyncio.AbstractEventLoop | None:
    """The loop to wait in, or None to block."""
    try:
        loop = asyncio.get_running_loop()
    except RuntimeError:
        return None
    return None if loop is getattr(_blocked, "loop", None) else loop


def run_blocking(awaitable: Awaitable[T]) -> T:
    """Run one of this package's coroutines to its end. It works inside an event loop too."""
    outer = getattr(_blocked, "loop", None)
    _blocked.loop = event_loop() or outer
    try:
        next(awaitable.__await__())
    except StopIteration as stop:
        return cast(T, stop.value)
    finally:
        _blocked.loop = outer
    raise RuntimeError("a coroutine was suspended outside sbx.aio")


async def ready(readers: Collection[int], writers: Collection[int]) -> None:
    """Wait until one of the descriptors can be read or written."""
    loop = event_loop()
    if loop is None:
        poll = select.poll()
        for fd in (*readers, *writers):
            poll.register(fd, select.POLLIN if fd in readers else select.POLLOUT)
        poll.poll()
        return
    event = asyncio.Event()
    try:
        for fd in readers:
            loop.add_reader(fd, event.set)
        for fd in writers:
            loop.add_writer(fd, event.set)
        await event.wait()
    finally:
        for fd in readers:
            loop.remove_reader(fd)
        for fd in writers:
            loop.remove_writer(fd)


async def exit_status(child: "subprocess.Popen[bytes]") -> int:
    """Wait for a child that is about to exit."""
    delay = 0.0005
    while event_loop() and child.poll() is None:
        await asyncio.sleep(delay)
        delay = min(2 * delay, 0.05)
    return child.wait()


class Lock:
    """A lock for threads, or for the tasks of one event loop."""

    def __init__(self) -> None:
        self._threads = threading.Lock()
        self._tasks = asyncio.Lock()
        self._owner: object = None

    @staticmethod
    def _caller() -> object:
        return asyncio.current_task() if event_loop() else threading.current_thread()

    def is_mine(self) -> bool:
        """Whether the caller holds the lock already."""
        return self._owner is self._caller()

    @contextlib.asynccontextmanager
    async def held(self) -> AsyncIterator[None]:
        """Hold the lock for a block."""
        async with contextlib.AsyncExitStack() as stack:
            if event_loop():
                await stack.enter_async_context(self._tasks)
            else:
                stack.enter_context(self._threads)
            try:
                self._owner = self._caller()
                yield
            finally:
                self._owner = None

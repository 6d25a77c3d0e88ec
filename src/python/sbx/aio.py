"""sbx for asyncio: the same functions and classes as coroutines, and streamed output.

    async with sbx.aio.stream(["make", "test"], policy="ci") as running:
        async for piece in running:
            print(piece.text, end="")
    print(running.report.verdict)

Cancelling a task ends the command that it waits for. An object belongs to one event loop.
"""

from ._interpreter import Interpreter
from ._run import Stream, batch, run, stream
from ._session import Session

__all__ = ["Interpreter", "Session", "Stream", "batch", "run", "stream"]

"""A Python interpreter in a sandbox; see sbx-eval(1)."""

import inspect
import json
import os
import sys
from collections.abc import Callable, Mapping
from typing import Any, Self, Unpack

from ._errors import Error
from ._options import Options, Path, Size, Time, checked_flags, text_of
from ._process import Launcher, Process
from ._results import Evaluation
from ._run import checked, file_content, json_line
from ._waiting import Lock, event_loop

Functions = Mapping[str, Callable[..., object]]

_CANCEL = json_line({"cancel": True})


def _from_numpy(value: Any) -> object:
    """Convert numpy's arrays and numbers as sbx eval does for a result. Times would lose units."""
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(value, (numpy.ndarray, numpy.generic)) and value.dtype.kind not in "mM":
        return value.tolist()
    raise TypeError(f"cannot send a value of type {type(value).__name__} to the sandbox; "
                    "convert it to JSON's types, or pass it as text or bytes in files")


async def _answer(call: Mapping[str, Any], functions: Functions) -> bytes:
    try:
        value = functions[call["call"]](*call["args"], **call["kwargs"])
        if inspect.iscoroutine(value) and not event_loop():
            value.close()
            raise TypeError(f"{call['call']} is a coroutine function, which needs sbx.aio")
        value = await value if inspect.isawaitable(value) else value
        return json_line({"return": value}, _from_numpy)
    except Exception as error:
        message = str(error).encode(errors="replace").decode()
        return json_line({"error": {"type": type(error).__name__, "message": message}})


class Interpreter:
    """CPython in a sandbox, under the policy "untrusted" unless `policy` names another.

    Variables last from one eval() to the next. `python` is the interpreter to run inside. Other
    keywords are keys of sbx.ini(5); the time limits apply to each evaluation.
    """

    def __init__(self, *, python: Path | None = None, **options: Unpack[Options]) -> None:
        self._arguments = checked_flags(options, Options)
        self._arguments += [] if python is None else ["--", os.fspath(python)]
        self._launcher = Launcher.from_options(options)
        self._lock = Lock()
        self._process: Process | None = None
        self._owner = os.getpid()
        self._closed = False
        self._unanswered = False
        self._restarted = False

    async def open(self) -> Self:
        """Start the interpreter. `async with` and the first eval() do so too."""
        if self._process is None or self._closed:
            try:
                (await self.eval("None")).check()
            except BaseException:
                await self.close()
                raise
        return self

    async def __aenter__(self) -> Self:
        return await self.open()

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        """End the interpreter. An evaluation that another thread or task waits for raises Error."""
        if os.getpid() != self._owner:
            return  # a forked child leaves the interpreter to its parent
        self._closed = True
        if self._process and self._unanswered:
            self._process.terminate()
        if self._lock.is_mine():
            return  # called by a host function; its eval() finishes the job
        async with self._lock.held():
            process, self._process = self._process, None
            if process:
                async with process:
                    process.end_input()  # it exits as after a script, and so flushes its files
                    await process.finish()
                    process.log_messages()

    async def eval(
        self, code: str, *, inputs: Mapping[str, object] | None = None,
        functions: Functions | None = None, files: Mapping[str, object] | None = None,
        env: Mapping[str, str] | None = None, timeout: Time | None = None,
        cpu_time: Time | None = None, memory: Size | None = None,
        recursion_limit: int | None = None, type_check: bool = False, check: bool = False,
    ) -> Evaluation:
        """Run `code`. The value of its last expression is the reply's `result`.

        `inputs` become global variables. The code can call `functions`, which run here, outside
        the sandbox, with arguments of the code's choosing; it sees their exceptions' types and
        messages. `files` maps names to text or bytes. Raises Refused for a bad request, and with
        `check`, CommandFailed or a subclass unless the verdict is "ok".
        """
        if functions is not None and not isinstance(functions, Mapping):
            raise TypeError('functions must map names to functions, as in {"double": double}')
        limits = {"timeout": timeout, "cpu_time": cpu_time, "memory": memory}
        request = json_line({
            "code": code, "inputs": dict(inputs or {}), "functions": list(functions or {}),
            "files": {name: file_content(content) for name, content in (files or {}).items()},
            "env": dict(env or {}), "recursion_limit": recursion_limit, "type_check": type_check,
            **{name: text_of(limit) for name, limit in limits.items() if limit is not None},
        }, _from_numpy)
        if os.getpid() != self._owner:
            raise Error("the interpreter belongs to the process that this one was forked from")
        if self._lock.is_mine():
            raise Error("a host function cannot use the interpreter that called it")
        async with self._lock.held():
            reply = Evaluation.from_json(await self._request(request, functions or {}))
        return checked(reply, check)

    async def _request(self, request: bytes, functions: Functions) -> dict[str, Any]:
        if self._closed:
            raise Error("the interpreter is closed")
        if self._process is None:
            self._process = Process(self._launcher, ["eval"], self._arguments, feed=None)
        process = self._process
        try:
            if self._unanswered:
                self._restarted |= (await self._read_reply(process, None))["restarted"]
            self._unanswered = True
            if self._closed:  # close() may have missed the line above
                process.terminate()
            process.send(request)
            reply = await self._read_reply(process, functions)
        except BaseException:
            # KeyboardInterrupt or a cancelled task. The next request skips this one's reply.
            if not self._closed:
                process.send(_CANCEL)
            raise
        reply["restarted"] |= self._restarted
        self._restarted = False
        process.log_messages()
        return reply

    async def _read_reply(self, process: Process, functions: Functions | None) -> dict[str, Any]:
        """Answer calls, or with no `functions` cancel them, until the reply comes."""
        while (line := await process.read_line()) is not None:
            try:
                message: dict[str, Any] = json.loads(line)
            except (ValueError, RecursionError) as error:  # such as an integer of 5000 digits
                message = _unreadable(line, error)
            if "verdict" in message:
                self._unanswered = False
                return message
            process.send(_CANCEL if functions is None else await _answer(message, functions))
        await process.finish()
        failure = Error("the interpreter was closed") if self._closed else process.failure()
        self._closed = True
        await process.close()
        raise failure


def _unreadable(line: bytes, error: Exception) -> dict[str, Any]:
    """Stand in for a line with a value that json refuses. A call gets a KeyError."""
    if not line.startswith(b'{"verdict"'):
        return {"call": f"unreadable arguments: {error}"}
    return {"verdict": "error", "message": f"cannot read the result: {error}", "restarted": False}

"""Runs and batches."""

import codecs
import json
import os
import sys
from base64 import b64encode
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, Self, TypeVar, Unpack

from ._errors import Error
from ._options import BatchOptions, Command, RunOptions, checked_flags, command_words, text_of
from ._process import Launcher, Process
from ._results import Output, Report

Input = str | bytes | None
AnyReport = TypeVar("AnyReport", bound=Report)


async def start_command(
    launcher: Launcher, verb: Sequence[str], flags: list[str], command: Command, input: Input
) -> Process:
    """Start `sbx run` or `sbx session exec`, with a pipe for its report."""
    if input is not None and any(flag.startswith("--stdin=") for flag in flags):
        raise ValueError("input and stdin cannot both be given")
    feed = [input.encode() if isinstance(input, str) else input] if input else []
    return Process(launcher, verb, flags + command_words(command), feed, report=True)


def checked(report: AnyReport, check: bool) -> AnyReport:
    """Raise for a refusal, and with `check` for any other failure."""
    return report.check() if check or report.verdict == "error" else report


async def _read_report(process: Process) -> Report:
    await process.finish()
    if not process.received["report"].endswith(b"\n"):
        raise process.failure()
    report = Report.from_json(json.loads(process.received["report"]))
    process.log_messages(known=report.message)
    return report


class Stream:
    """A command whose output arrives as it is written.

    Iterate with `async for` inside `async with`; leaving the block ends the command. A command
    whose output is not read waits. sbx's own messages are part of "stderr".
    """

    def __init__(self, start: Callable[[], Awaitable[Process]], check: bool) -> None:
        self._report: Report | None = None
        self._pieces = self._read(start, check)

    async def _read(
        self, start: Callable[[], Awaitable[Process]], check: bool
    ) -> AsyncGenerator[Output, None]:
        names: list[Literal["stdout", "stderr"]] = ["stdout", "stderr"]
        decoders = {name: codecs.getincrementaldecoder("utf-8")("replace") for name in names}
        async with await start() as process:
            more = True
            while more:
                more = await process.exchange()
                for name in names:
                    data = bytes(process.received[name])
                    process.received[name].clear()
                    text = decoders[name].decode(data, final=not more)
                    if data or text:
                        yield Output(name, data, text)
            self._report = await _read_report(process)
        checked(self._report, check)

    @property
    def report(self) -> Report:
        """The report, without the output, once all of that has been read."""
        if self._report is None:
            raise Error("there is no report until the output has been read to its end")
        return self._report

    def __aiter__(self) -> AsyncGenerator[Output, None]:
        return self._pieces

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._pieces.aclose()


async def run_command(
    launcher: Launcher, verb: Sequence[str], flags: list[str], command: Command,
    input: Input, check: bool, capture: bool,
) -> Report:
    """Run a command to its end, alone or in a session."""
    if capture:
        flags = [*flags, "--capture"]
        async with await start_command(launcher, verb, flags, command, input) as process:
            return checked(await _read_report(process), check)
    async with Stream(lambda: start_command(launcher, verb, flags, command, input), check) as shown:
        async for piece in shown:
            print(piece.text, end="", file=getattr(sys, piece.stream), flush=True)
    return shown.report


async def run(
    command: Command, *, input: Input = None, check: bool = False, capture: bool = True,
    **options: Unpack[RunOptions],
) -> Report:
    """Run a list of words, or a string for /bin/sh, in a new sandbox.

    `input` is its standard input. Its output is in the report, or with `capture=False` is copied
    to sys.stdout and sys.stderr. Raises Refused if sbx refuses, and with `check`, CommandFailed
    or a subclass unless the verdict is "ok". Other keywords are keys of sbx.ini(5) and options of
    sbx(1).
    """
    flags = checked_flags(options, RunOptions)
    launcher = Launcher.from_options(options)
    return await run_command(launcher, ["run"], flags, command, input, check, capture)


def stream(
    command: Command, *, input: Input = None, check: bool = False, **options: Unpack[RunOptions]
) -> Stream:
    """Like run(), but yield the output as it is written."""
    flags = checked_flags(options, RunOptions)
    launcher = Launcher.from_options(options)
    return Stream(lambda: start_command(launcher, ["run"], flags, command, input), check)


def json_line(value: object, default: Callable[[Any], object] | None = None) -> bytes:
    """One line of JSON Lines."""
    return json.dumps(value, default=default, allow_nan=False, ensure_ascii=False).encode() + b"\n"


def file_content(content: object) -> object:
    """An entry of a job's or an evaluation's `files`."""
    return {"base64": b64encode(content).decode()} if isinstance(content, bytes) else content


def _job_value(value: object) -> object:
    if isinstance(value, bytes):
        return file_content(value)
    return os.fspath(value) if isinstance(value, os.PathLike) else text_of(value)


async def batch(
    jobs: Iterable[Mapping[str, object]], /, *, check: bool = False, **options: Unpack[BatchOptions]
) -> AsyncGenerator[Report, None]:
    """Run each job, a mapping with the fields of sbx-batch(1), and yield the reports as they come.

    The keyword `jobs` is how many run at once. A job that sbx refuses gets the verdict "error", and
    the batch goes on; with `check`, the first failure raises. Closing the generator ends the batch.
    """
    flags = checked_flags({"quiet": True, **options}, BatchOptions)
    lines = (json_line(dict(job), _job_value) for job in jobs)
    explained = False
    async with Process(Launcher.from_options(options), ["batch"], flags, lines) as process:
        while (line := await process.read_line()) is not None:
            report = Report.from_json(json.loads(line))
            explained |= report.verdict in ("error", "cancelled")
            yield report.check() if check else report
        status = await process.finish()
        if status != 0 and not (status == 125 and explained):
            raise process.failure()
        process.log_messages()

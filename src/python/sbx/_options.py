"""The keyword arguments, and their translation into flags."""

import os
from collections.abc import Mapping, Sequence
from datetime import timedelta
from decimal import Decimal
from difflib import get_close_matches
from typing import TypeAlias, TypedDict

Path: TypeAlias = str | os.PathLike[str]
Command: TypeAlias = str | Sequence[Path]
"""A list of words, or a string for /bin/sh."""
Items: TypeAlias = Path | int | Sequence[Path | int]
"""One item of a list, or several."""
Variables: TypeAlias = str | Sequence[str] | Mapping[str, Path | int | None]
"""NAME=VALUE items, or a mapping in which None stands for the caller's value."""
Time: TypeAlias = float | str | timedelta
"""Seconds, or text such as "1h30m"."""
Size: TypeAlias = int | str
"""Bytes or a count, or text such as "1.5G"."""


class CommandKeys(TypedDict, total=False):
    """The keys of sbx.ini(5) that one command of a session can set."""

    workdir: Path | None
    env: Variables | None
    timeout: Time | None
    cpu_time: Time | None
    grace: Time | None
    memory: Size | None
    file_size: Size | None
    open_files: Size | None
    stack: Size | None
    core: Size | None
    address_space: Size | None
    output_size: Size | None
    output_overflow: str | None


class Keys(CommandKeys, total=False):
    """Every key of sbx.ini(5). None leaves a key as the policy has it."""

    extends: Items | None
    discover: bool | None
    backend: str | None
    waive: Items | None
    hostname: str | None
    user: str | int | None
    root: Path | None
    home: str | None
    read: Items | None
    write: Items | None
    mount: Items | None
    overlay: Items | None
    tmpfs: Items | None
    tmp_size: Size | None
    hide: Items | None
    protect: Items | None
    program: Items | None
    device: Items | None
    cache: Items | None
    readonly: bool | None
    network: str | None
    allow_host: Items | None
    allow_request: Items | None
    secret: Items | None
    deny_host: Items | None
    allow_port: Items | None
    publish: Items | None
    allow_socket: Items | None
    pass_listener: Items | None
    env_inherit: str | None
    env_keep: Items | None
    env_drop: Items | None
    swap: Size | None
    heap: Items | None
    cpus: float | str | None
    cpuset: str | int | None
    processes: Size | None
    accounting: str | None
    cgroup: Path | None
    seccomp: Path | None
    allow_syscall: Items | None
    deny_syscall: Items | None
    capabilities: Items | None
    nested: bool | None
    allow_command: Items | None
    deny_command: Items | None
    pip: Items | None
    npm: Items | None


class Options(Keys, total=False):
    """The keys, the options of sbx(1) that choose a policy, and how to start sbx.

    `cwd` is the directory that sbx starts in, where sbx.ini is looked for and relative paths
    begin. `executable` is the sbx to use instead of the one on the PATH.
    """

    policy: Items | None
    step: str | None
    ask: Path | None
    quiet: bool
    cwd: Path | None
    executable: Path | None


class ReportOptions(TypedDict, total=False):
    """The options of sbx(1) that record more about a command."""

    changes: bool
    all_changes: bool
    artifacts: bool
    explain_denials: bool
    audit: Path | None


class StreamOptions(TypedDict, total=False):
    """Files on the host for a command's standard streams."""

    stdin: Path | None
    stdout: Path | None
    stderr: Path | None


class ExecOptions(CommandKeys, ReportOptions, StreamOptions, total=False):
    """What a command of a session takes."""


class RunOptions(Options, ReportOptions, StreamOptions, total=False):
    """What a run takes."""

    fail_on_denial: bool


class BatchOptions(Options, ReportOptions, total=False):
    """What sbx-batch(1) takes."""

    fail_on_denial: bool
    jobs: int | None
    keep_order: bool
    pin: bool
    resume: Path | None


class SessionOptions(Options, total=False):
    """What `sbx session open` takes."""

    idle: Time | None


def text_of(value: object) -> str:
    """Spell one value as sbx reads it."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, (int, float)):
        return format(Decimal(str(round(value, 9))), "f").removesuffix(".0")
    if isinstance(value, os.PathLike):
        # With ./ in front, no name is taken for a preset or a word, or for "-" (optional).
        return os.path.join(".", value)
    raise TypeError(f"expected text, a number or a path, not {type(value).__name__}")


def _assignment(name: str, value: object) -> str:
    if "=" in name:
        raise ValueError(f"env: the name {name!r} has an = in it")
    if value is None:
        return name
    return f"{name}={os.fspath(value) if isinstance(value, os.PathLike) else text_of(value)}"


def flags(options: Mapping[str, object]) -> list[str]:
    """Make flags. Each value is attached to its flag, so it cannot be read as another."""
    words = []
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if value is None or name in ("cwd", "executable"):
            continue
        if isinstance(value, bool) and name not in Keys.__annotations__:
            words += [flag] if value else []
            continue
        if name == "env" and isinstance(value, Mapping):
            value = [_assignment(*pair) for pair in value.items()]
        items = value if isinstance(value, (list, tuple, set, frozenset)) else [value]
        try:
            words += [f"{flag}={text_of(item)}" for item in items]
        except TypeError as error:
            raise TypeError(f"{name}: {error}") from None
    return words


def checked_flags(options: Mapping[str, object], allowed: type) -> list[str]:
    """Make flags, after refusing the names and lists that the TypedDict `allowed` lacks."""
    known = allowed.__annotations__
    for name, value in options.items():
        if name not in known:
            hint = "".join(f"; did you mean {near}?" for near in get_close_matches(name, known, 1))
            raise TypeError(f"unexpected keyword argument {name!r}{hint}")
        if known[name] is bool or known[name] == bool | None:
            if not isinstance(value, bool | None):
                raise TypeError(f"{name}: expected True or False, not {value!r}")
        elif isinstance(value, (list, tuple, set, frozenset)) and not is_list(name):
            raise TypeError(f"{name}: expected one value, not {type(value).__name__}")
    return flags(options)


def is_list(name: str) -> bool:
    """Whether a key or an option takes several items."""
    return Options.__annotations__.get(name) in (Items | None, Variables | None)


def command_words(command: Command) -> list[str]:
    """The end of a command line that runs `command`."""
    if isinstance(command, str):
        return [f"--shell={command}"]
    return ["--", *(os.fspath(word) for word in command)]

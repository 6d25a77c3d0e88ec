"""The blocking interface: each function and method drives its counterpart in sbx.aio."""

import functools
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, Unpack

from . import aio
from ._options import CommandKeys, Options, Path, SessionOptions
from ._waiting import run_blocking

P = ParamSpec("P")
T = TypeVar("T")
Client = TypeVar("Client", aio.Session, aio.Interpreter)

_COPIED = ("__name__", "__qualname__", "__doc__")


def _function(function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        return run_blocking(function(*args, **kwargs))

    functools.update_wrapper(call, function, _COPIED)
    return call


def _method(
    method: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]
) -> Callable[Concatenate[Any, P], T]:
    def call(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return run_blocking(method(self._client, *args, **kwargs))

    functools.update_wrapper(call, method, _COPIED)
    return call


def _generator(
    function: Callable[P, AsyncGenerator[T, None]]
) -> Callable[P, Generator[T, None, None]]:
    def call(*args: P.args, **kwargs: P.kwargs) -> Generator[T, None, None]:
        items = function(*args, **kwargs)
        try:
            while True:
                yield run_blocking(anext(items))
        except StopAsyncIteration:
            return
        finally:
            run_blocking(items.aclose())

    functools.update_wrapper(call, function, _COPIED)
    return call


run = _function(aio.run)
batch = _generator(aio.batch)


class _Wrapper(Generic[Client]):
    _client: Client

    @classmethod
    def _around(cls, client: Client) -> Self:
        wrapper = cls.__new__(cls)
        wrapper._client = client
        return wrapper

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        run_blocking(self._client.__aexit__(kind, *details))


class Interpreter(_Wrapper[aio.Interpreter]):
    __doc__ = aio.Interpreter.__doc__

    def __init__(self, *, python: Path | None = None, **options: Unpack[Options]) -> None:
        self._client = run_blocking(aio.Interpreter(python=python, **options).open())

    eval = _method(aio.Interpreter.eval)
    close = _method(aio.Interpreter.close)


class Session(_Wrapper[aio.Session]):
    __doc__ = aio.Session.__doc__

    def __init__(
        self, name: str | None = None, *, attach: bool = False, **options: Unpack[SessionOptions]
    ) -> None:
        self._client = run_blocking(aio.Session(name, attach=attach, **options).open())

    @property
    def name(self) -> str:
        """The name that `sbx session` knows it by."""
        return self._client.name

    def fork(self, label: str | None = None, *, name: str | None = None) -> "Session":
        """Open an independent copy of the session, as it is or as it was at a checkpoint."""
        return Session._around(run_blocking(self._client.fork(label, name=name)))

    def interpreter(self, **options: Unpack[CommandKeys]) -> Interpreter:
        """Start an Interpreter that shares the session's files and network."""
        return Interpreter._around(run_blocking(self._client.interpreter(**options)))

    run = _method(aio.Session.run)
    start = _method(aio.Session.start)
    jobs = _method(aio.Session.jobs)
    logs = _method(aio.Session.logs)
    wait = _method(aio.Session.wait)
    kill = _method(aio.Session.kill)
    processes = _method(aio.Session.processes)
    stats = _method(aio.Session.stats)
    allow = _method(aio.Session.allow)
    publish = _method(aio.Session.publish)
    stop = _method(aio.Session.stop)
    diff = _method(aio.Session.diff)
    apply = _method(aio.Session.apply)
    revert = _method(aio.Session.revert)
    checkpoint = _method(aio.Session.checkpoint)
    checkpoints = _method(aio.Session.checkpoints)
    remove_checkpoint = _method(aio.Session.remove_checkpoint)
    restore = _method(aio.Session.restore)
    close = _method(aio.Session.close)

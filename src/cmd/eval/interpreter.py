"""The interpreter's side of sbx eval.

Runs in the sandbox with the code, so sbx trusts nothing that it sends. It is
built into the executable; message.h describes the protocol. Modules that not
every request needs are imported where they are used, to keep start-up short.
"""
from __future__ import annotations

import sys

# A file in the working directory must not replace a module that is used here.
SEARCH_PATH = sys.path[:]
sys.path[:] = [entry for entry in sys.path if entry]

import _ast  # noqa: E402
import _thread  # noqa: E402
import json  # noqa: E402
import os  # noqa: E402

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from types import CodeType
    from typing import Any, Callable, NoReturn
    Json = dict[str, Any]
else:
    import _signal as signal

MAX_MESSAGE_BYTES = 16 << 20
MAX_VALUES = 1000000
MAX_DEPTH = 100
MAX_INTEGER_BITS = 1000
MAX_ERROR_CHARACTERS = 65536
MAX_SOURCES = 1000
OWN_FILE = "<sbx eval>"
BACKEND = "_sbx_matplotlib_backend"
EXIT_PROTOCOL_LOST = 70
encode = json.JSONEncoder(allow_nan=False, separators=(",", ":")).encode
decode = json.JSONDecoder().decode


class TypeCheckError(Exception):
    """mypy rejected the code, or could not be run."""

    lineno: int | None = None


class TooLargeError(Exception):
    """A value does not fit in one message."""


def to_json(value: object) -> str:
    """Raises TypeError or ValueError for a value that JSON would change."""
    count = characters = 0

    def plain(item: Any, depth: int) -> object:
        nonlocal count, characters
        if isinstance(item, str):
            # Checked before the text is copied, which could exhaust memory.
            characters += len(item)
            if characters > MAX_MESSAGE_BYTES:
                raise TooLargeError("a value has more than 16 MiB of text")
            item.encode()  # fails for a lone surrogate
            return item
        if isinstance(item, int) and item.bit_length() > MAX_INTEGER_BITS:
            raise ValueError("an integer is too large for JSON")
        if item is None or isinstance(item, (int, float)):
            return item
        if depth > MAX_DEPTH:
            raise ValueError("a value is circular, or nested too deeply")
        numpy = sys.modules.get("numpy")
        is_array = numpy and isinstance(item, (numpy.ndarray, numpy.generic))
        if not is_array and not isinstance(item, (list, tuple, dict)):
            raise TypeError(f"{type(item).__name__} is not a JSON type")
        if is_array and item.dtype.kind in "mM":
            raise TypeError("a time would become a number with no unit")
        if count + (item.size if is_array else len(item)) > MAX_VALUES:
            raise TooLargeError(f"a value has more than {MAX_VALUES} items")
        if is_array:
            return plain(item.tolist(), depth + 1)
        count += len(item) or 1
        if not isinstance(item, dict):
            return [plain(part, depth + 1) for part in item]
        if not all(isinstance(key, str) and "\0" not in key for key in item):
            raise TypeError("a key of a JSON object must be text")
        return {plain(key, depth): plain(part, depth + 1)
                for key, part in item.items()}

    return encode(plain(value, 0))


def import_standard(name: str) -> Any:
    """Imports a module without searching the working directory."""
    sys.path[:], path = [entry for entry in sys.path if entry], sys.path[:]
    try:
        return __import__(name)
    finally:
        sys.path[:] = path


def valid_text(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def shortened(text: str) -> str:
    half = MAX_ERROR_CHARACTERS // 2
    if len(text) > MAX_ERROR_CHARACTERS:
        text = text[:half] + "\n[...]\n" + text[-half:]
    return valid_text(text)


def to_line(message: Json) -> bytes:
    line = encode(message).encode()
    if len(line) > MAX_MESSAGE_BYTES:
        raise TooLargeError(f"the data takes {len(line)} bytes as JSON, "
                            "and the limit is 16 MiB")
    return line + b"\n"


class Channel:
    """The socket to sbx, moved off standard input."""

    def __init__(self) -> None:
        self.fd, self.out, self.err = os.dup(0), os.dup(1), os.dup(2)
        self.inodes = self.identify()
        self.unread = bytearray()
        nothing = os.open(os.devnull, os.O_RDONLY)
        os.dup2(nothing, 0)
        os.close(nothing)

    def identify(self) -> list[int]:
        return [os.fstat(fd).st_ino for fd in (self.fd, self.out, self.err)]

    def lost(self) -> NoReturn:
        try:
            os.write(2, b"sbx eval: the code closed a protocol descriptor\n")
        finally:
            os._exit(EXIT_PROTOCOL_LOST)

    def send(self, line: bytes, marker: bytes = b"") -> None:
        try:
            # The code may have closed a number and opened a file on it.
            if self.identify() != self.inodes:
                self.lost()
            if marker:
                # The code or a child process may have set O_NONBLOCK.
                os.set_blocking(self.out, True)
                os.set_blocking(self.err, True)
                os.write(self.out, marker)
                os.write(self.err, marker)
            rest = memoryview(line)
            while rest:
                rest = rest[os.write(self.fd, rest):]
        except OSError:
            self.lost()

    def receive(self) -> str:
        """Returns the next request or answer, or "" at the end."""
        while True:
            searched = 0
            while (end := self.unread.find(b"\n", searched)) < 0:
                searched = len(self.unread)
                self.unread += os.read(self.fd, 65536)
                if len(self.unread) == searched:
                    return ""
            line = self.unread[:end].decode()
            del self.unread[:end + 1]
            if line != "interrupt":
                return line

    def reopen_streams(self) -> None:
        """Undoes an earlier request's closing of a standard stream."""
        for number, name, fd in (1, "stdout", self.out), (2, "stderr", self.err):
            try:
                os.fstat(number)
            except OSError:
                os.dup2(fd, number)
            if getattr(getattr(sys, name, None), "closed", False) is True:
                setattr(sys, name, open(number, "w", 1, closefd=False))
        # exit() closes sys.stdin.
        if getattr(getattr(sys, "stdin", None), "closed", False) is True:
            import io
            sys.stdin = io.TextIOWrapper(io.BytesIO())

    def has_input(self) -> bool:
        import select
        return bool(self.unread or select.select([self.fd], [], [], 0)[0])


class Display:
    """Collects figures and rich representations."""

    def __init__(self) -> None:
        self.outputs: list[Json] = []

    def add(self, mime: str, data: bytes) -> None:
        from binascii import b2a_base64
        text = b2a_base64(data, newline=False).decode()
        self.outputs.append({"mime": mime, "base64": text})

    def add_figure(self, figure: Any) -> None:
        import io
        image = io.BytesIO()
        figure.savefig(image, format="png")
        self.add("image/png", image.getvalue())

    def show(self, *args: object, **kwargs: object) -> None:
        pyplot = sys.modules.get("matplotlib.pyplot")
        if not pyplot:
            return
        try:
            for number in pyplot.get_fignums():
                self.add_figure(pyplot.figure(number))
        finally:
            pyplot.close("all")

    def add_value(self, value: Any) -> None:
        figures = sys.modules.get("matplotlib.figure")
        if figures and isinstance(value, figures.Figure):
            self.add_figure(value)
            if "matplotlib.pyplot" in sys.modules:
                sys.modules["matplotlib.pyplot"].close(value)
            return
        for name, mime in (("_repr_html_", "text/html"),
                           ("_repr_png_", "image/png")):
            if not hasattr(type(value), name):
                continue
            try:
                data = getattr(value, name)()
            except Exception as error:
                print(f"sbx eval: {name} failed: {error!r}", file=sys.stderr)
                continue
            data = data[0] if isinstance(data, tuple) else data
            if isinstance(data, str) and mime == "text/html":
                data = valid_text(data).encode()
            if isinstance(data, bytes):
                self.add(mime, data)

    def find_spec(self, name: str, path: object, target: object = None
                  ) -> None:
        """An import hook that makes pyplot.show() collect the figures."""
        if name != "matplotlib.pyplot" or BACKEND in sys.modules:
            return
        from importlib import import_module
        agg = import_module("matplotlib.backends.backend_agg")
        backend = sys.modules[BACKEND] = type(sys)(BACKEND)
        vars(backend).update(FigureCanvas=agg.FigureCanvasAgg, show=self.show)
        sys.modules["matplotlib"].rcParams["backend"] = "module://" + BACKEND


def write_files(files: Json) -> None:
    for name, content in files.items():
        if isinstance(content, str):
            content = {"text": content}
        if "base64" in content:
            import base64
            data = base64.b64decode("".join(content["base64"].split()),
                                    validate=True)
        else:
            data = content["text"].encode()
        os.makedirs(os.path.dirname(name) or ".", exist_ok=True)
        with open(name, "wb") as file:
            file.write(data)
        if content.get("executable"):
            os.chmod(name, 0o755)


def type_check(code: str, earlier: list[str], inputs: Json) -> None:
    """Runs mypy. Names from earlier requests have the type Any."""
    import keyword
    import re
    import subprocess
    types = dict.fromkeys(earlier, "_sbx_Any")
    types.update({name: type(value).__name__
                  for name, value in inputs.items() if value is not None})
    first_line = "from typing import Any as _sbx_Any" + "".join(
        f"; {name}: {kind}" for name, kind in types.items()
        if name.isidentifier() and not keyword.iskeyword(name)
        and not name.startswith("__"))
    checked = subprocess.run(
        [sys.executable, "-m", "mypy", "--cache-dir", os.devnull,
         "--config-file", "", "--ignore-missing-imports", "--no-error-summary",
         "--check-untyped-defs", "--disable-error-code", "no-redef",
         "--shadow-file", os.devnull, "/dev/stdin", os.devnull],
        input=f"{first_line}\n{code}".encode(), capture_output=True)
    if checked.returncode == 0:
        return
    found = re.findall(rf"^{os.devnull}:(\d+): (.*)",
                       checked.stdout.decode(errors="replace"), re.MULTILINE)
    cause = (checked.stdout + checked.stderr).decode(errors="replace").strip()
    error = TypeCheckError(
        "\n".join(f"line {int(line) - 1}: {text}" for line, text in found)
        or f"mypy failed (is it installed? add --pip mypy): {cause}")
    error.lineno = next((int(line) - 1 for line, text in found
                         if text.startswith("error")), None)
    raise error


def compile_code(code: str, name: str) -> tuple[CodeType, CodeType | None]:
    """Compiles the statements, and apart from them the last expression."""
    tree: Any = compile(code, name, "exec", _ast.PyCF_ONLY_AST, True)
    last = None
    if tree.body and isinstance(tree.body[-1], _ast.Expr):
        expression: Any = _ast.Expression(tree.body.pop().value)
        last = compile(expression, name, "eval", dont_inherit=True)
    return compile(tree, name, "exec", dont_inherit=True), last


def host_exception(error: str | Json) -> Exception:
    import builtins
    if isinstance(error, str):
        return RuntimeError(error)
    name, message = error.get("type", "RuntimeError"), error["message"]
    kind = getattr(builtins, name, None)
    if (isinstance(kind, type) and issubclass(kind, Exception)
            and not name.startswith("Unicode") and "Group" not in name):
        return kind(message)
    made: Exception = type(name, (RuntimeError,), {})(message)
    return made


class Interpreter:
    def __init__(self) -> None:
        self.channel = Channel()
        self.display = Display()
        self.pid = os.getpid()
        self.main_thread = _thread.get_ident()
        self.lock = _thread.allocate_lock()  # of the channel
        self.token = ""  # of the request that is running
        self.offered: list[str] = []
        self.interruptible = False
        self.signalled = False
        self.count = 0
        self.sources: dict[str, str] = {}  # by file name, for tracebacks
        self.module = type(sys)("__main__")
        self.names = vars(self.module)
        self.names["__builtins__"] = sys.modules["builtins"]

    def on_interrupt(self, number: int, frame: object) -> None:
        if self.interruptible:
            self.interruptible = False
            raise KeyboardInterrupt
        self.signalled = True

    def host_function(self, name: str) -> Callable[..., object]:
        def call(*args: object, **kwargs: object) -> object:
            if os.getpid() != self.pid:
                raise RuntimeError(f"a forked process cannot call {name}")
            message = {"call": name, "args": to_json(args),
                       "kwargs": to_json(kwargs)}
            # An interrupt waits for the answer, which sbx then sends at once.
            defers = (_thread.get_ident() == self.main_thread
                      and self.interruptible)
            if defers:
                self.interruptible = False
            try:
                with self.lock:
                    if name not in self.offered:
                        raise NameError(f"this request does not offer {name}")
                    self.channel.send(to_line(dict(message, token=self.token)))
                    answer = decode(self.channel.receive())
            finally:
                self.interruptible |= defers
            if defers and self.signalled:
                self.on_interrupt(signal.SIGINT, None)
            if answer.get("error") is not None:
                raise host_exception(answer["error"])
            return answer["return"]

        call.__name__ = call.__qualname__ = name
        return call

    def share_sources(self) -> None:
        """Lets traceback, warnings and inspect find the requests' code."""
        cache = import_standard("linecache").cache
        for file, code in self.sources.items():
            # str.splitlines() would also split at a form feed.
            lines = [line.decode() + "\n"
                     for line in valid_text(code).encode().splitlines()]
            cache[file] = (len(code), None, lines, file)
        self.sources.clear()

    def trace(self, error: BaseException, name: str) -> tuple[int | None, str]:
        """Returns the error's line in the file `name`, and its traceback."""
        self.share_sources()
        traceback = import_standard("traceback")
        summary = traceback.TracebackException.from_exception(error)
        summary.stack[:] = [frame for frame in summary.stack
                            if frame.filename != OWN_FILE]
        lines = [frame.lineno for frame in summary.stack
                 if frame.filename == name]
        if isinstance(error, TypeCheckError) or (
                isinstance(error, SyntaxError) and error.filename == name
                and isinstance(error.lineno, int)):
            lines = [error.lineno]
        return lines[-1] if lines else None, "".join(summary.format())

    def describe(self, error: BaseException, name: str) -> Json:
        try:
            message = str(error)
        except Exception:
            message = "<str() failed>"
        try:
            line, traceback = self.trace(error, name)
        except Exception:  # as when the exception's own __getattr__ raises
            line, traceback = None, f"{type(error).__name__}: {message}\n"
        return {"type": shortened(type(error).__name__),
                "message": shortened(message), "line": line,
                "traceback": shortened(traceback)}

    def execute(self, request: Json, name: str) -> object:
        code, inputs = request["code"], request.get("inputs") or {}
        statements, last = compile_code(code, name)
        # linecache is slow to import, and only a module would consult it.
        if "linecache" in sys.modules or "import" in code:
            self.share_sources()
        write_files(request.get("files") or {})
        if request.get("type_check"):
            type_check(code, [*self.names, *self.offered, *inputs], inputs)
        self.names.update(inputs)
        self.names.update({f: self.host_function(f) for f in self.offered})
        os.environ.update(request.get("env") or {})
        usual_limit = sys.getrecursionlimit()
        if request.get("recursion_limit"):
            # The frames of this program do not count.
            sys.setrecursionlimit(int(request["recursion_limit"]) + 12)
        try:
            exec(statements, self.names)
            return eval(last, self.names) if last else None
        except SystemExit as stop:
            if stop.code not in (None, 0):
                raise
            return None
        finally:
            if request.get("recursion_limit"):
                sys.setrecursionlimit(usual_limit)

    def evaluate(self, request: Json) -> Json:
        self.count += 1
        name = f"<request {self.count}>"
        request["code"] = request["code"].removeprefix("\ufeff")
        self.sources[name] = request["code"]
        oldest = f"<request {self.count - MAX_SOURCES}>"
        self.sources.pop(oldest, None)
        getattr(sys.modules.get("linecache"), "cache", {}).pop(oldest, None)
        variables = {key: os.environ.get(key)
                     for key in request.get("env") or {}}
        claims: Json = {}
        try:
            try:
                self.interruptible = True
                # sbx sends a line before its signal, so a signal with no line
                # was meant for an earlier request.
                if self.signalled and self.channel.has_input():
                    raise KeyboardInterrupt
                self.signalled = False
                value = self.execute(request, name)
                try:
                    claims["result"] = to_json(value)
                except (TypeError, ValueError):
                    claims["result_repr"] = valid_text(repr(value))
                self.display.add_value(value)
                self.display.show()
            finally:
                self.interruptible = False
        except BaseException as error:
            claims = {"error": self.describe(error, name)}
            try:
                if isinstance(error, Exception):
                    self.display.show()
            except Exception:
                pass  # the reply has the first error
        for key, old in variables.items():
            os.environ.pop(key, None)
            os.environ.update({} if old is None else {key: old})
        return claims

    def finish(self, claims: Json) -> None:
        for stream in "stdout", "stderr":
            try:
                getattr(sys, stream).flush()
            except Exception:
                pass  # the code has closed or replaced it
        if os.getpid() != self.pid:
            os.write(2, claims.get("error", {}).get("traceback", "").encode())
            os._exit("error" in claims)
        outputs, self.display.outputs = self.display.outputs, []
        try:
            line = to_line(dict(claims, token=self.token, outputs=outputs))
        except (TooLargeError, MemoryError) as error:
            line = to_line({"token": self.token, "outputs": [],
                            "error": self.describe(error, "")})
        with self.lock:
            self.offered = []
            self.channel.send(line, b"\xff" + self.token.encode())

    def serve(self) -> None:
        sys.modules["__main__"] = self.module
        sys.meta_path.insert(0, self.display)
        sys.argv[:] = [""]
        sys.path[:] = SEARCH_PATH
        signal.signal(signal.SIGINT, self.on_interrupt)
        self.channel.send(b"ready\n")
        while line := self.channel.receive():
            self.token, _, text = line.partition(" ")
            try:
                request = decode(text)
            except (RecursionError, MemoryError) as error:
                self.finish({"error": self.describe(error, "")})
                continue
            self.channel.reopen_streams()
            self.offered = request.get("functions") or []
            self.finish(self.evaluate(request))


Interpreter().serve()

"""What the package's tests share. tests/behaviour/python.c runs them."""

import json
import os
import subprocess
import time
import unittest
from collections.abc import Callable
from pathlib import Path

# A command that runs until it is ended. Its argument tells it from other tests' commands.
SLEEP = f"sleep 1000.{os.getpid()}"


def sleepers() -> int:
    """How many processes run SLEEP."""
    count = 0
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            count += path.read_bytes() == SLEEP.replace(" ", "\0").encode() + b"\0"
        except OSError:
            pass
    return count


def sessions() -> dict[str, str]:
    """The state of each session."""
    listed = json.loads(subprocess.check_output(["sbx", "session", "list", "--json"]))
    return {session["name"]: session["state"] for session in listed["sessions"]}


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.005)


class Case(unittest.TestCase):
    def tearDown(self) -> None:
        left = sessions()
        for name in left:
            subprocess.run(["sbx", "session", "close", name, "--discard"], check=True)
        self.assertEqual(left, {})
        self.assertEqual(sleepers(), 0)

"""No sandbox outlives the Python process or the object, and no work is lost."""

import gc
import signal
import subprocess
import sys

import sbx
from support import SLEEP, Case, sessions, sleepers, wait_until

# The forked child lives until its input ends, and must not keep anything running.
EVERYTHING = f"""
import os, sbx, sys, threading
clean, changed = sbx.Session("clean", overlay="."), sbx.Session("changed", overlay=".")
clean.start("{SLEEP}")
changed.run("echo work >result; {SLEEP} &")
python = sbx.Interpreter()
for work in (lambda: sbx.run("{SLEEP}"), lambda: list(sbx.batch([{{"command": "{SLEEP}"}}])),
             lambda: python.eval("import os; os.system('{SLEEP}')"), lambda: clean.run("{SLEEP}")):
    threading.Thread(target=work, daemon=True).start()
sys.stdin.readline()
if os.fork() == 0:
    os.close(2)
    sys.stdin.read()
    os._exit(0)
print(flush=True)
threading.Event().wait()
"""


class Lifetime(Case):
    def test_the_death_of_python_ends_everything_and_keeps_changes(self) -> None:
        for signo in (signal.SIGKILL, signal.SIGINT):
            with subprocess.Popen([sys.executable, "-c", EVERYTHING], stdin=subprocess.PIPE,
                                  stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
                try:
                    wait_until(lambda: sleepers() == 6)
                    child.stdin.write(b"\n")
                    child.stdin.flush()
                    child.stdout.readline()
                finally:
                    child.send_signal(signo)
                self.assertIn(b'"changed" has 1 unapplied change', child.stderr.read())
                wait_until(lambda: sleepers() == 0)
            self.assertEqual(sessions(), {"changed": "stopped"})
            kept = sbx.Session("changed", attach=True)
            self.assertIn("+work", kept.diff().patch)
            kept.close(discard=True)

    def test_a_forked_child_that_exits_leaves_the_parents_sandboxes_alone(self) -> None:
        code = """if True:
            import os, sbx, sys
            with sbx.Interpreter() as python:
                session = sbx.Session()
                session.run("echo kept >/tmp/note")
                if os.fork() == 0:
                    sys.exit(sbx.run("true").exit_code)
                print(os.wait()[1], python.eval("1").result, session.run("cat /tmp/note").stdout)
        """
        self.assertEqual(subprocess.check_output([sys.executable, "-c", code]), b"0 1 kept\n\n")

    def test_a_forgotten_session_is_closed(self) -> None:
        sbx.Session().start(SLEEP)
        gc.collect()
        self.assertEqual(sessions(), {})

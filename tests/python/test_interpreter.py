"""Interpreter."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import sbx
from support import SLEEP, Case, sleepers, wait_until


class Interpreter(Case):
    def test_values_calls_and_errors(self) -> None:
        with sbx.Interpreter() as python:
            reply = python.eval("x = double(n)\nx + 1", inputs={"n": 20},
                                functions={"double": lambda v: 2 * v})
            self.assertEqual(reply.result, 41)
            self.assertEqual([name for name in reply.raw if not hasattr(reply, name)], [])
            self.assertEqual(python.eval("list(open('f', 'rb').read())",
                                         files={"f": b"\xff"}).result, [255])
            for function, kind in [({}.popitem, "KeyError"), (object, "TypeError"),
                                   (lambda: python.eval("1"), "Error")]:
                self.assertEqual(python.eval("f()", functions={"f": function}).error.type, kind)
            with self.assertRaisesRegex(sbx.CommandFailed, "ZeroDivisionError"):
                python.eval("1 / 0", check=True)
            self.assertRaises(sbx.TimedOut, python.eval, "while 1: pass", timeout=0.05, check=True)
            self.assertRaises(sbx.Refused, python.eval, "1", timeout="soon")
            self.assertRaises(TypeError, python.eval, "1", inputs={"n": object()})
            self.assertEqual(python.eval("x").result, 40)
        self.assertRaisesRegex(sbx.Error, "closed", python.eval, "1")

    def test_numpy_values_go_in_as_lists_and_others_are_refused_with_a_fix(self) -> None:
        with sbx.Interpreter() as python:
            self.assertRaisesRegex(TypeError, "type set .* files", python.eval, "1",
                                   inputs={"n": {1}})
            self.assertRaisesRegex(TypeError, "must map names", python.eval, "1", functions=[len])
            try:
                import numpy
            except ImportError:
                self.skipTest("needs numpy")
            reply = python.eval("a + [f()]", inputs={"a": numpy.arange(2)},
                                functions={"f": lambda: numpy.int64(7)})
            self.assertEqual(reply.result, [0, 1, 7])
            self.assertRaises(TypeError, python.eval, "1", inputs={"t": numpy.timedelta64(1, "ns")})

    def test_a_result_that_json_refuses_fails_that_request_alone(self) -> None:
        Path("mock").write_text("""#!/bin/sh
            for result in 0 $(printf 1%05000d 0) 2; do
                read -r request
                echo '{"verdict": "ok", "restarted": false, "result": '$result'}'
            done""")
        Path("mock").chmod(0o755)
        with sbx.Interpreter(executable="./mock") as python:
            self.assertRaisesRegex(sbx.Refused, "cannot read the result", python.eval, "")
            self.assertEqual(python.eval("").result, 2)
            self.assertRaisesRegex(sbx.Error, "gave no answer", python.eval, "")

    def test_a_refusal_raises_at_the_start(self) -> None:
        self.assertRaisesRegex(sbx.Refused, "lots", sbx.Interpreter, memory="lots")

    def test_keyboard_interrupt_keeps_the_state(self) -> None:
        def interrupt() -> None:
            raise KeyboardInterrupt

        with sbx.Interpreter() as python:
            with self.assertRaises(KeyboardInterrupt):
                python.eval("x = 1; f(); x = 2", functions={"f": interrupt})
            self.assertEqual(python.eval("x").result, 1)

    def test_it_outlives_the_thread_that_made_it_and_threads_share_it(self) -> None:
        with ThreadPoolExecutor(1) as pool:
            python = pool.submit(sbx.Interpreter).result()
        with ThreadPoolExecutor(4) as pool:
            with python:
                results = pool.map(
                    lambda n: python.eval("f()", functions={"f": lambda: n}).result, range(40))
                self.assertEqual(list(results), list(range(40)))
                running = pool.submit(python.eval, f"import os; os.system('{SLEEP}')")
                wait_until(sleepers)
            self.assertTrue(running.exception() or not running.result().ok)

    def test_in_a_session_it_shares_files_and_flushes_them_at_close(self) -> None:
        with sbx.Session() as session, session.interpreter() as python:
            session.run("echo shared >/tmp/note")
            python.eval("out = open('copy', 'w'); out.write(open('/tmp/note').read())", check=True)
        self.assertEqual(Path("copy").read_text(), "shared\n")

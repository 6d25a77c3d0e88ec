"""run() and batch()."""

import asyncio
import contextlib
import io
import itertools
import os
import pickle
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import sbx
from support import SLEEP, Case, sleepers, wait_until


class Run(Case):
    def test_the_report_has_the_status_and_the_exact_output(self) -> None:
        report = sbx.run("cat; echo err >&2; exit 3", input=b"\xff\0" * 200_000)
        self.assertEqual((report.verdict, report.exit_code, report.stderr), ("exit", 3, "err\n"))
        self.assertEqual(report.stdout_data, b"\xff\0" * 200_000)
        self.assertTrue(sbx.run(["true"], input="unread" * 100_000).ok)

    def test_every_field_of_a_report_is_an_attribute(self) -> None:
        report = sbx.run("echo a >new; echo b >$SBX_ARTIFACTS/b.txt; touch $OUTSIDE/x",
                         env={"OUTSIDE": None},
                         overlay=".", changes=True, artifacts=True, explain_denials=True)
        self.assertEqual([name for name in report.raw if not hasattr(report, name)], ["version"])
        self.assertEqual([(c.path, c.change) for c in report.changes], [("new", "added")])
        self.assertEqual([(a.name, a.data) for a in report.artifacts], [("b.txt", b"b\n")])
        self.assertIn("write", [denial.kind for denial in report.blocked])

    def test_each_kind_of_failure_has_its_exception(self) -> None:
        Path("token").touch()
        for kind, command, options in [
            (sbx.CommandFailed, "exit 124", {}),
            (sbx.CommandFailed, ["no-such-program"], {}),
            (sbx.TimedOut, SLEEP, {"timeout": timedelta(milliseconds=20)}),
            (sbx.LimitExceeded, "yes", {"output_size": 100}),
            (sbx.Denied, "cat token; true", {"hide": "token", "fail_on_denial": True}),
            (sbx.Refused, "true", {"memory": "lots"}),
        ]:
            with self.assertRaises(sbx.Error) as caught:
                sbx.run(command, check=True, **options)
            copy = pickle.loads(pickle.dumps(caught.exception))
            self.assertIs(type(copy), kind)
            self.assertIn(copy.report.message, str(copy))

    def test_a_refusal_raises_without_check(self) -> None:
        with self.assertRaisesRegex(sbx.Refused, "missing"):
            sbx.run("true", read="missing")
        with self.assertRaisesRegex(sbx.Error, "cannot find the executable"):
            sbx.run("true", executable="/no/sbx")

    def test_bad_keywords_are_named(self) -> None:
        for options, message in [
            ({"timeot": 1}, "did you mean timeout"),
            ({"memory": ["1G", "2G"]}, "memory: expected one value"),
            ({"changes": "no"}, "changes: expected True or False"),
            ({"read": b"file"}, "read: expected text"),
            ({"env": {"A=B": "c"}}, "has an = in it"),
        ]:
            with self.assertRaisesRegex((TypeError, ValueError), message):
                sbx.run("true", **options)

    def test_a_value_stays_a_value(self) -> None:
        for text in ["--network=host", "--", "", 'a, "b" #c', "${HOME} ~ $(id)", "x\ny=z"]:
            report = sbx.run(["sh", "-c", 'printf %s "$V|$0"', text], env={"V": text}, check=True)
            self.assertEqual(report.stdout, f"{text}|{text}")
        self.assertEqual(sbx.run(["--help"]).verdict, "not_found")
        for name in ["-secret", "a,b", "~", "${HOME}"]:
            Path(name).write_text("text")
            self.assertEqual(sbx.run(["cat", f"./{name}"]).stdout, "text")
            self.assertIn("denied", sbx.run(["cat", f"./{name}"], hide=Path(name)).stderr)

    def test_output_can_be_copied_instead_of_captured(self) -> None:
        with contextlib.redirect_stdout(io.StringIO()) as shown:
            report = sbx.run("echo hello", capture=False)
        self.assertEqual((shown.getvalue(), report.stdout, report.ok), ("hello\n", "", True))

    def test_a_notice_of_less_isolation_is_logged(self) -> None:
        with self.assertLogs("sbx") as logged:
            sbx.run("true", backend="none")
        self.assertIn("nothing is isolated", logged.output[0])

    def test_threads_get_their_own_reports_and_leak_no_descriptor(self) -> None:
        sbx.run("true")
        before = os.listdir("/proc/self/fd")
        with ThreadPoolExecutor(8) as pool:
            outputs = list(pool.map(lambda n: sbx.run(["cat"], input=str(n)).stdout, range(24)))
        self.assertEqual(outputs, [str(n) for n in range(24)])
        self.assertEqual(os.listdir("/proc/self/fd"), before)

    def test_it_blocks_inside_an_event_loop(self) -> None:
        async def main() -> list[str]:
            reports = [sbx.run("echo a"), *sbx.batch([{"command": "echo b"}])]
            return [report.stdout for report in reports]

        self.assertEqual(asyncio.run(main()), ["a\n", "b\n"])


class Batch(Case):
    def test_large_jobs_and_reports_do_not_deadlock(self) -> None:
        jobs = ({"id": n, "command": ["cat"], "input": str(n) * 300_000} for n in range(8))
        reports = list(sbx.batch(jobs, policy="judge", jobs=4, keep_order=True))
        self.assertEqual([(r.id, r.stdout) for r in reports],
                         [(n, str(n) * 300_000) for n in range(8)])

    def test_a_bad_job_fails_alone(self) -> None:
        jobs = [{"comand": "true"}, {"command": "cat f", "files": {"f": b"\xff"}}]
        bad, good = sbx.batch(jobs)
        self.assertEqual((bad.verdict, bad.line, good.stdout_data), ("error", 1, b"\xff"))
        with self.assertRaises(sbx.Refused):
            list(sbx.batch(jobs, check=True))

    def test_a_refused_batch_raises(self) -> None:
        with self.assertRaisesRegex(sbx.Refused, "nonesuch"):
            list(sbx.batch([{"command": "true"}], policy="nonesuch"))

    def test_closing_the_generator_ends_an_endless_batch(self) -> None:
        jobs = itertools.chain([{"command": SLEEP}, {"command": "true"}],
                               itertools.repeat({"command": SLEEP}))
        with contextlib.closing(sbx.batch(jobs, jobs=2)) as reports:
            self.assertTrue(next(reports).ok)
            wait_until(sleepers)

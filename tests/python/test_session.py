"""Session."""

import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import sbx
from support import SLEEP, Case, sessions, sleepers, wait_until


class Session(Case):
    def test_state_lasts_until_the_block_ends(self) -> None:
        with sbx.Session(memory="1G") as session:
            session.run(f"echo kept >/tmp/note; {SLEEP} &", check=True)
            self.assertEqual(session.run(["cat", "/tmp/note"]).stdout, "kept\n")
            wait_until(sleepers)
            self.assertIn(SLEEP.split(), [each.command for each in session.processes()])
            self.assertEqual(session.stats().commands, 2)
            self.assertRaises(sbx.TimedOut, session.run, SLEEP, timeout=0.02, check=True)
            self.assertRaises(TypeError, session.run, "true", network="host")
        self.assertRaisesRegex(sbx.Error, "closed", session.run, "true")
        session.close()

    def test_checkpoints_forks_and_review(self) -> None:
        with sbx.Session(overlay=".") as session:
            session.run("echo one >draft; touch ./--force")
            self.assertEqual(session.revert("--force"), 1)
            self.assertTrue(session.checkpoint("first").consistent)
            session.run("echo two >draft")
            self.assertIn("-one\n+two\n", session.diff(since="first").patch)
            fork = session.fork("first")
            self.assertEqual(fork.run("cat draft").stdout, "one\n")
            fork.close(discard=True)
            session.restore("first")
            self.assertEqual([each.label for each in session.checkpoints()], ["first"])
            session.remove_checkpoint("first")
            self.assertRaisesRegex(sbx.Refused, "first", session.restore, "first")
            Path("draft").write_text("mine\n")
            with self.assertRaises(sbx.ApplyRefused) as caught:
                session.apply()
            self.assertEqual(caught.exception.applied.changes[0].result, "refused")
            self.assertEqual(session.apply(force=True).changes[0].result, "applied")
        self.assertEqual(Path("draft").read_text(), "one\n")

    def test_unapplied_changes_are_kept_with_a_warning(self) -> None:
        with self.assertWarnsRegex(sbx.UnappliedChangesWarning, "1 unapplied change") as caught:
            with sbx.Session(overlay=".") as session:
                session.run(f"echo work >result; {SLEEP} &")
        self.assertEqual(caught.filename, __file__)
        self.assertEqual((sessions(), sleepers()), ({session.name: "stopped"}, 0))
        with self.assertWarns(sbx.UnappliedChangesWarning):
            with sbx.Session(session.name, attach=True) as again:
                self.assertEqual([change.path for change in again.diff().changes], ["result"])
        again.close(discard=True)

    def test_an_exception_keeps_checkpoints(self) -> None:
        with self.assertWarns(sbx.UnappliedChangesWarning), self.assertRaises(KeyError):
            with sbx.Session(overlay=".") as session:
                session.run("echo work >only-in-checkpoint")
                session.checkpoint("work")
                session.revert("only-in-checkpoint")
                raise KeyError
        self.assertEqual(sessions(), {session.name: "stopped"})
        session.close(discard=True)

    def test_a_refused_open_leaves_other_sessions_alone(self) -> None:
        self.assertRaisesRegex(sbx.Refused, "lots", sbx.Session, memory="lots")
        self.assertRaisesRegex(sbx.Refused, "no session", sbx.Session, "work", attach=True)
        with sbx.Session("work"):
            self.assertRaisesRegex(sbx.Refused, "exists", sbx.Session, "work")
            self.assertEqual(sessions(), {"work": "running"})

    def test_a_command_reports_its_changes(self) -> None:
        with sbx.Session(overlay=".") as session:
            self.assertEqual(session.run("touch new", changes=True).changes[0].path, "new")
            session.close(discard=True)

    def test_closing_after_it_went_idle_is_no_error(self) -> None:
        with sbx.Session(idle=0.01):
            wait_until(lambda: not sessions())

    def test_commands_that_race_with_close_do_not_start_it_again(self) -> None:
        def repeat() -> None:
            while True:
                session.run("true")

        with ThreadPoolExecutor(4) as pool:
            with self.assertWarns(sbx.UnappliedChangesWarning), sbx.Session(overlay=".") as session:
                session.run("touch work")
                racers = [pool.submit(repeat) for _ in range(4)]
                wait_until(lambda: session.stats().commands > 8)
        for racer in racers:
            self.assertIsInstance(racer.exception(), sbx.Error)
        self.assertEqual(sessions(), {session.name: "stopped"})
        session.close(discard=True)

    def test_jobs(self) -> None:
        with sbx.Session() as session:
            job = session.start("echo $A; exit 4", env={"A": "out"})
            self.assertEqual(session.wait(job).exit_code, 4)
            self.assertEqual(session.logs(job, offset=1).output, "ut\n")
            server = session.start(SLEEP.split())
            self.assertEqual([each.state for each in session.jobs()], ["ended", "running"])
            session.kill(server, signal=signal.SIGHUP)
            self.assertEqual(session.wait(server).signal, signal.SIGHUP)
            session.start(SLEEP)

    def test_allow_and_publish(self) -> None:
        with sbx.Session(network="proxy") as session:
            session.allow("example.org")
            self.assertRaisesRegex(sbx.Refused, "--json", session.allow, "--json=")
            with socket.create_server(("127.0.0.1", 0)) as probe:
                port = probe.getsockname()[1]
            self.assertEqual(session.publish(8000, host_port=port), port)

    def test_threads_share_it_and_closing_ends_their_commands(self) -> None:
        with ThreadPoolExecutor(4) as pool:
            with sbx.Session() as session:
                outputs = pool.map(lambda n: session.run(["echo", str(n)]).stdout, range(8))
                self.assertEqual(list(outputs), [f"{n}\n" for n in range(8)])
                running = pool.submit(session.run, SLEEP)
                wait_until(sleepers)
            self.assertTrue(running.exception() or not running.result().ok)

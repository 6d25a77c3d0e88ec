"""sbx.aio."""

import asyncio
import unittest
from pathlib import Path

import sbx
from support import SLEEP, Case, sleepers


async def cancel_once_running(task: asyncio.Task) -> None:
    while not sleepers():
        await asyncio.sleep(0.005)
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled()


class Aio(Case, unittest.IsolatedAsyncioTestCase):
    async def test_runs_overlap(self) -> None:
        reader, _ = await asyncio.gather(
            sbx.aio.run("until [ -s note ]; do sleep 0.01; done; cat note"),
            sbx.aio.run("echo met >note"))
        self.assertEqual(reader.stdout, "met\n")

    async def test_output_arrives_early_and_characters_stay_whole(self) -> None:
        text = {"stdout": "", "stderr": ""}
        command = r"printf '\303'; until [ -e go ]; do sleep 0.01; done; printf '\251'; echo e >&2"
        async with sbx.aio.stream(command) as running:
            async for piece in running:
                Path("go").touch()
                text[piece.stream] += piece.text
        self.assertEqual(text, {"stdout": "é", "stderr": "e\n"})
        self.assertTrue(running.report.ok)

    async def test_leaving_a_stream_ends_its_command(self) -> None:
        async with sbx.aio.Session() as session:
            for stream in (sbx.aio.stream, session.stream):
                async with stream(f"{SLEEP} & yes") as running:
                    async for _ in running:
                        if sleepers():
                            break
                self.assertEqual(sleepers(), 0)

    async def test_cancelling_ends_the_command(self) -> None:
        await cancel_once_running(asyncio.create_task(sbx.aio.run(SLEEP)))

    async def test_batch(self) -> None:
        jobs = [{"command": ["echo", n]} for n in "ab"]
        self.assertEqual([report.stdout async for report in sbx.aio.batch(jobs)], ["a\n", "b\n"])

    async def test_an_interpreter_awaits_functions_and_survives_cancelling(self) -> None:
        async def double(value: int) -> int:
            return 2 * int((await sbx.aio.run(["echo", str(value)])).stdout)

        async with sbx.aio.Interpreter() as python:
            code = f"import subprocess; x = 7; subprocess.run({SLEEP.split()})"
            await cancel_once_running(asyncio.create_task(python.eval(code)))
            replies = await asyncio.gather(*(
                python.eval(f"double(x + {n})", functions={"double": double}) for n in range(3)))
        self.assertEqual([reply.result for reply in replies], [14, 16, 18])

    def test_the_blocking_classes_have_every_method(self) -> None:
        for name in ("Session", "Interpreter"):
            missing = set(dir(getattr(sbx.aio, name))) - set(dir(getattr(sbx, name)))
            self.assertLessEqual({each for each in missing if each[0] != "_"}, {"open", "stream"})

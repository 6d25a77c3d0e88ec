"""usage: ci_runner.py github|gitlab FILE

Runs the job "test" of a workflow on a clone of the current directory, as for a pull request whose
base is $BASE_COMMIT. The directories under $HOME are laid out as that service's runner lays them
out. Of GitHub's actions it imitates checkout and cache, and runs any other as the composite action
in $SOURCE/src/packaging. It prints each step's outputs, and exits with the first failure's status.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import uuid
from pathlib import Path
from typing import Any

import yaml

HOME = Path.home()
ENVIRONMENT = dict(os.environ, CI="true")
CONTEXT = {"github.event.pull_request.base.sha": os.environ["BASE_COMMIT"]}


def run(words: list[str], directory: Path, variables: dict[str, str]) -> None:
    status = subprocess.call(words, cwd=directory, env={**ENVIRONMENT, **variables})
    if status:
        sys.exit(status)


def clone(target: Path) -> None:
    shutil.rmtree(target, ignore_errors=True)
    run(["git", "clone", "-q", ".", str(target)], Path.cwd(), {})


def expand(text: str) -> str:
    """Replaces each ${{ a || b }} with its first operand."""
    return re.sub(r"\$\{\{ (\S+).*?\}\}", lambda match: CONTEXT[match[1]], text)


def run_script(step: dict[str, Any], workspace: Path, temporary: Path) -> None:
    name = str(uuid.uuid4())
    files = {
        f"GITHUB_{kind}": temporary / "_runner_file_commands" / f"{kind}_{name}"
        for kind in ("OUTPUT", "ENV", "PATH", "STATE", "STEP_SUMMARY")
    }
    for file in files.values():
        file.touch()
    (temporary / name).write_text(expand(step["run"]))
    shell = step.get("shell", "bash")
    template = "bash -e -o pipefail {0}" if shell == "bash" else shell
    variables = {key: expand(value) for key, value in step.get("env", {}).items()}
    variables.update({key: str(file) for key, file in files.items()})
    run(shlex.split(template.format(temporary / name)), workspace, variables)
    for line in files["GITHUB_PATH"].read_text().splitlines():
        ENVIRONMENT["PATH"] = f"{line}:{ENVIRONMENT['PATH']}"
    for line in files["GITHUB_OUTPUT"].read_text().splitlines():
        key, _, value = line.partition("=")
        CONTEXT[f"steps.{step.get('id')}.outputs.{key}"] = value
        print("output", line, flush=True)


def use_cache(step: dict[str, Any]) -> None:
    path = expand(step["with"]["path"])
    entry = HOME.parent / "service-cache" / expand(step["with"]["key"])
    CONTEXT[f"steps.{step.get('id')}.outputs.cache-hit"] = str(entry.exists()).lower()
    if "/save@" in step["uses"]:
        shutil.copytree(path, entry)
    elif entry.exists():
        shutil.copytree(entry, path)
        print("restored from the cache", flush=True)


def run_steps(steps: list[dict[str, Any]], workspace: Path, temporary: Path) -> None:
    for step in steps:
        condition = re.fullmatch(r"(\S+) != '(.*)'", step["if"]) if "if" in step else None
        if condition and CONTEXT[condition[1]] == condition[2]:
            continue
        if "run" in step:
            run_script(step, workspace, temporary)
        elif step["uses"].startswith("actions/checkout@"):
            clone(workspace)
        elif step["uses"].startswith("actions/cache/"):
            use_cache(step)
        else:
            action = Path(os.environ["SOURCE"], "src/packaging")
            ENVIRONMENT["GITHUB_ACTION_PATH"] = str(action)
            definition = yaml.safe_load((action / "action.yml").read_text())
            run_steps(definition["runs"]["steps"], workspace, temporary)


def github(workflow: dict[str, Any]) -> None:
    work = HOME / "actions-runner/_work"
    workspace, temporary = work / "r/r", work / "_temp"
    shutil.rmtree(work, ignore_errors=True)
    workspace.mkdir(parents=True)
    (temporary / "_runner_file_commands").mkdir(parents=True)
    (work.parent / ".credentials").write_text("secret")
    ENVIRONMENT.update(
        GITHUB_ACTIONS="true",
        GITHUB_WORKSPACE=str(workspace),
        RUNNER_TEMP=str(temporary),
        RUNNER_TOOL_CACHE=str(work / "_tool"),
    )
    run_steps(workflow["jobs"]["test"]["steps"], workspace, temporary)


def gitlab(pipeline: dict[str, Any]) -> None:
    checkout = HOME / "builds/group/project"
    clone(checkout)
    checkout.with_suffix(".tmp").mkdir(exist_ok=True)
    (checkout.with_suffix(".tmp") / "KEY").write_text("secret")
    variables = {
        "GITLAB_CI": "true",
        "CI_PROJECT_DIR": str(checkout),
        "CI_PROJECT_URL": "https://example.org/group/project",
        "CI_MERGE_REQUEST_DIFF_BASE_SHA": os.environ["BASE_COMMIT"],
    }
    run(["bash", "-ec", "\n".join(pipeline["test"]["script"])], checkout, variables)


{"github": github, "gitlab": gitlab}[sys.argv[1]](yaml.safe_load(Path(sys.argv[2]).read_text()))

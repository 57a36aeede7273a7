"""Runs tasks of one tool, and reports each in a line of JSON. It imports nothing until a task does."""

import importlib
import json
import os
import resource
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.studies import Study

MARK = "@result "
_FACTORS = ("person", "item", "rotate", "subj", "g", "category")


@dataclass(frozen=True)
class Task:
    """One measurement. With no `draws`, each tool takes its usual number."""

    name: str
    action: str
    study: Study | None
    folder: str
    chains: int
    draws: int | None
    cores: int

    def frame(self, study: Study | None = None) -> Any:
        import pandas as pd

        frame = pd.read_csv(Path(self.folder, f"{(study or self.study).data}.csv"))
        kinds = dict.fromkeys(_FACTORS, "category") | {"rating": pd.CategoricalDtype(ordered=True)}
        return frame.astype({name: kind for name, kind in kinds.items() if name in frame})


def say(**message: Any) -> None:
    print(f"\n{MARK}{json.dumps(message)}", flush=True)


@contextmanager
def clock() -> Iterator[dict[str, Any]]:
    """Time a block, from whose start on the task may be stopped. Fills in the result that it yields."""
    result: dict[str, Any] = {}
    say(started=os.getpid())
    start = time.perf_counter()
    yield result
    result["seconds"] = time.perf_counter() - start
    result["memory"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    say(finished=True)


def _run(tool: Any, task: Task) -> None:
    try:
        say(result=getattr(tool, task.action)(task))
    except Exception as error:
        traceback.print_exc()
        say(result={"failed": f"{type(error).__name__}: {error}"})


def main() -> None:
    """The first task runs here. Any others run in forks, which share its imports and can be stopped alone."""
    module, *texts = sys.argv[1:]
    # A tool that asks for more memory than there is must fail, and not take the machine with it.
    most = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (most, most))
    tool = importlib.import_module(f"benchmarks.{module}")
    first, *others = (
        Task(**task | {"study": task["study"] and Study(**task["study"])}) for task in map(json.loads, texts)
    )
    _run(tool, first)
    for task in others:
        if not (child := os.fork()):
            _run(tool, task)
            os._exit(0)
        if status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
            say(result={"failed": f"exit status {status}"})


if __name__ == "__main__":
    main()

"""Takes measurements, one at a time, in new processes whose cache folders are under control."""

import contextlib
import json
import math
import os
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from importlib.util import find_spec
from pathlib import Path
from tempfile import mkdtemp

import psutil

from benchmarks.jobs import Job, Result, timed_study
from benchmarks.studies import PRIMER
from benchmarks.worker import MARK, Task

ROOT = Path(__file__).parent.parent
_PRIMING = Job("primer", "", PRIMER)
_FEW = 30


def command(tool: str) -> list[str] | str:
    """What starts a tool's worker, or else why there is none."""
    worker = ["-m", "benchmarks.worker", "ours" if tool == "distreg" else "peers"]
    if variable := {"brms": "DISTREG_BENCH_RSCRIPT", "hssm": "DISTREG_BENCH_HSSM"}.get(tool):
        if not (program := shutil.which(os.environ.get(variable, ""))):
            return f"{tool} is not installed: set {variable}"
        return [program, str(ROOT / "benchmarks/brms.R")] if tool == "brms" else [program, *worker]
    return [sys.executable, *worker] if find_spec(tool) else f"{tool} is not installed"


@dataclass
class Runner:
    """`folder` holds the data and the caches, and `log` gets all that the tools print."""

    folder: Path
    log: Path
    cores: int
    draws: int | None = None
    _used: dict[str, Path] = field(default_factory=dict)

    def measure(self, tool: str, jobs: Sequence[Job], limits: Sequence[float]) -> Iterator[Result]:
        """A result for each job. Several share a process of Python, which has fitted the primer."""
        if isinstance(missing := command(tool), str):
            yield from ({"skipped": missing} for _ in jobs)
        elif len(jobs) > 1 and tool != "brms":
            tasks = [self._priming(_PRIMING), *(self._task(job, tool) for job in jobs)]
            results = self._run(tool, tasks, [math.inf, *limits], self._cache(tool, jobs[0]))
            next(results)
            yield from results
        else:
            for job, limit in zip(jobs, limits, strict=True):
                yield from self._run(tool, [self._task(job, tool)], [limit], self._cache(tool, job))

    def _task(self, job: Job, tool: str) -> Task:
        chains, draws = job.short or (4, None)
        study = timed_study(job, tool)
        return Task(job.name, job.action, study, str(self.folder), chains, self.draws or draws, self.cores)

    def _priming(self, job: Job) -> Task:
        """A fit that fills a cache. It is never stopped, and its length does not matter."""
        return Task("primer", "fit", job.study, str(self.folder), 2, _FEW, self.cores)

    def _cache(self, tool: str, job: Job) -> Path:
        cache = Path(mkdtemp(dir=self.folder))
        # brms reuses nothing between formulas, and the peers in Python all use PyTensor's cache.
        owner = "distreg" if tool == "distreg" else "bambi"
        if job.cache != "empty" and job.study and tool != "brms" and not isinstance(command(owner), str):
            if owner not in self._used:
                self._used[owner] = Path(mkdtemp(dir=self.folder))
                list(self._run(owner, [self._priming(_PRIMING)], [math.inf], self._used[owner]))
            shutil.copytree(self._used[owner], cache, dirs_exist_ok=True)
        if job.cache == "same":
            list(self._run(tool, [self._priming(job)], [math.inf], cache))
        return cache

    def _run(self, tool: str, tasks: list[Task], limits: list[float], cache: Path) -> Iterator[Result]:
        program = command(tool)
        environment = _environment(tool, Path(program[0]), cache)
        with (
            self.log.open("a", buffering=1) as log,
            subprocess.Popen(
                [*program, *(json.dumps(asdict(task)) for task in tasks)],
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                cwd=ROOT,
                env=environment,
                process_group=0,
            ) as process,
        ):
            try:
                for task, limit in zip(tasks, limits, strict=True):
                    log.write(f"\n== {tool}: {task.name}\n")
                    yield follow(process, limit, log.write)
            finally:
                end(process.pid)


def end(pid: int) -> None:
    """Kill a process and all below it. CmdStan's chains leave their process group, and would slow the next job."""
    with contextlib.suppress(psutil.NoSuchProcess):
        root = psutil.Process(pid)
        root.suspend()  # So that it starts no more.
        for process in [*root.children(recursive=True), root]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()


def follow(process: subprocess.Popen[str], limit: float, write: Callable[[str], object]) -> Result:
    """Read up to the next result. The task is stopped once its clock has run for `limit` seconds."""
    timer, stopped, result = None, {}, {"failed": "it ended with no result"}

    def stop(pid: int, start: float) -> None:
        stopped.update(seconds=time.perf_counter() - start, stopped=True)
        end(pid)

    try:
        for line in process.stdout:
            write(line)
            message = json.loads(line.removeprefix(MARK)) if line.startswith(MARK) else {}
            if "started" in message and limit < math.inf:
                timer = threading.Timer(limit, stop, (message["started"], time.perf_counter()))
                timer.start()
            elif "finished" in message and timer:
                timer.cancel()
            elif "result" in message:
                result = message["result"]
                break
    finally:
        if timer:
            timer.cancel()
    return stopped if stopped and "seconds" not in result else result


def _environment(tool: str, program: Path, cache: Path) -> dict[str, str]:
    return os.environ | {
        "DISTREG_BENCH_TOOL": tool,
        "DISTREG_CACHE": str(cache),
        "NUMBA_CACHE_DIR": str(cache / "numba"),
        "PYTENSOR_FLAGS": f"base_compiledir={cache / 'pytensor'}",
        "MPLBACKEND": "agg",
        # The compilers of a conda environment lie beside its Rscript.
        "PATH": f"{program.parent}{os.pathsep}{os.environ.get('PATH', '')}",
    }

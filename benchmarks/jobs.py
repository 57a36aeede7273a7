"""The table of targets."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from benchmarks import studies
from benchmarks.studies import ROTATION, Study

type Result = dict[str, Any]
"""What a worker measured: `seconds`, and perhaps `ess`, `converged`, `memory` (MB) and `note`.

In place of them there may be a reason, under `skipped` or `failed`. `stopped` marks a lower bound.
"""


@dataclass(frozen=True)
class Job:
    """One row. distreg is to be `target` times as fast as `peer`, and to pass `check`."""

    name: str
    group: str
    study: Study | None
    peer: Literal["bambi", "brms", "hssm", "pymc"] | None = None
    target: float | None = None
    action: str = "fit"
    """A function of ``ours.py`` and of the peer."""
    cache: Literal["empty", "used", "same"] = "used"
    """What was fitted before: nothing, another formula, or this one on other data."""
    theirs: Study | None = None
    """The study in the peer's words, where they differ."""
    short: tuple[int, int] | None = None
    """The chains, and the draws and warm-up of each, of a run that is judged per effective draw."""
    check: Callable[[Result, Mapping[str, Result]], tuple[bool | None, str]] | None = None
    """From our result and those before it: whether it passes, and on what grounds."""


def _memory(megabytes: int) -> Callable[..., tuple[bool, str]]:
    return lambda ours, _: (ours["memory"] < megabytes, f"must stay under {megabytes} MB")


def _linear(ours: Result, earlier: Mapping[str, Result]) -> tuple[bool | None, str]:
    """Ten times the rows may cost 15 times as much, since they no longer fit the processor's cache."""
    if "gradient" not in (small := earlier.get("rasch-100k", {})):
        return None, "growth needs rasch-100k"
    time, memory = (ours[key] / small[key] for key in ("gradient", "memory"))
    return max(time, memory) <= 15, f"10x the rows: gradient {time:.1f}x, memory {memory:.1f}x"


def _quicker_than_a_fit(ours: Result, _: Mapping[str, Result]) -> tuple[bool, str]:
    return ours["seconds"] <= ours["fit"], f"binary1 fits in {ours['fit']:.1f} s"


JOBS = [
    Job("import", "start", None, "bambi", 3, "start"),
    Job("check-1m", "start", studies.BIG_RASCH, action="check", check=_memory(1000)),
    *(
        Job(f"{name}-{label}", "rotation", ROTATION[name], peer, target, cache=cache)
        for name, peer in (("binary1", "bambi"), ("binary2", "brms"), ("time1", "bambi"))
        for label, cache, target in (("first", "empty", 2), ("new", "used", 2), ("again", "same", 3))
    ),
    Job("loo", "after", ROTATION["binary1"], "bambi", 2, "loo"),
    Job("aphasia", "trees", studies.APHASIA, "pymc", 2),
    Job("crossed-tree", "trees", studies.CROSSED_TREE, "pymc", 2),
    Job("wiener-rotation", "diffusion", studies.WIENER_ROTATION, "hssm", 3),
    Job("wiener-5000", "diffusion", studies.WIENER_DOTS, "hssm", 3),
    *(
        Job(name, "families", ours, "bambi" if theirs else "brms", 2, theirs=theirs)
        for name, (ours, theirs) in studies.FAMILIES.items()
    ),
    Job("wiener-all-dots", "large", studies.WIENER_ALL_DOTS, action="fit_and_loo", check=_memory(2000)),
    Job("rasch-100k", "large", studies.RASCH, "bambi", 3, "scaling", short=(2, 200)),
    Job("rasch-1m", "large", studies.BIG_RASCH, "bambi", 3, "scaling", short=(2, 100), check=_linear),
    Job("time2", "hard", ROTATION["time2"], "brms", 10),
    Job("drift1", "hard", ROTATION["drift1"], "brms", 30),
    Job("reports", "after", ROTATION["binary1"], action="reports", check=_quicker_than_a_fit),
]


def timed_study(job: Job, tool: str) -> Study | None:
    """The study as this tool reads it, on the data that it is timed on."""
    study = job.theirs if job.theirs and tool != "distreg" else job.study
    return replace(study, data=f"other_{study.data}") if study and job.cache == "same" else study


def data_names(job: Job) -> set[str]:
    used = [job.study, timed_study(job, "distreg"), *(ROTATION.values() if job.action == "reports" else ())]
    return {study.data for study in used if study}

"""Judges a job's results, and writes its row."""

import math
from collections.abc import Mapping

from benchmarks.jobs import Job, Result

COLUMNS = {
    "job": 27,
    "seconds": 7,
    "ESS": 5,
    "converged": 9,
    "MB": 5,
    "peer": 5,
    "its seconds": 11,
    "its ESS": 7,
    "it converged": 12,
    "its MB": 6,
    "ratio": 8,
    "target": 6,
    "met": 4,
    "notes": 5,
}


def seconds_to_lose(job: Job, ours: Result) -> float:
    """How long the peer must run for the target to be met, however well it samples."""
    return job.target * _cost(job, ours) * (math.prod(job.short) if job.short else 1)


def ratio(job: Job, ours: Result, theirs: Result) -> float | None:
    if "seconds" not in ours or "seconds" not in theirs:
        return None
    return _cost(job, theirs) / _cost(job, ours)


def _cost(job: Job, result: Result) -> float:
    """Seconds, or those per effective draw. A run that was stopped is credited with all of its draws."""
    return result["seconds"] / (result.get("ess", math.prod(job.short)) if job.short else 1)


def judge(job: Job, ours: Result, theirs: Result, earlier: Mapping[str, Result]) -> tuple[str, list[str]]:
    """Whether the target is met ("yes", "NO", or "open" if the run cannot tell), and the notes."""
    notes = [
        f"{who}{'' if key == 'note' else f'{key}: '}{result[key].splitlines()[0][:100]}"
        for who, result in (("", ours), ("peer ", theirs))
        for key in ("skipped", "failed", "note")
        if key in result
    ]
    if "seconds" not in ours:
        return "NO" if "failed" in ours else "open", notes
    passes: list[bool | None] = [True if job.short else ours.get("converged", True)]
    if job.check:
        passed, grounds = job.check(ours, earlier)
        passes.append(passed)
        notes.append(grounds)
    if job.peer:
        found = ratio(job, ours, theirs)
        is_open = found is None or (found < job.target and "stopped" in theirs)
        passes.append(None if is_open else found >= job.target)
    if job.short:
        notes.append(f"per effective draw, {job.short[0]} chains of {job.short[1]}")
    return "NO" if False in passes else "open" if None in passes else "yes", notes


def row(job: Job, ours: Result, theirs: Result, met: str, notes: list[str]) -> list[str]:
    bound, found = "> " if "stopped" in theirs else "", ratio(job, ours, theirs)
    return [
        job.name,
        *_cells(ours, ""),
        job.peer or "",
        *_cells(theirs, bound),
        "" if found is None else f"{bound}{found:.1f}x",
        f"{job.target:g}x" if job.target else "",
        met,
        "; ".join(notes).replace("|", "/"),
    ]


def _cells(result: Result, bound: str) -> list[str]:
    seconds, ess, memory = (result.get(key) for key in ("seconds", "ess", "memory"))
    return [
        "" if seconds is None else f"{bound}{seconds:.{1 if seconds >= 10 else 2}f}",
        "" if ess is None else f"{ess:.0f}",
        {True: "yes", False: "no", None: ""}[result.get("converged")],
        "" if memory is None else f"{memory:.0f}",
    ]


def line(cells: list[str]) -> str:
    """A row of Markdown that reads as a table in a terminal too."""
    return f"| {' | '.join(c.ljust(width) for c, width in zip(cells, COLUMNS.values(), strict=True))} |"


def header() -> str:
    return f"{line(list(COLUMNS))}\n{line(['-' * width for width in COLUMNS.values()])}"

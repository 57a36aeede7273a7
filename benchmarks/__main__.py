"""Time distreg beside its peers, and print the table of targets.

brms and HSSM live in environments of their own: set DISTREG_BENCH_RSCRIPT to an Rscript that has brms and
cmdstanr, and DISTREG_BENCH_HSSM to a Python that has HSSM. A peer that is not installed is skipped.
"""

import argparse
import json
import math
import os
import platform
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import table
from benchmarks.jobs import JOBS, Job, Result, data_names
from benchmarks.running import ROOT, Runner
from benchmarks.studies import PRIMER

_MARGIN = 1.1


def parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    names = [*dict.fromkeys(job.group for job in JOBS), *(job.name for job in JOBS)]
    add = parser.add_argument
    add("--list", action="store_true", help="list the jobs and their groups")
    add("--only", nargs="+", default=names, choices=names, metavar="NAME", help="these jobs or groups")
    add("--skip", nargs="+", default=[], choices=names, metavar="NAME", help="not these jobs or groups")
    add("--no-peers", action="store_true", help="time distreg alone")
    add("--full", action="store_true", help="let a peer finish, even once it has lost")
    add("--limit", type=float, default=math.inf, metavar="SECONDS", help="stop any peer after this long")
    add("--cores", type=int, default=2, help="how many cores every tool gets (default: 2)")
    add("--draws", type=int, help="draws and warm-up of every chain, to try the benchmark itself out")
    add("--output", type=Path, default=ROOT / "output", help="the folder for the results and the log")
    return parser.parse_args(arguments)


def results(runner: Runner, jobs: list[Job], options: argparse.Namespace) -> Iterator[tuple[Job, Result, Result]]:
    """Each job with our result and the peer's. The families go in one batch for each tool."""

    def limit(job: Job, ours: Result) -> float:
        return min(options.limit, math.inf if options.full else _MARGIN * table.seconds_to_lose(job, ours))

    for _, members in groupby(jobs, lambda job: job.group if job.group == "families" else job.name):
        batch, waiting = list(members), []
        if missing := [name for name in data_names(batch[0]) if not (runner.folder / f"{name}.csv").exists()]:
            yield from ((job, {"skipped": f"no data for {missing[0]}: set DISTREG_DATA"}, {}) for job in batch)
            continue
        for job, ours in zip(batch, runner.measure("distreg", batch, [math.inf] * len(batch)), strict=True):
            if job.peer and "seconds" in ours and not options.no_peers:
                waiting.append((job, ours))
            else:
                yield job, ours, {}
        for peer in dict.fromkeys(job.peer for job, _ in waiting):
            pairs = [pair for pair in waiting if pair[0].peer == peer]
            found = runner.measure(peer, [job for job, _ in pairs], [limit(*pair) for pair in pairs])
            yield from ((*pair, theirs) for pair, theirs in zip(pairs, found, strict=True))


def main(arguments: list[str] | None = None) -> None:
    options = parse(arguments)
    only, skip = set(options.only), set(options.skip)
    jobs = [job for job in JOBS if {job.name, job.group} & only and not {job.name, job.group} & skip]
    if options.list:
        for job in jobs:
            print(f"{job.group:10} {job.name:28} {f'{job.target:g}x {job.peer}' if job.peer else ''}".rstrip())
        return
    if sys.platform == "linux":
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.cores])
    options.output.mkdir(parents=True, exist_ok=True)
    stem = options.output / time.strftime("bench-%Y%m%d-%H%M%S")

    def show(text: str) -> None:
        print(text, flush=True)
        with stem.with_suffix(".md").open("a") as file:
            print(text, file=file)

    show(f"{options.cores} cores, {platform.platform()}, Python {platform.python_version()}.")
    show(f"Options: {' '.join(sys.argv[1:] if arguments is None else arguments) or 'none'}.\n")
    # A child's peak memory starts at that of its parent, so this process never holds the data.
    with TemporaryDirectory(prefix="distreg-bench-") as folder:
        names = {PRIMER.data}.union(*map(data_names, jobs))
        subprocess.run([sys.executable, "-m", "benchmarks.frames", folder, *names], cwd=ROOT, check=True)
        runner, records = Runner(Path(folder), stem.with_suffix(".log"), options.cores, options.draws), {}
        show(table.header())
        for job, ours, theirs in results(runner, jobs, options):
            met, notes = table.judge(job, ours, theirs, {name: r["distreg"] for name, r in records.items()})
            ratio = table.ratio(job, ours, theirs)
            records[job.name] = {"distreg": ours, "peer": theirs, "ratio": ratio, "met": met}
            stem.with_suffix(".json").write_text(json.dumps(records, indent=1))
            show(table.line(table.row(job, ours, theirs, met, notes)))
    verdicts = [record["met"] for record in records.values()]
    show(f"\n{verdicts.count('yes')} met, {verdicts.count('NO')} not met, {verdicts.count('open')} open.")
    print(f"The results are in {stem}.md and .json, and what the tools printed in .log.")


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the running worker is ended too.
    main()

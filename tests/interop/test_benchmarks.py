import json
import math
import subprocess
import sys

import pytest

from benchmarks import frames, ours, studies, table
from benchmarks.__main__ import main
from benchmarks.jobs import JOBS
from benchmarks.running import ROOT, end, follow
from benchmarks.worker import Task

JOB = {job.name: job for job in JOBS}
GOOD = {"seconds": 2.0, "ess": 100.0, "converged": True, "memory": 500.0}


@pytest.mark.parametrize(
    ("job", "mine", "theirs", "ratio", "met"),
    [
        ("binary1-new", GOOD, {"seconds": 5.0, "converged": False}, "2.5x", "yes"),
        ("binary1-again", GOOD, {"seconds": 5.0}, "2.5x", "NO"),
        ("binary1-again", GOOD, {"seconds": 5.0, "stopped": True}, "> 2.5x", "open"),
        ("binary1-new", GOOD, {"seconds": 5.0, "stopped": True}, "> 2.5x", "yes"),
        ("binary1-new", GOOD | {"converged": False}, {"seconds": 50.0}, "25.0x", "NO"),
        ("binary1-new", GOOD, {"skipped": "bambi is not installed"}, "", "open"),
        ("binary1-new", GOOD, {"failed": "MemoryError: "}, "", "open"),
        ("binary1-new", {"failed": "ValueError: x"}, {}, "", "NO"),
        ("rasch-100k", GOOD, {"seconds": 4.0, "ess": 50.0}, "4.0x", "yes"),
        ("rasch-100k", GOOD, {"seconds": 16.0, "stopped": True}, "> 2.0x", "open"),
        ("wiener-all-dots", GOOD, {}, "", "yes"),
        ("wiener-all-dots", GOOD | {"memory": 2500.0}, {}, "", "NO"),
        ("reports", {"seconds": 3.0, "fit": 2.0}, {}, "", "NO"),
    ],
)
def test_verdicts(job, mine, theirs, ratio, met):
    cells = table.row(JOB[job], mine, theirs, *table.judge(JOB[job], mine, theirs, {}))
    row = dict(zip(table.COLUMNS, cells, strict=True))
    assert (row["ratio"], row["met"]) == (ratio, met)


def test_every_family_has_a_model_that_fits_its_data(tmp_path):
    from distreg.families.registry import FAMILIES

    assert {name.replace(".", "_") for name in studies.FAMILIES} >= set(FAMILIES) - {"mpt", "irt"}
    frames.everyday().to_csv(tmp_path / "everyday.csv", index=False)
    data = Task("", "fit", studies.PRIMER, str(tmp_path), 1, None, 1).frame()
    for name, (study, _) in studies.FAMILIES.items():
        assert "sd" in set(ours._model(study, data).priors["class_"]), name


def test_a_task_is_stopped_at_its_limit_and_not_before():
    def run(body, limit):
        code = f"import time\nfrom benchmarks.worker import *\nwith clock() as r: {body}\nsay(result=r)"
        options = {"stdout": subprocess.PIPE, "text": True, "cwd": ROOT, "process_group": 0}
        with subprocess.Popen([sys.executable, "-c", code], **options) as process:
            return follow(process, limit, len)

    assert run("time.sleep(600)", 0.05)["stopped"]
    assert set(run("pass", 600)) == {"seconds", "memory"}
    assert "failed" in run("raise SystemExit", math.inf)


def test_ending_a_task_ends_what_it_started_in_another_session():
    code = (
        "import subprocess, sys\n"
        "child = subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(60)'], start_new_session=True)\n"
        "print(child.pid, flush=True)\n"
        "child.wait()"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) as process:
        assert int(process.stdout.readline())
        end(process.pid)
        assert process.communicate(timeout=30)[0] == ""  # The pipe closes only when the child has gone too.


def test_jobs_are_chosen_by_name_and_group(capsys):
    main(["--list", "--only", "hard", "aphasia", "--skip", "drift1"])
    assert [line.split()[1] for line in capsys.readouterr().out.splitlines()] == ["aphasia", "time2"]


@pytest.mark.slow
def test_a_missing_peer_is_skipped(tmp_path, monkeypatch, capsys):
    monkeypatch.delenv("DISTREG_BENCH_RSCRIPT", raising=False)
    main(["--only", "cratio", "acat", "--draws", "20", "--cores", "1024", "--output", str(tmp_path)])
    assert capsys.readouterr().out.count("brms is not installed") == 2
    records = json.loads(next(tmp_path.glob("*.json")).read_text())
    assert [record["distreg"]["converged"] for record in records.values()] == [False, False]

"""The disk cache saves compiles, and no state of its folder changes a result."""

import os
import subprocess
import sys

import numpy as np
import pytest

from distreg.kernels import cache

# Prints three results, then how many kernels were assembled and whether the cfunc came from disk.
SCRIPT = """
import numba, numpy as np, pytensor.tensor as pt
from distreg.kernels import cache, machine, pointwise

@numba.njit
def helper(x):
    return (x * np.ones(2)).sum() + 1

def driver(x):
    return helper(x)

assembled, assemble = [], machine.assemble
machine.assemble = lambda text: assembled.append(text) or assemble(text)
value, (slope,) = pointwise.differentiate(lambda x: pt.softplus(x) + pt.erfinv(x) + pt.floor(x), 0.0)
function = cache.cached_cfunc(driver, "float64(float64)", error_model="numpy")
print(f"{value:.9f} {slope:.9f} {function.ctypes(3)}", len(assembled), function.cache_hits)
"""
RESULT = f"{np.log(2):.9f} {0.5 + np.sqrt(np.pi) / 2:.9f} 7.0"


def start(script, folder, **variables):
    env = os.environ | {"DISTREG_CACHE": str(folder), "PYTHONPATH": os.pathsep.join(sys.path)} | variables
    command = [sys.executable, script]
    return subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def output(process):
    return process.communicate(timeout=200)[0].strip()


@pytest.fixture
def script(tmp_path):
    path = tmp_path / "script.py"
    path.write_text(SCRIPT)
    return path


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("DISTREG_CACHE", str(tmp_path / "not" / "yet"))
    return tmp_path / "not" / "yet"


def test_processes_share_a_folder_and_an_edit_recompiles(script, folder):
    for process in [start(script, folder), start(script, folder)]:
        assert output(process)[:-4] == RESULT
    assert output(start(script, folder)) == f"{RESULT} 0 1"
    script.write_text(SCRIPT.replace("sum() + 1", "sum() + 2"))
    assert output(start(script, folder)) == f"{RESULT.replace('7.0', '8.0')} 0 0"
    assert not (script.parent / "__pycache__").exists()


def test_nothing_writable_no_compiler_and_the_plainest_processor(script):
    nowhere = str(script / "folder")
    process = start(
        script,
        nowhere,
        HOME=nowhere,
        PYTENSOR_FLAGS="",
        PATH="",
        NUMBA_CPU_NAME="generic",
        NUMBA_CPU_FEATURES="",
    )
    assert output(process) == f"{RESULT} 1 0"


@pytest.mark.parametrize("suffix", [".nbi", ".nbc"])
def test_damage_reads_as_a_miss_and_is_mended(folder, suffix):
    value = b"machine code", ["symbol"]
    cache.store("key", value)
    (path,) = folder.glob(f"*{suffix}")
    whole = path.read_bytes()
    cuts = [whole[:i] for i in range(len(whole))]
    flips = [whole[:i] + bytes([whole[i] ^ 4]) + whole[i + 1 :] for i in range(len(whole))]
    for damaged in [*cuts, *flips, b"garbage" * 9]:
        path.write_bytes(damaged)
        assert cache.load("key") in (None, value)
    assert cache.load("key") is None
    cache.store("key", value)
    assert cache.load("key") == value


def test_an_entry_under_another_name_is_a_miss(folder):
    cache.store("a", 1)
    cache.store("b", 2)
    (folder / "a.1.nbc").replace(folder / "b.1.nbc")
    assert (cache.load("a"), cache.load("b")) == (None, None)


def test_the_key_covers_our_source(monkeypatch):
    before = cache.cache_key("x")
    monkeypatch.setattr(cache, "_SOURCES", "edited")
    assert cache.cache_key("x") != before

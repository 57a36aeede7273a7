"""Every python block of the manual and the README runs, in order, and stays silent."""

import re
from pathlib import Path

import matplotlib
import pytest

import distreg
from distreg import limits
from distreg.families.registry import FAMILIES
from scripts.manual import public

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def text(page):
    return (ROOT / "docs" / page).read_text(encoding="utf-8")


@pytest.mark.parametrize("page", [p for p in PAGES if BLOCK.search(text(p))], ids=lambda page: page.name)
@pytest.mark.filterwarnings("error")
def test_the_examples_run(page, data_file, tmp_path, monkeypatch):
    source = text(page)
    blocks = list(BLOCK.finditer(source))
    if any('load("rotation")' in block[1] for block in blocks):
        monkeypatch.setenv("DISTREG_DATA", str(data_file("rotation.rda").parent.resolve()))
    monkeypatch.chdir(tmp_path)
    matplotlib.use("Agg")
    namespace = {"__name__": "__main__"}
    for block in blocks:
        padding = "\n" * source.count("\n", 0, block.start(1))  # A traceback then shows the page's own line.
        exec(compile(padding + block[1], page, "exec"), namespace)


def test_the_api_page_names_all_that_is_public():
    listed = set(re.findall(r"`([\w.]+)`", text("api.md")))
    names = {name for name, _ in public()}
    assert names >= set(distreg.__all__) - {"datasets"}
    assert {name for name in names if name not in listed and name.partition(".")[2] not in listed} == set()


def test_the_families_page_names_every_family():
    assert set(FAMILIES) - set(re.findall(r"`(\w+)", text("families.md"))) == set()


def test_the_limits_page_states_every_limit():
    stated = re.findall(r"\| ([\d,]+) \| `(\w+)` \|", text("limits.md"))
    actual = {name: value for name, value in vars(limits).items() if name.isupper()}
    assert {name: int(value.replace(",", "")) for value, name in stated} == actual

"""Each example's code path, cheaply; and under the slow marker, in full."""

import re
from html.parser import HTMLParser

import dots
import numpy as np
import picture_naming
import pytest
import rotation as study

from distreg import Model
from distreg.api import fitting
from tests.rotation import arguments


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.texts = [], [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.sources += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        if data.strip():
            self.texts.append(data)


@pytest.mark.parametrize("name", study.CASES)
def test_the_rotation_models_are_those_of_the_reference(name):
    case, data = study.CASES[name], study.simulate(people=12)
    ours = Model(case.formula, data, case.family, case.prior)
    reference = Model(data=data, **arguments(name, reference_priors=False))
    assert str(ours).replace("  # default", "") == str(reference).replace("  # default", "")


def test_without_the_data_the_study_is_simulated_and_says_so(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("DISTREG_DATA", str(tmp_path))
    options = {"arguments": ["--output", str(tmp_path)], "names": ["binary1"]}
    first = study.main(**options)["binary1"]
    lines = capsys.readouterr().out.strip().splitlines()
    assert study.SIMULATED in lines[0]
    assert study.SIMULATED in lines[-1]
    texts = Page(tmp_path / "rotation.html").texts
    assert study.SIMULATED in texts[texts.index("The mental-rotation study", 1) + 1]
    assert study.SIMULATED in texts[-1]

    monkeypatch.setattr(fitting, "sample", lambda *_: pytest.fail("The saved fit was not reused."))
    assert np.array_equal(study.main(**options)["binary1"].values, first.values)


@pytest.mark.filterwarnings("ignore::distreg.DistregWarning")  # The chains are short.
def test_the_report_is_one_file_in_which_labels_stay_text(tmp_path):
    data = study.simulate(people=20)
    data["rotate"] = data["rotate"].cat.rename_categories({100: "<script>", 150: "$x_1$"})
    study.study(data, tmp_path, names=["binary1", "binary2"], pictures=tmp_path, chains=2, draws=100)
    page = Page(tmp_path / "rotation.html")
    assert "script" not in page.tags
    assert {"rotate<script>", "binary1 against binary2", "elpd_diff"} <= set(page.texts)
    assert [source[:22] for source in page.sources] == 3 * ["data:image/png;base64,"]
    assert len(list(tmp_path.glob("*.png"))) == 3
    assert any(text.startswith("NOT converged") for text in page.texts)


@pytest.mark.slow
def test_the_rotation_study_in_full(rotation, tmp_path, capsys):
    fits = study.main(["--output", str(tmp_path)])
    printed = capsys.readouterr().out
    assert [name for name, fit in fits.items() if fit.diagnostics.ok] == list(study.CASES)
    assert "SIMULATED" not in printed
    behind = dict(re.findall(r"^(binary2|time1) +-([\d.]+) ", printed, re.MULTILINE))
    assert float(behind["binary2"]) == pytest.approx(4.5, abs=2)
    assert float(behind["time1"]) == pytest.approx(45, abs=10)


@pytest.mark.filterwarnings("error")
def test_picture_naming(tmp_path):
    results = picture_naming.main(["--figures", str(tmp_path)], folds=2)
    assert results["checks"]["pooled"] < 0.01
    assert results["checks"]["hierarchical"] > 0.05
    assert results["recovery"].eval("`q2.5` < true < `q97.5`").all()
    assert list(results["ranking"].index) == ["hierarchical", "pooled"]
    assert results["evidence"].log_bf > 10
    published = [-0.055, -0.105, -0.007]
    assert results["change"][["mean", "q2.5", "q97.5"]].tolist() == pytest.approx(published, abs=0.006)
    assert len(list(tmp_path.glob("*.png"))) == 4


def assert_recovered(fit):
    table = fit.posterior_summary().loc[list(dots.TRUTH)]
    assert ((table["mean"] - list(dots.TRUTH.values())).abs() < 4 * table["sd"]).all()


@pytest.mark.filterwarnings("ignore::distreg.ConvergenceWarning")  # The chain is short.
def test_dots_from_a_file(tmp_path, capsys):
    dots.simulate(people=5, repeats=5).to_csv(tmp_path / "dots.csv", index=False)
    fit = dots.main([str(tmp_path / "dots.csv")], chains=1, draws=200)
    assert "SIMULATED" not in capsys.readouterr().out
    assert_recovered(fit)


@pytest.mark.parametrize("content", [None, "a,b\n1,2\n"])
def test_dots_never_simulates_in_place_of_a_bad_file(content, tmp_path, capsys):
    path = tmp_path / "dots.csv"
    if content:
        path.write_text(content)
    with pytest.raises(SystemExit):
        dots.main([str(path)])
    assert "cannot be read as dots.csv" in capsys.readouterr().err


@pytest.mark.slow
def test_dots_without_a_file(capsys):
    fit = dots.main([])
    lines = capsys.readouterr().out.strip().splitlines()
    assert lines[0] == lines[-1] == dots.SIMULATED
    assert fit.diagnostics.ok
    assert_recovered(fit)

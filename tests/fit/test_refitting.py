"""``file=`` and ``update()``: what they ask of the sampler, which most of these tests only record."""

import h5netcdf
import numpy as np
import pandas as pd
import pytest

from distreg import (
    ArgumentError,
    DistregWarning,
    FileError,
    Model,
    PriorError,
    bf,
    brm,
    brmsfamily,
    get_prior,
    load,
    mpt,
    prior,
)
from distreg.api import fitting
from distreg.sampling.run import Run
from tests.fit.made import CONVERGED, made_fit, study

pytestmark = pytest.mark.filterwarnings("error")
DATA = study()
BASE = {"formula": "y ~ x + f + (1 | g)", "data": DATA, "prior": prior("normal(0, 1)"), "seed": 1}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.nc"


@pytest.fixture
def runs(monkeypatch):
    def sample(structure, settings):
        calls.append(settings)
        values = np.random.default_rng(len(calls)).uniform(0.1, 0.3, (1, 5, len(structure.layout.names)))
        return Run(values, {"diverging": np.zeros((1, 5), dtype=bool)}, CONVERGED, 10)

    calls = []
    monkeypatch.setattr(fitting, "sample", sample)
    monkeypatch.setattr(fitting, "warn_if_pinned", lambda fit: None)
    return calls


def swapped(column):
    """Two values change places, which leaves every mean, level and default prior as it was."""
    return DATA.assign(**{column: DATA[column].array.take([2, 1, 0, *range(3, len(DATA))])})


CHANGES = {
    "formula": {"formula": "y ~ x + f + (1 | h)"},
    "family": {"family": "student"},
    "link": {"family": brmsfamily("gaussian", link_sigma="softplus")},
    "prior": {"prior": prior("normal(0, 1.0000001)")},
    "bound": {"prior": prior("normal(0, 1)", lb=0)},
    "contrasts": {"contrasts": {"f": "sum"}},
    "response": {"data": swapped("y")},
    "predictor": {"data": swapped("x")},
    "group": {"data": swapped("g")},
    "levels": {"data": DATA.assign(f=DATA.f.cat.reorder_categories(["mid", "low", "high"]))},
    "rows": {"data": DATA.iloc[1:]},
    **{name: {name: 12} for name in ("chains", "draws", "warmup", "seed")},
    "target_accept": {"target_accept": np.float32(0.9)},
    "init": {"init": {"b_x": np.int64(1)}},
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_stale_fit_is_replaced(path, runs, change):
    brm(**BASE, file=path)
    new = brm(**BASE | CHANGES[change], file=path)
    assert len(runs) == 2
    np.testing.assert_array_equal(brm(**BASE | CHANGES[change], file=path).values, new.values)
    assert len(runs) == 2


def test_what_does_not_shape_the_draws_needs_no_refit(path, runs):
    first = brm(**BASE, file=path)
    data = DATA.drop(columns="z").assign(note="new", g=DATA.g.astype("category")).reset_index()
    again = Model(BASE["formula"], data, prior=BASE["prior"]).fit(seed=1, cores=3, progress=False, file=str(path))
    assert len(runs) == 1
    np.testing.assert_array_equal(again.values, first.values)
    pd.testing.assert_frame_equal(again.data, data)


def test_an_edited_function_refits(path, runs):
    model = bf("y ~ bend(a, x)", "a ~ 1", nl=True), DATA, "gaussian", prior("normal(0, 1)", nlpar="a")
    for function, total in [(lambda a, x: a * x, 1), (lambda a, x: x * a, 1), (lambda a, x: a + x, 2)]:
        brm(*model, functions={"bend": function}, file=path)
        assert len(runs) == total


def test_prior_draws_never_pass_for_the_fit(path, runs):
    model = Model("y ~ x", DATA)
    draws = model.sample_prior(seed=1)
    draws.save(path)
    assert not model.fit(**vars(draws.settings), file=path).is_prior
    assert len(runs) == 1


def test_other_files_are_refused_before_sampling(path, runs):
    made_fit("y ~ x").save(path)
    with h5netcdf.File(path, "r+") as file:
        file.attrs["distreg_format"] = 2
    for content in (path.read_bytes(), b"x,y\n1,2\n"):
        path.write_bytes(content)
        with pytest.raises(FileError, match="not overwritten"):
            brm(**BASE, file=path)
        assert path.read_bytes() == content
    with pytest.raises(FileError, match="cannot be saved"):
        brm(**BASE, file=path.parent / "absent" / "fit.nc")
    assert not runs
    assert list(path.parent.iterdir()) == [path]


def test_a_damaged_fit_is_replaced(path, runs):
    values = brm(**BASE, file=path).values
    path.write_bytes(path.read_bytes().replace(values.tobytes(), bytes(values.nbytes)))
    with pytest.warns(DistregWarning, match="damaged"):
        new = brm(**BASE, file=path)
    np.testing.assert_array_equal(load(path).values, new.values)


def test_a_finished_fit_outlives_a_failed_save(path, runs, monkeypatch):
    sample = fitting.sample
    monkeypatch.setattr(fitting, "sample", lambda *args: path.write_text("mine") and sample(*args))
    with pytest.warns(DistregWarning, match="returned unsaved"):
        assert brm(**BASE, file=path).values.size
    assert path.read_text() == "mine"


def stated(fit):
    return {(row.class_, row.coef or row.group): row.text for row in fit.structure.user_priors}


def test_update_keeps_what_still_applies(path, runs):
    priors = [
        prior("normal(0, 1)"),
        prior("normal(0, 2)", coef="x"),
        prior("normal(0, 3)", class_="sd", group="g"),
    ]
    brm(**BASE | {"prior": priors}, contrasts={"f": "sum"}, chains=3, init={"b_x": 1, "sigma": 2}, file=path)
    fit, saved = load(path), path.read_bytes()
    more = fit.update(". ~ . + z", prior=prior("normal(0, 9)"), seed=2)
    assert list(more.fixef().index) == ["Intercept", "x", "f1", "f2", "z"]
    assert stated(more) == {
        ("b", ""): "normal(0, 9)",
        ("b", "x"): "normal(0, 2)",
        ("sd", "g"): "normal(0, 3)",
    }
    assert (runs[-1].chains, runs[-1].seed) == (3, 2)
    less = fit.update("~ z", newdata=DATA.iloc[:30], family="student")
    assert (stated(less), len(less.data), less.family.name) == ({("b", ""): "normal(0, 1)"}, 30, "student")
    assert runs[-1].init == {"sigma": 2}
    assert path.read_bytes() == saved
    with pytest.raises(PriorError, match="matches no parameter"):
        fit.update("~ z", prior=prior("normal(0, 1)", coef="x"))
    with pytest.raises(ArgumentError, match="Did you mean 'newdata'"):
        fit.update(data=DATA)


def test_update_learns_defaults_and_the_family_anew(runs):
    table = get_prior("y ~ x", DATA)
    table.loc[table.coef == "x", "prior"] = "normal(0, 7)"
    larger = DATA.assign(y=DATA.y * 1000)
    expected = Model("y ~ x", larger, prior=prior("normal(0, 7)", coef="x")).priors
    pd.testing.assert_frame_equal(brm("y ~ x", DATA, prior=table).update(newdata=larger).priors, expected)
    ordinal = brm("k | weights(z) ~ x", DATA, "cumulative").update("k ~ .", DATA.assign(k=DATA.k.clip(upper=3)))
    assert list(ordinal.fixef().index) == ["Intercept[1]", "Intercept[2]", "x"]
    assert "weights" not in ordinal.structure.rows.columns


def test_update_keeps_a_prior_that_frees_or_renames_a_parameter(runs):
    fit = brm("rt | dec(hit) ~ 1", DATA, "wiener", prior("normal(0, 1)", class_="sv"))
    assert "sv" in fit.update("~ x").draws()
    assert not stated(fit.update(bf("rt | dec(hit) ~ 1", sv=0.5)))
    tree = mpt({"low": "a * b", "mid": "a * (1 - b)", "high": "1 - a"}, restrictions=["a = b"])
    assert stated(brm("f ~ 1", DATA, tree, prior("beta(3, 3)", class_="b")).update()) == {("b", ""): "beta(3, 3)"}


def test_update_reports_dropped_rows_once(runs):
    fit = brm(**BASE)
    with pytest.warns(DistregWarning, match="Dropped 1 of 60") as caught:
        fit.update(newdata=DATA.assign(x=DATA.x.shift()))
    assert len(caught) == 1


def test_a_loaded_fit_samples_as_a_fresh_one_does(path):
    fit = brm("y ~ x", DATA, seed=1, cores=1, file=path)
    np.testing.assert_array_equal(load(path).update(cores=1).values, fit.values)

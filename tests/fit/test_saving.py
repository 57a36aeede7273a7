import datetime as dt
import os
import signal
import subprocess
import sys
import warnings
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import h5netcdf
import numpy as np
import pandas as pd
import pyarrow as pa
import pytensor.tensor as pt
import pytest
import xarray as xr
from scipy import stats

from distreg import (
    ArgumentError,
    ConvergenceWarning,
    Family,
    FamilyError,
    FileError,
    Model,
    Parameter,
    bf,
    brmsfamily,
    irt,
    load,
    mixture,
    mpt,
    prior,
)
from distreg.fit.storage import container
from distreg.priors import resolved_to_dict
from distreg.sampling.diagnostics import Diagnostics
from tests.fit.made import made_fit, study

pytestmark = pytest.mark.filterwarnings("error")
VERSION_1 = Path(__file__).parents[1] / "reference/fit_format_1.nc"
TREE = {"low": "a * b", "mid": "a * (1 - b)", "high": "1 - a"}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.nc"


@pytest.mark.parametrize(
    ("formula", "family", "arguments"),
    [
        (
            bf("scale(y) ~ f + poly(x, 2) + s(z, k = 4) + mo(k) + (x | p | g)", "sigma ~ (1 | p | g)"),
            "gaussian",
            {"contrasts": {"f": [[1, 0], [0, 2], [-1, -1]]}, "prior": prior("normal(0, 1)", ub=4)},
        ),
        (bf("y ~ a * exp(x)", "a ~ arm", nl=True), "gaussian", {"prior": prior("normal(0, 1)", nlpar="a")}),
        ("rt | weights(z, scale = TRUE) + cens(hit) + trunc(lb = 0.5) ~ x", "lognormal", {}),
        ("rt | dec(hit) ~ 1", "wiener", {"prior": prior("beta(1, 20)", class_="lapse")}),
        ("k | thres(gr = arm) ~ x", brmsfamily("cumulative", "probit"), {}),
        ("f ~ x", "categorical", {}),
        ("cbind(low, mid, high) ~ (1 | p | g)", mpt(TREE), {}),
        ("hit ~ 1", irt("2pl", person="g", item="h"), {}),
        ("y ~ 1", mixture("gaussian", "gaussian"), {}),
    ],
    ids=["terms", "nonlinear", "wrappers", "wiener", "ordinal", "categorical", "tree", "irt", "mixture"],
)
def test_a_loaded_fit_is_the_saved_one(path, formula, family, arguments):
    data = study().assign(low=lambda d: d.k, mid=lambda d: d.h, high=2)
    fit = made_fit(formula, data, family, draws=8, **arguments)
    fit.save(path)
    loaded = load(path)
    assert (str(loaded), str(Model.of(loaded.structure))) == (str(fit), str(Model.of(fit.structure)))
    assert (loaded.diagnostics, loaded.settings, loaded.formula) == (
        fit.diagnostics,
        fit.settings,
        fit.formula,
    )
    assert resolved_to_dict(loaded.structure.priors) == resolved_to_dict(fit.structure.priors)
    assert loaded.structure.user_priors == fit.structure.user_priors
    assert loaded.idata.identical(fit.idata)
    new = data.iloc[[5, 1]]
    assert loaded.posterior_predict(new, seed=1).identical(fit.posterior_predict(new, seed=1))


def test_nothing_is_learned_anew(path):
    fit = made_fit("scale(y) ~ scale(x) + (1 | g)")
    part = replace(fit, structure=fit.structure.take(np.arange(4)))
    part.save(path)
    np.testing.assert_allclose(load(path).log_lik(), fit.log_lik()[..., :4])


def test_prior_draws_stay_prior_draws(path):
    priors = prior("normal(0, 1)") + prior("normal(0, 1)", class_="Intercept")
    Model("new ~ x", study(), "bernoulli", priors).sample_prior(seed=1).save(path)
    assert load(path).is_prior


def test_a_loaded_fit_says_that_it_has_not_converged(path):
    made_fit("y ~ x", diagnostics=Diagnostics(2, np.nan, np.inf, 1.0, 1.0, ("A note.",))).save(path)
    with pytest.warns(ConvergenceWarning, match="2 divergent.*R-hat nan"):
        assert load(path).diagnostics.notes == ("A note.",)


DAYS = pd.date_range("2024-03-30", periods=4)
COLUMNS = {
    **{kind: np.arange(4).astype(kind) for kind in ("int8", "uint64", "float16", "complex128", "bool", "m8[ms]")},
    **{kind: pd.array([1, None, 0, 1], dtype=kind) for kind in ("Int16", "Float32", "boolean", "int32[pyarrow]")},
    **{kind: pd.array(["größe", None, "", "a/b\0"], dtype=kind) for kind in ("str", "string")},
    "large": pd.array([2**64 - 1, None, 2**53 + 1, 0], dtype="UInt64"),
    "ordered": pd.Categorical(["b", None, "a", "b"], ["c", "b", "a"], ordered=True),
    "numbered": pd.Categorical([3, 1, 1, 3], [3, 2, 1]),
    "binned": pd.cut([0.1, 0.7, 0.2, 9], [0, 0.5, 1]),
    "days": DAYS.where([True, False, True, True]),
    "zoned": DAYS.tz_localize("Europe/Berlin"),
    "months": DAYS.to_period("M"),
    "mixed": np.array([1, 1.0, True, "1"], dtype=object),
    "missing": np.array([None, np.nan, pd.NA, pd.NaT], dtype=object),
    "objects": np.array([dt.date(2024, 1, 2), Decimal("0.10"), dt.timedelta(1), 10**30], dtype=object),
    "texts": np.array(["a", "b", "a", "\ud800"], dtype=object),
}


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(10, 2, -2, name="row"),
        pd.Index(["a", "a", None, "b"]),
        pd.MultiIndex.from_arrays([["s", "s", None, "t"], DAYS], names=["who", 2]),
        pd.Index([("a", 1), ("a", 2), "b", 3], tupleize_cols=False),
        pd.CategoricalIndex(list("abab"), list("ba"), ordered=True),
        DAYS.tz_localize("UTC"),
    ],
    ids=lambda index: type(index).__name__,
)
def test_the_data_keep_their_index_and_types(path, index):
    columns = {name: pd.Series(x, dtype=x.dtype) for name, x in COLUMNS.items()}
    data = pd.DataFrame({"y": [0.1, 0.5, 0.2, 0.9], **columns}).set_axis(index)
    data.insert(1, "days", 0, allow_duplicates=True)
    made_fit("y ~ 1", data, draws=4).save(path)
    loaded = load(path).data
    pd.testing.assert_frame_equal(loaded, data, check_exact=True, check_index_type=True)
    for name in ("mixed", "missing", "objects"):
        assert list(map(repr, loaded[name])) == list(map(repr, data[name]))


def test_what_cannot_be_stored_is_kept_as_text(path):
    nested = pd.array([[1], None, [2, 3]], dtype=pd.ArrowDtype(pa.list_(pa.int8())))
    data = pd.DataFrame({"y": [0.1, 0.5, 0.2], "odd": [{"a": 1}, [2], Path("p")], "nested": nested})
    made_fit("y ~ 1", data).save(path)
    assert load(path).data.odd.tolist() == ["{'a': 1}", "[2]", "p"]
    assert load(path).data.nested.tolist() == ["[1]", pd.NA, "[2, 3]"]


def test_draws_and_priors_are_matched_by_name(path):
    fit = made_fit("y ~ x + z + (1 | g)")
    fit.save(path)
    contents = container.read(path)
    model = contents.manifest["model"]
    model["priors"] = dict(reversed(model["priors"].items()))
    container.write(path, replace(contents, names=contents.names[::-1], values=contents.values[..., ::-1]))
    pd.testing.assert_frame_equal(load(path).draws(), fit.draws())
    pd.testing.assert_frame_equal(load(path).priors, fit.priors)
    container.write(path, replace(contents, names=("b_other", *contents.names[1:])))
    with pytest.raises(FileError, match="differ in b_Intercept, b_other"):
        load(path)


def test_other_tools_can_read_the_draws(path):
    fit = made_fit("y ~ größe", study().rename(columns={"x": "größe"}))
    fit.save(path)
    with xr.open_datatree(path, engine="h5netcdf") as tree:
        assert tree["parameter"].values.tolist() == list(fit.draws())
        np.testing.assert_array_equal(tree["draws"], fit.values)


def test_a_function_is_asked_for_again(path):
    formula, priors = bf("y ~ exp(bend(a, x))", "a ~ 1", nl=True), prior("normal(0, 1)", nlpar="a")
    fit = made_fit(formula, prior=priors, functions={"bend": lambda a, x: a * x, "unused": abs})
    fit.save(path)
    with pytest.raises(ArgumentError, match=r"load\(path, functions={'bend': ...}\)"):
        load(path)
    highest = study().x.nlargest(2).mean()
    with pytest.raises(ArgumentError, match="'bend' that you passed, the log likelihood is not"):
        load(path, functions={"bend": lambda a, x: a * pt.minimum(x, highest)})
    loaded = load(path, functions={"bend": lambda a, x: x * a, "exp": abs})
    np.testing.assert_allclose(loaded.posterior_epred(), fit.posterior_epred())


class Laplace(Family):
    name = "laplace"
    parameters = (Parameter.real("mu", "identity", "log"), Parameter.positive("b"))
    width = 2

    def log_density(self, x):
        return -abs(x["y"] - x["mu"]) / x["b"] - pt.log(self.width * x["b"])


class Edited(Laplace):
    width = 3


def test_a_family_is_asked_for_again(path):
    fit = made_fit("y | weights(z) ~ x", family=Laplace())
    fit.save(path)
    for families, error, message in [
        (None, ArgumentError, "families={'laplace': ...}"),
        ([Laplace()], ArgumentError, "must be a mapping"),
        ({"laplace": Laplace("log")}, FamilyError, "same arguments"),
        ({"laplace": Edited()}, ArgumentError, "log likelihood is not"),
    ]:
        with pytest.raises(error, match=message):
            load(path, families=families)
    assert load(path, families={"laplace": Laplace()}).log_lik().identical(fit.log_lik())


def test_a_file_that_is_no_fit_is_refused(path):
    with pytest.raises(FileError, match="does not exist"):
        load(path)
    with pytest.raises(FileError, match="is not a file"):
        load(path.parent)
    with pytest.raises(ArgumentError, match="file name"):
        load(3)
    xr.Dataset({"x": ("n", [1.0])}).to_netcdf(path, engine="h5netcdf")
    whole = VERSION_1.read_bytes()
    for content in (path.read_bytes(), b"", b"x,y\n1,2\n", whole[:7], whole[: len(whole) // 2], whole[:-1]):
        path.write_bytes(content)
        with pytest.raises(FileError, match="not a distreg fit"):
            load(path)


def test_a_newer_format_is_refused(path):
    made_fit("y ~ x").save(path)
    with h5netcdf.File(path, "r+") as file:
        file.attrs["distreg_format"] = 2
    with pytest.raises(FileError, match=r"newer format version 2.*Upgrade"):
        load(path)


def test_damage_never_passes_for_a_fit(path):
    made_fit("y ~ x", draws=8).save(path)
    whole, sound, refused = path.read_bytes(), container.read(path), 0
    for place in range(0, len(whole), len(whole) // 150):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            found = container.read(path)
        except FileError:
            refused += 1
            continue
        assert (found.manifest, found.buffer, found.names) == (sound.manifest, sound.buffer, sound.names)
        np.testing.assert_equal((found.values, found.stats), (sound.values, sound.stats))
    assert refused > 50


@pytest.mark.parametrize("where", ["formula", "family"])
def test_text_in_a_file_is_never_run(path, where):
    made_fit("y ~ x").save(path)
    contents, mark = container.read(path), path.with_name("ran")
    code = f"__import__('os').mkdir('{mark}')"
    model = contents.manifest["model"]
    (model["formula"]["main"] if where == "formula" else model["family"]).update(text=code, name=code)
    container.write(path, contents)
    with pytest.raises(FileError, match="damaged"):
        load(path)
    assert not mark.exists()


def test_saving_keeps_links_and_permissions_and_refuses_the_rest(path):
    fit, link = made_fit("y ~ x"), path.with_name("link.nc")
    path.touch(0o600)
    link.symlink_to(path)
    fit.save(link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert load(path).formula == fit.formula
    for target in (path.parent, path.parent / "absent" / "fit.nc", path / "fit.nc"):
        with pytest.raises(FileError, match="cannot be saved"):
            fit.save(target)


SAVER = """
import sys, h5netcdf, distreg

fit, create = distreg.load(sys.argv[1]), h5netcdf.File.create_variable
print(float(fit.log_lik().sum()), flush=True)

def stalling(file, name, *args, **kwargs):
    variable = create(file, name, *args, **kwargs)
    if name == "draws":
        file.flush()
        print("midway", flush=True)
        sys.stdin.readline()
    return variable

h5netcdf.File.create_variable = stalling
try:
    fit.save(sys.argv[2])
except KeyboardInterrupt:
    print("interrupted", flush=True)
sys.stdin.readline()
fit.save(sys.argv[2])
"""


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
def test_a_new_process_loads_a_fit_and_a_stopped_save_does_no_harm(path):
    made_fit("y ~ x").save(path)
    earlier, command = path.read_bytes(), [sys.executable, "-c", SAVER, VERSION_1, path]
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        # A test run in the background would hand down an ignored Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as saver:
        try:
            assert float(saver.stdout.readline()) == pytest.approx(float(_version_1().log_lik().sum()))
            assert saver.stdout.readline() == "midway\n"
            saver.send_signal(signal.SIGINT)
            assert saver.stdout.readline() == "interrupted\n"
            assert list(path.parent.iterdir()) == [path]
            print(file=saver.stdin, flush=True)
            assert saver.stdout.readline() == "midway\n"
        finally:
            saver.kill()
    assert len(list(path.parent.iterdir())) == 2
    assert path.read_bytes() == earlier


def _version_1():
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return load(VERSION_1)


def test_format_version_1_stays_readable():
    """The file is never written again: it stands for the fits that users have saved."""
    fit = _version_1()
    draws, data = fit.draws(), fit.data
    assert str(fit.formula).splitlines() == [
        "y | weights(w) + cens(late) ~ f + scale(x) + s(z, k = 4) + mo(k) + (1 | p | g)",
        "sigma ~ poly(x, 2) + (1 | p | g)",
        "nu = 5",
    ]
    assert (fit.family.name, fit.settings.seed, fit.values.shape) == ("student", 7, (2, 10, 32))
    assert fit.structure.user_priors == prior("normal(0, 2)", lb=-9) + prior("lkj(2)", class_="cor")
    assert (data.index.names, data.index[3]) == (["g", "trial"], ("b", 3))
    assert (list(data.f.cat.categories), data.k.dtype, data.day.dt.tz.key) == (
        ["low", "mid", "high"],
        "Int8",
        "Asia/Tokyo",
    )
    assert draws.loc[(1, 4), ["b_f1", "cor_g__Intercept__sigma_Intercept"]].tolist() == [
        0.6746917378265032,
        -0.15483069927548465,
    ]
    # Two columns hold mu and sigma at the first draw, as the process that fitted the model found them.
    mu, sigma = (fit.posterior_epred(data, dpar=par)[0, 0] for par in ("mu", "sigma"))
    np.testing.assert_allclose([mu, sigma], [data.first_mu, data.first_sigma], rtol=1e-10)
    t = stats.t(5, data.first_mu, data.first_sigma)
    np.testing.assert_allclose(fit.log_lik()[0, 0], data.w * np.where(data.late, t.logsf(data.y), t.logpdf(data.y)))

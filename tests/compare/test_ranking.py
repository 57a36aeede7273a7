import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import optimize

from distreg import (
    ArgumentError,
    ConvergenceWarning,
    DataError,
    bf,
    irt,
    loo,
    loo_compare,
    loo_model_weights,
    mpt,
)
from tests.compare.cases import unfitted

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.filterwarnings("ignore:.*[Dd]ropp")]

rng = np.random.default_rng(3)
DATA = pd.DataFrame(
    {
        "y": rng.uniform(0.6, 1.4, 24),
        "x": rng.normal(size=24),
        "z": rng.normal(size=24),
        "hit": [1, 1, 0, 1] * 6,
        "n": rng.integers(0, 4, 24),
        "person": list("abcdef") * 4,
        "item": np.repeat(list("wxyz"), 6),
    }
)
DATA = DATA.assign(miss=1 - DATA.hit, word=np.where(DATA.hit, "correct", "wrong"), rest=3 - DATA.n)
TREE = mpt({"wrong": "(1 - k)*0.5", "correct": "k + (1 - k)*0.5"})


def lacking(row, column):
    return DATA.assign(**{column: DATA[column].mask(DATA.index == row)})


def test_the_table_follows_its_definition():
    a, b = loo(unfitted("hit ~ 1", DATA, "bernoulli")), unfitted("hit ~ x", DATA, "bernoulli")
    table = loo_compare(b, flat=a)
    assert list(table.index) == ["flat", "model1"]
    assert " ".join(table) == "elpd_diff se_diff elpd_loo se_elpd_loo p_loo se_p_loo looic se_looic"
    d = loo(b).pointwise - a.pointwise
    assert list(table.iloc[0, :5]) == [0, 0, a.elpd_loo, a.se, a.p_loo]
    assert list(table.iloc[1, :2]) == pytest.approx([d.sum(), np.sqrt(24) * np.std(d, ddof=1)])


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (("y ~ x", lacking(3, "x")), ("y ~ 1", DATA), r"different rows \(23 and 24; only b has rows 3\)"),
        (
            ("hit ~ x", lacking(0, "x"), "bernoulli"),
            ("hit ~ z", lacking(1, "z"), "bernoulli"),
            "only a has rows 1; only b has rows 0",
        ),
        (("y ~ 1", DATA), ("log(y) ~ 1", DATA), r"'y' and b 'log\(y\)'.*lognormal"),
        (("y ~ 1", DATA), ("y ~ 1", DATA.assign(y=DATA.y * 1.001)), "values differ in rows 0, 1"),
        (
            ("y ~ 1", DATA),
            ("y | dec(hit) ~ 1", DATA, "wiener"),
            r"b \(wiener\) predicts response times and choices",
        ),
        (("y | dec(hit) ~ 1", DATA, "wiener"), ("y | dec(n > 1) ~ 1", DATA, "wiener"), "choices in dec"),
        (
            ("cbind(n, rest) ~ 1", DATA[:6], "multinomial"),
            ("word ~ 1", DATA, "categorical"),
            "table of counts",
        ),
        (
            ("cbind(n, rest) ~ 1", DATA, "multinomial"),
            ("cbind(n, hit) ~ 1", DATA, "multinomial"),
            "different counts",
        ),
        (("n ~ 1", DATA), ("n ~ 1", DATA, "poisson"), "discrete response.*continuous"),
        (("n ~ 1", DATA), ("n ~ 1", DATA, "hurdle_lognormal"), "a probability and the other a density"),
        (("hit ~ 1", DATA, "bernoulli"), ("n > 1 ~ 1", DATA, "bernoulli"), "values differ"),
        (("y ~ 1", DATA), ("y | weights(n) ~ 1", DATA), r"weights\(\) differ"),
        (("y ~ 1", DATA), ("y | cens(miss) ~ 1", DATA), r"cens\(\) differ in rows 2, 6"),
    ],
)
def test_fits_of_different_things_are_refused(first, second, message):
    with pytest.raises(DataError, match=message):
        loo_compare(a=unfitted(*first), b=unfitted(*second))


@pytest.mark.parametrize(
    "data",
    [
        DATA.astype({"y": "float32", "x": "float32"}),
        DATA.convert_dtypes(),
        pl.DataFrame(DATA.to_dict("list")),
        DATA.set_axis([f"row{i}" for i in range(24)]),
        DATA.set_axis(range(1, 25)),
        DATA.set_axis(pd.MultiIndex.from_frame(DATA[["person", "item"]], names=["p", "i"])),
        DATA.sort_values("x"),
    ],
)
def test_the_same_data_in_another_form_compare_row_by_row(data):
    table = loo_compare(unfitted("y ~ x", DATA), unfitted("y ~ x", data))
    assert table[["elpd_diff", "se_diff"]].to_numpy() == pytest.approx(0, abs=1e-3)


def test_the_same_answers_compare_under_any_family_and_coding():
    backwards = DATA.assign(word=pd.Categorical(DATA.word, ["wrong", "correct"]))
    fits = [
        unfitted("hit ~ 1", DATA, "bernoulli"),
        unfitted("miss ~ 1", DATA.astype({"miss": bool}), "bernoulli"),
        unfitted("word ~ 1", DATA, "categorical"),
        unfitted("word ~ 1", backwards, "categorical"),
        unfitted("word ~ 1", DATA, TREE),
        unfitted("hit | trials(1) ~ 1", DATA, "binomial"),
        unfitted("hit ~ 1", DATA, irt("1pl", person="person", item="item")),
    ]
    assert len(loo_compare(*fits)) == 7
    tables = [unfitted(f"cbind({columns}) ~ 1", DATA, "multinomial") for columns in ("n, rest", "rest, n")]
    assert len(loo_compare(*tables)) == 2
    assert len(loo_compare(unfitted("y ~ 1", DATA), unfitted("y ~ 1", DATA, "lognormal"))) == 2


@pytest.mark.parametrize("compare", [loo_compare, loo_model_weights])
def test_an_unconverged_fit_is_named_even_through_its_loo(compare):
    good, bad = unfitted("hit ~ 1", DATA, "bernoulli"), unfitted("hit ~ x", DATA, "bernoulli", ok=False)
    with pytest.warns(ConvergenceWarning):
        scored = loo(bad)
    for model in (bad, scored):
        with pytest.warns(ConvergenceWarning, match="bad: The fit has not converged"):
            result = compare(good=good, bad=model)
    if compare is loo_compare:
        assert result["warning"].to_dict() == {"good": "", "bad": "not converged"}


def test_weights():
    low, high = (loo(unfitted(bf(f"y ~ offset(0 * x + {m})", sigma=0.15), DATA)) for m in (0.6, 1.0))
    p, q = np.exp(low.pointwise), np.exp(high.pointwise)
    best = optimize.minimize_scalar(lambda w: -np.log(w * p + (1 - w) * q).sum(), bounds=(0, 1)).x
    assert 0.1 < best < 0.9
    assert loo_model_weights(low=low, high=high).to_dict() == pytest.approx({"low": best, "high": 1 - best}, abs=1e-4)
    shares = np.random.default_rng(5).dirichlet(np.ones(24), 20_000)
    expected = np.mean(1 / (1 + np.exp(24 * shares @ np.log(q / p))))
    assert loo_model_weights(low, high, method="pseudobma", seed=1).iloc[0] == pytest.approx(expected, abs=0.05)


def test_bad_arguments():
    one = unfitted("y ~ 1", DATA)
    for call, message in [
        (lambda: loo_compare(one), "two or more"),
        (lambda: loo_compare([one, one]), "Unpack a list"),
        (lambda: loo_compare(one, model1=one), "called model1"),
        (lambda: loo_model_weights(one, one, method="stack"), "Did you mean 'stacking'"),
    ]:
        with pytest.raises(ArgumentError, match=message):
            call()

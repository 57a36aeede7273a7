import numpy as np
import pandas as pd
import pytest

from distreg.errors import DistregWarning
from distreg.families.mpt import mpt, read_mpt
from distreg.formula import bf
from tests.families.mpt.trees import NAMING, THRESHOLD, bound
from tests.families.suite import response

pytestmark = pytest.mark.filterwarnings("error")


def table(family, n=4, fixed=None, **slopes):
    """The bound family, its designs and its columns, for n rows that each observe every tree."""
    rows = response(pd.DataFrame(1, range(n), family.categories))
    family = bound(family, bf(f"cbind({', '.join(family.categories)}) ~ 1", **fixed or {}), rows)
    names = [p.name for p in family.parameters if p.name not in (fixed or {})]
    designs = {name: np.column_stack([np.ones(n), *slopes.get(name, [])]) for name in names}
    return family, designs, family.covariates(rows)


def counts(found):
    return found.unidentified, found.rank, found.n_coefficients, found.n_independent, found.df


def test_the_free_threshold_model_is_not_identified():
    family, *data = table(mpt(THRESHOLD))
    assert counts(family.identification(*data)) == (("Do", "g", "Dn"), 2, 3, 2, 0)
    with pytest.warns(DistregWarning, match="not identified: other values of Do, g, Dn"):
        family.check(*data)


@pytest.mark.parametrize(
    ("x", "independent"),
    [
        ([0, 1, 0, 1], 4),
        ([0.25, 0.5, 0.75, 0.5], 6),
        ([2e9, 2e9 + 1e3, 2e9, 2e9], 4),
        ([1e-9, 0, -0.0, 0], 4),
    ],
)
def test_base_rates_identify_it_in_any_units(x, independent):
    family, *data = table(mpt(THRESHOLD), g=[x])
    assert counts(family.identification(*data)) == ((), 4, 4, independent, independent - 4)
    family.check(*data)


@pytest.mark.parametrize(
    ("family", "fixed", "expected"),
    [
        (mpt(THRESHOLD, ["Do = Dn"]), {}, ((), 2, 2, 2, 0)),
        (mpt(THRESHOLD, ["Do = Dn", "g = .5"]), {}, ((), 1, 1, 2, 1)),
        (mpt(THRESHOLD, ["Do = Dn = g = .5"]), {}, ((), 0, 0, 2, 2)),
        (mpt(THRESHOLD), {"g": 0.5}, ((), 2, 2, 2, 0)),
        (mpt(THRESHOLD, ["Do < Dn"]), {}, (("Do_over_Dn", "g", "Dn"), 2, 3, 2, 0)),
        (mpt(NAMING), {}, ((), 4, 4, 4, 0)),
        (mpt(NAMING), {"f": 1}, (("c",), 2, 3, 4, 2)),
    ],
    ids=range(7),
)
def test_restrictions_and_fixed_values(family, fixed, expected):
    family, *data = table(family, fixed=fixed)
    assert counts(family.identification(*data)) == expected


def test_source_monitoring_passes_a_count_but_is_not_identified(data_file):
    family, *data = table(read_mpt(data_file("2htsm.eqn"), ["D1 = D2 = D3"]))
    assert counts(family.identification(*data)) == (("d1", "a", "d2"), 5, 6, 6, 1)
    with pytest.warns(DistregWarning, match="of d1, a, d2 fit"):
        family.check(*data)
    family, *data = table(read_mpt(data_file("2htsm.eqn"), ["D1 = D2 = D3", "d1 = d2", "a = g"]))
    assert counts(family.identification(*data)) == ((), 4, 4, 6, 2)


def test_only_the_trees_that_a_row_observes_count():
    rows = response(["Hit", "FA", "Hit"], tree=["Target", "Lure", "Target"])
    family = bound(mpt(THRESHOLD, ["g = .5"]), "y | tree(type) ~ 1", rows)
    ones, sloped = np.ones((3, 1)), np.array([[1, 0], [1, 0], [1, 1]])
    columns = family.covariates(rows)
    assert counts(family.identification({"Do": sloped, "Dn": ones}, columns)) == ((), 3, 3, 3, 0)
    assert counts(family.identification({"Do": ones, "Dn": sloped}, columns)) == (("Dn",), 2, 3, 3, 1)


def test_one_row_of_a_level_among_many_counts():
    n = 30_000
    x, rare = np.random.default_rng(0).normal(size=n), np.arange(n) == 77
    family, *data = table(mpt(NAMING), n, f=[x, rare], a=[x])
    assert counts(family.identification(*data)) == ((), 7, 7, 4 * n, 4 * n - 7)

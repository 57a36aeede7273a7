"""What someone who knows brms types first."""

import numpy as np
import pytest

from distreg import ArgumentError, FamilyError, LimitError, Model, brm

pytestmark = pytest.mark.filterwarnings("error")
DATA = {"y": [0.1, 0.9, 2.3, 2.8, 4.4, 4.9], "x": range(6)}


@pytest.mark.parametrize(
    ("arguments", "kind", "message"),
    [
        ({"iter": 2000}, ArgumentError, "Pass draws="),
        ({"control": {"adapt_delta": 0.99}}, ArgumentError, "target_accept="),
        ({"priors": None}, ArgumentError, "Did you mean 'prior'"),
        ({"family": "geometric"}, FamilyError, "does not support brms's geometric family.*shape=1"),
        ({"family": "Gamma(link = 'log')"}, FamilyError, r"brmsfamily\(name, link\)"),
    ],
)
def test_what_distreg_lacks_is_named(arguments, kind, message):
    with pytest.raises(kind, match=message):
        brm("y ~ x", DATA, **arguments)


def test_every_prediction_takes_the_same_arguments_and_a_single_row():
    fit = brm("y ~ x", DATA, seed=1, cores=1)
    for predict in (fit.posterior_epred, fit.posterior_linpred, fit.posterior_predict, fit.log_lik):
        one, listed = (
            predict(newdata=row, re_formula=None, dpar=None, seed=1) for row in ({"x": 2, "y": 1}, {"x": [2], "y": [1]})
        )
        assert one.sizes == {"chain": 4, "draw": 1000, "obs": 1}
        assert one.equals(listed)
    with pytest.raises(ArgumentError, match="Use posterior_epred"):
        fit.log_lik(dpar="sigma")


def test_hundreds_of_correlated_coefficients_are_refused():
    rows = np.arange(900)
    data = {"y": np.sin(rows), "item": rows % 300, "person": rows // 300}
    with pytest.raises(LimitError, match="300 coefficients of 'person'"):
        Model("y ~ 1 + (0 + factor(item) | person)", data)

import pickle

import numpy as np
import pytest
from mpmath import mp

from distreg.families.links import LINKS
from distreg.kernels import special
from distreg.kernels.pointwise import evaluate

INVERSES = {
    "identity": lambda x: x,
    "log": mp.exp,
    "logm1": lambda x: 1 + mp.exp(x),
    "inverse": lambda x: 1 / x,
    "1/mu^2": lambda x: 1 / mp.sqrt(x),
    "sqrt": lambda x: x * x,
    "softplus": lambda x: mp.log1p(mp.exp(x)),
    "squareplus": lambda x: (x + mp.sqrt(x * x + 4)) / 2,
    "logit": mp.sigmoid,
    "probit": mp.ncdf,
    "probit_approx": lambda x: mp.sigmoid(0.07056 * x**3 + 1.5976 * x),
    "cloglog": lambda x: -mp.expm1(-mp.exp(x)),
    "cauchit": lambda x: 0.5 + mp.atan(x) / mp.pi,
    "softit": lambda x: 1 / (1 + 1 / mp.log1p(mp.exp(x))),
    "tan_half": lambda x: 2 * mp.atan(x),
}
COMPLEMENTS = {"cloglog": lambda x: mp.exp(-mp.exp(x)), "softit": lambda x: 1 / (1 + mp.log1p(mp.exp(x)))}


@pytest.mark.parametrize("name", LINKS)
def test_inverse_matches_its_definition_and_undoes_the_link(name):
    link = pickle.loads(pickle.dumps(LINKS[name]))
    eta = np.array([0.01, 0.7, 2.5] if name in ("1/mu^2", "sqrt", "inverse") else [-4, -0.3, 0, 0.7, 2.5])
    expected = np.array([float(INVERSES[name](mp.mpf(x))) for x in eta])
    assert link.inverse_array(eta) == pytest.approx(expected, rel=1e-12)
    assert evaluate(lambda x: [link.inverse(x)], eta)[0] == pytest.approx(expected, rel=1e-12)
    assert link.forward(expected) == pytest.approx(eta, abs=1e-9)
    assert (np.diff(expected) > 0).all() == link.increasing
    assert link.lower < expected.min() < expected.max() < link.upper


@pytest.mark.parametrize("name", [name for name, link in LINKS.items() if (link.lower, link.upper) == (0, 1)])
def test_logs_of_a_probability_are_exact_in_both_tails(name):
    eta = [-900, -45, -8, 0, 3, 45, 600]
    found = evaluate(lambda x: [f(LINKS[name].inverse(x)) for f in (special.log, special.log1m)], eta)
    complement = COMPLEMENTS.get(name, lambda x: INVERSES[name](-x))
    with mp.workdps(40):
        expected = [[float(mp.log(f(mp.mpf(x)))) for x in eta] for f in (INVERSES[name], complement)]
    np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-15)

import json
import math
import random
import re
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest

from distreg.errors import DistregError, PriorError
from distreg.priors import Distribution, Priors, Target, as_priors, parse_distribution, prior, resolve
from distreg.priors.catalog import SIGNATURES


@pytest.mark.parametrize(
    ("text", "name", "args"),
    [
        (" normal( -1,\n.5 ) ", "normal", (-1, 0.5)),
        ("normal(log(0.5), 1/4)", "normal", (-0.6931471805599453, 0.25)),
        ("normal(-2^2, sqrt(9) * (1 + 1e-1))", "normal", (-4, 3.3)),
        ("normal(logit(0.75), inv_logit(0))", "normal", (1.0986122886681098, 0.5)),
        ("uniform(-pi, pi())", "uniform", (-math.pi, math.pi)),
        ("normal(" + "1 + " * 1500 + "1, 1)", "normal", (1501, 1)),
        ("dirichlet(2)", "dirichlet", (2,)),
        ("dirichlet(c(1, 2, 3))", "dirichlet", (1, 2, 3)),
        ("lkj_corr(2)", "lkj", (2,)),
        ("lkj_corr_cholesky(2)", "lkj", (2,)),
        ("constant(-1)", "constant", (-1,)),
        ("flat()", "flat", ()),
        (" ", "flat", ()),
    ],
    ids=lambda value: str(value)[:30],
)
def test_reads(text, name, args):
    distribution = parse_distribution(text)
    assert (distribution.name, distribution.args) == (name, pytest.approx(args))
    assert parse_distribution(str(distribution)) == distribution


def test_floats_survive_text():
    rng = np.random.default_rng(1)
    for value in rng.normal(size=300) * 10.0 ** rng.integers(-40, 40, 300):
        assert parse_distribution(str(Distribution("normal", (value, abs(value))))).args == (
            value,
            abs(value),
        )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Normal(0, 1)", "Did you mean 'normal'"),
        ("student_t(0, 1)", "Write student_t(nu, mu, sigma)"),
        ("normal(0, -1)", "sigma is -1, but must be positive"),
        ("normal(0, 1e300)", "at most 1e+75"),
        ("normal(NA, 1)", "must be finite"),
        ("beta_proportion(1, 2)", "between 0 and 1"),
        ("uniform(2, 1)", "lower end"),
        ("normal(0, 1", "cannot be read"),
        ("normal", "one distribution"),
        ("normal(0, 1) + normal(0, 1)", "one distribution"),
        ("normal(0, sd = 1)", "by position"),
        ("normal(0, s)", "f-string"),
        ("normal(TRUE, 1)", "are numbers"),
        ("normal(log(0), 1)", "no finite value"),
        ("normal(1/0, 1)", "no finite value"),
        ("normal((-8)^0.5, 1)", "no finite value"),
        ("dirichlet(1, 2)", "c(1, 2, 3)"),
        ("dirichlet(c(1, 0))", "must be positive"),
        ("dirichlet()", "Write dirichlet(alpha)"),
        ("normal(eval(1), 1)", "are numbers"),
    ],
)
def test_refuses_text(text, message):
    with pytest.raises(PriorError, match=re.escape(message)):
        prior(text)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: prior(None), "text must be a string"),
        (lambda: prior("flat()", coef=["a", "b"]), "coef must be a string"),
        (lambda: prior("flat()", class_=""), "has no class"),
        (lambda: prior("flat()", coef="x", lb=0), "cannot go with coef"),
        (lambda: prior("flat()", lb=1, ub=1), "lb must be below ub"),
        (lambda: prior("flat()", lb="zero"), "lb must be a number"),
        (lambda: prior("flat()") + prior("normal(0, 1)", dpar="mu"), "same parameters"),
        (lambda: prior("flat()") + "normal(0, 1)", "can be added"),
        (lambda: as_priors("normal(0, 1)"), "Pass the result of prior()"),
        (lambda: as_priors([{"b": "normal(0, 1)"}]), "Pass the result of prior()"),
    ],
)
def test_refuses_arguments(call, message):
    with pytest.raises(PriorError, match=re.escape(message)):
        call()


def test_collection():
    parts = [prior("normal(0, 1)", lb=0, ub=math.inf), prior("constant(1)", class_="Intercept", coef=2)]
    priors = sum(parts)
    assert priors == parts[0] + parts[1] == as_priors(parts) == as_priors(list(priors))
    assert priors.classes == {"b", "Intercept"}
    assert [row.coef for row in priors] == ["", "2"]
    assert Priors.from_dict(json.loads(json.dumps(priors.to_dict(), allow_nan=False))) == priors


def test_writing_a_prior_imports_nothing_heavy():
    code = (
        "import sys; from distreg.priors import prior; prior('normal(0, 1)');"
        "assert not {'numpy', 'scipy', 'pandas', 'pytensor'} & set(sys.modules);"
        "from distreg.priors import Target, resolve;"
        "r, = resolve([Target('sd', lower=0)], prior('student_t(3, 0, 1)', class_='sd'));"
        "r.log_normalizer, r.median, r.width, r.distribution.log_constant;"
        "assert 'scipy.stats' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_any_text_gives_a_result_or_our_error():
    rng = random.Random(1)
    numbers = [
        "0",
        "1",
        "2",
        "-3",
        ".5",
        "1e-70",
        "1e70",
        "1e999",
        "NA",
        "pi",
        "exp(800)",
        "c(1, 2)",
        "9^9^9",
    ]
    pieces = [*SIGNATURES, *numbers, *"((())),,,+-*/^=~|`'\"\\#\n\0 é", "log", "c", "NULL", "TRUE", "%in%"]
    texts = ["(" * 5000, "normal(" + "-" * 5000 + "1, 1)", "log(" * 3000 + "1" + ")" * 3000]
    for _ in range(2500):
        name = rng.choice(list(SIGNATURES))
        call = f"{name}({', '.join(rng.choices(numbers, k=len(SIGNATURES[name])))})"
        cut = rng.randrange(len(call))
        texts += call, call[:cut] + rng.choice(pieces) + call[cut + 1 :], "".join(rng.choices(pieces, k=6))
    accepted = set()
    for text in texts:
        with suppress(DistregError):
            accepted.add(parse_distribution(text))
    assert len(accepted) > 200
    for distribution in accepted:
        assert parse_distribution(str(distribution)) == distribution
        with suppress(DistregError):
            (r,) = resolve([Target("b", "x", lower=0)], prior(str(distribution)))
            assert math.isfinite(r.log_normalizer + distribution.log_constant), distribution

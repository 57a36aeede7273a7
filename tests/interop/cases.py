"""Small models that between them use every part of a density."""

import numpy as np
import pandas as pd
from pytensor.compile.mode import Mode

from distreg import Model, bf, brmsfamily, datasets, mixture, mpt, prior
from tests.families.mpt.trees import NAMING

INTERPRETED = Mode(linker="py", optimizer=None)
"""Runs a graph as it stands, with nothing to compile."""

WIENER = brmsfamily("wiener", link_bs="log", link_ndt="log")


def small():
    rng, n = np.random.default_rng(3), 48
    x, g = rng.normal(2, 1, n), np.arange(n) % 6
    y = 0.5 * x + rng.normal(0, 0.7, 6)[g] + rng.normal(0, 1, n)
    return pd.DataFrame(
        {
            "x": x,
            "g": pd.Categorical(np.array([10, 2, 33, 4, 1, 5])[g]),
            "f": pd.Categorical(rng.choice(["low", "mid", "high"], n), ["low", "mid", "high"]),
            "y": y,
            "rt": 0.3 + rng.gamma(3, 0.2, n),
            "hit": rng.integers(2, size=n),
            "rating": 1 + np.digitize(y, [0, 1, 2]),
            "k": rng.integers(5, size=n),
            "m": rng.integers(1, 5, size=n),
            "n": rng.integers(5, 9, size=n),
            "w": rng.uniform(0.5, 2, n),
        },
        index=np.arange(n) * 2 + 100,
    ).assign(many=lambda frame: frame["n"] > 6)


def model(formula, family="gaussian", priors=None, **options):
    return Model(formula, small(), family, priors, **options)


def aphasia():
    formula = bf("answer ~ 1", "a ~ 1 + (1 | subj)", "f ~ complexity")
    priors = prior("beta(2, 2)", class_="t") + prior("beta(2, 2)", class_="c")
    return Model(formula, datasets.load("aphasia"), mpt(NAMING), priors)


def nonlinear():
    formula = bf("y ~ a * exp(b * x)", "a ~ 1 + (1 | g)", "b ~ 1", nl=True)
    return model(formula, priors=prior("normal(1, 1)", nlpar="a") + prior("normal(0, 1)", nlpar="b"))


CASES = {
    "correlated": lambda: model(bf("y ~ x + f + (x | p | g)", "sigma ~ (1 | p | g)")),
    "wall": lambda: model(bf("rt | dec(hit) ~ x + (1 | g)", "ndt ~ x + (1 | g)", bias=0.5), WIENER),
    "ordinal": lambda: model("rating ~ x + (1 | g)", "cumulative"),
    "tree": aphasia,
    "nonlinear": nonlinear,
    "smooth": lambda: model("y | weights(w) ~ s(x, k = 5) + mo(rating)"),
    "counts": lambda: model("cbind(k, m, n) | trials(k + m + n) ~ x", "multinomial"),
    "censored": lambda: model("rt | cens(hit) ~ x + offset(log(w))", "weibull"),
    "mixture": lambda: model("y ~ 1", mixture("gaussian", "gaussian")),
}

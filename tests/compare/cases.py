"""Models with exact answers, and fits made from exact draws."""

import numpy as np
import pandas as pd
from scipy import stats

from distreg import Fit, bf, brm, prior
from distreg.model.building import build_structure
from distreg.sampling.diagnostics import Diagnostics
from distreg.sampling.settings import Settings


def fit(*args, **options):
    return brm(*args, **{"seed": 1, "cores": 1} | options)


def made(structure, values, *, ok=True):
    """A fit that holds these (chain, draw, parameter) values."""
    diagnostics = Diagnostics(0 if ok else 7, 1.0, 4000, 4000, 1.0)
    return Fit(structure, values, {}, diagnostics, Settings(seed=1, cores=1), 0)


def unfitted(formula, data, family="gaussian", prior=None, *, ok=True):
    """A fit whose draws are a small cloud near 0.2, for checks that do not depend on them."""
    structure = build_structure(formula, data, family, prior)
    size = len(structure.layout.names)
    noise = np.random.default_rng(0).uniform(0, 0.005, (2, 500, size))
    return made(structure, 0.2 + np.arange(size) / 100 + noise, ok=ok)


def log_likelihoods():
    """(rows, chain, draw), from light to very heavy tails and from antithetic to sticky chains.

    R's loo 2.9.0 made reference/loo.json from these, with r_eff from relative_eff().
    """
    rng, rows = np.random.RandomState(4), 12
    noise, memory = rng.standard_normal((501, rows, 4)), np.resize([0, 0.5, -0.3, 0.9], rows)[:, None]
    for t in range(1, len(noise)):
        noise[t] = memory * noise[t - 1] + np.sqrt(1 - memory**2) * noise[t]
    y, spread = np.linspace(-1, 3, rows), np.linspace(0.05, 1.1, rows)
    return stats.norm.logpdf(y[:, None, None], spread[:, None, None] * np.moveaxis(noise, 0, -1))


def log_normal(y, covariance, rows):
    return stats.multivariate_normal(cov=covariance[np.ix_(rows, rows)]).logpdf(np.asarray(y)[rows])


def held_out(y, covariance, scored, left_out=None):
    """log p(y[scored] | the rows not left out), where y is normal with mean 0."""
    kept = np.setdiff1d(np.arange(len(y)), scored if left_out is None else left_out)
    return log_normal(y, covariance, np.union1d(kept, scored)) - log_normal(y, covariance, kept)


def same(column):
    codes = pd.factorize(column)[0]
    return np.equal.outer(codes, codes).astype(float)


def line(data):
    """A regression with a known SD: the arguments of brm, and the covariance of y."""
    model = {"formula": bf("y ~ 0 + Intercept + x", sigma=1), "data": data, "prior": prior("normal(0, 3)")}
    return model, 9 * (1 + np.outer(data.x, data.x)) + np.eye(len(data))

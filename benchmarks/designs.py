"""Simulated studies."""

import numpy as np
import pandas as pd

from benchmarks.studies import NAMING
from distreg import Family, bf, mpt
from distreg.formula import Formula


def crossed_tree(seed: int) -> tuple[Formula, pd.DataFrame, Family]:
    """70 people name 120 pictures. Each of the tree's four parameters varies by both, with correlations of 0.3."""
    rng = np.random.default_rng(seed)
    family = mpt(NAMING)
    person, item = np.divmod(np.arange(70 * 120), 120)
    root = np.linalg.cholesky(0.3 + 0.7 * np.eye(4))
    people, items = (sd * rng.standard_normal((n, 4)) @ root.T for n, sd in ((70, 0.8), (120, 0.5)))
    a, t, f, c = 1 / (1 + np.exp(-(np.array([1.2, 1.0, 0.5, -0.5]) + people[person] + items[item]).T))
    shares = [1 - a, a * (1 - f) * (1 - c), a * (1 - f) * c, a * (1 - t) * f, a * t * f]
    answer = np.array(family.categories)[rng.multinomial(1, np.transpose(shares)).argmax(axis=1)]
    data = pd.DataFrame({"person": pd.Categorical(person), "item": pd.Categorical(item), "answer": answer})
    return bf("answer ~ 1 + (1 | p | person) + (1 | i | item)"), data, family

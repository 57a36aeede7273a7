"""Fits whose draws are made up, so that what follows from them can be worked out by hand."""

import numpy as np
import pandas as pd

from distreg import Fit, mpt
from distreg.model.building import build_structure
from distreg.model.intercepts import with_intercepts
from distreg.sampling.diagnostics import Diagnostics
from distreg.sampling.settings import Settings

TWO_TREES = mpt(
    {
        "old": {"Hit": "Do + (1 - Do) * g", "Miss": "(1 - Do) * (1 - g)"},
        "new": {"FA": "(1 - Dn) * g", "CR": "Dn + (1 - Dn) * (1 - g)"},
    },
    restrictions=["Do = Dn"],
)


def table(n=60):
    rng, rows = np.random.default_rng(1), np.arange(n)
    old = rows % 3 == 0
    return pd.DataFrame(
        {
            "y": rng.uniform(1, 3, n),
            "x": rng.uniform(0.5, 4, n),
            "z": rng.normal(size=n),
            "f": pd.Categorical(rng.choice(["low", "mid", "high"], n), ["low", "mid", "high"]),
            "dose": rng.choice([1, 2, 4], n),
            "flag": rng.random(n) < 0.5,
            "g": rows % 6,
            "h": rows // 12,
            "arm": np.where(rows % 6 < 2, "a", "b"),
            "k": rng.integers(0, 4, n),
            "n": rng.integers(4, 9, n),
            "yes": rng.integers(0, 2, n),
            "rating": rows % 3 + 1,
            "kind": np.where(old, "old", "new"),
            "answer": np.where(old, rng.choice(["Hit", "Miss"], n), rng.choice(["FA", "CR"], n)),
            **{name: rng.integers(1, 9, n) for name in ("Hit", "Miss", "FA", "CR")},
        },
        index=rows // 2,
    )


def made(formula, family="gaussian", prior=None, data=None, draws=50, **given):
    """Two chains. `given` sets parameters by their names, to a number or to draws."""
    structure = build_structure(formula, table() if data is None else data, family, prior)
    layout, rng = structure.layout, np.random.default_rng(2)
    values = rng.normal(0.1, 0.3, (2, draws, len(layout.names)))
    for site in layout.sites:
        if site.role == "simplex":
            values[..., site.slots] = rng.dirichlet(np.ones(site.slots.size), (2, draws))
        elif site.role in ("sd", "natural", "correlation"):
            values[..., site.slots] = rng.uniform(0.2, 0.6, (2, draws, site.slots.size))
    for order in layout.orders:
        slots = [layout.sites[i].slots[0] for i in order]
        values[..., slots] = np.sort(values[..., slots])
    values = with_intercepts(layout, values)
    for name, value in given.items():
        values[..., layout.names.index(name)] = np.reshape(value, (2, -1)) if np.ndim(value) else value
    return Fit(structure, values, {}, Diagnostics(0, 1.0, 1e3, 1e3, 1.0), Settings(), 0)


def columns(fit, *names):
    """Each parameter's draws, as a column."""
    return [fit.values[..., fit.structure.layout.names.index(name)].reshape(-1, 1) for name in names]

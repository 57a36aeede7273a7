"""Small data, and fits whose draws are made up, for tests that need no sampler."""

import numpy as np
import pandas as pd

from distreg import Fit, Model
from distreg.sampling.diagnostics import Diagnostics
from distreg.sampling.settings import Settings

CONVERGED = Diagnostics(0, 1.0, 4000.0, 4000.0, 1.0)


def study(n=60):
    rng = np.random.default_rng(1)
    i = np.arange(n)
    data = pd.DataFrame(
        {
            "x": rng.normal(size=n),
            "z": rng.uniform(1, 2, n),
            "f": pd.Categorical.from_codes(i % 3, ["low", "mid", "high"]),
            "g": np.array(list("abcdef"))[i // 2 % 6],
            "arm": np.array(["A", "B"])[i // 2 % 6 // 3],
            "h": i % 5,
            "k": i % 4 + 1,
            "hit": i // 3 % 2,
            "rt": 1 + rng.gamma(2, 0.3, n),
        },
        index=100 + 2 * i,
    )
    return data.assign(y=1 + data.x + 0.5 * (i // 2 % 6) + rng.normal(size=n))


def made_fit(formula, data=None, family="gaussian", *, draws=50, diagnostics=CONVERGED, **arguments):
    """Every value lies between 0.1 and 0.3 and is independent of the others, but thresholds increase."""
    structure = Model(formula, study() if data is None else data, family, **arguments).structure
    rng = np.random.default_rng(2)
    values = rng.uniform(0.1, 0.3, (2, draws, len(structure.layout.names)))
    for slots in structure.layout.vectors.get("thres", ()):
        values[..., slots] += np.arange(len(slots))
    stats = {"diverging": np.zeros((2, draws), dtype=bool), "energy": rng.normal(size=(2, draws))}
    return Fit(structure, values, stats, diagnostics, Settings(chains=2, draws=draws), 300)


def made_up(*arguments, draws=3, sd=(0.5, 2.0), **options):
    """The fit, and each draw's values by name."""
    structure = Model(*arguments, **options).structure
    layout, rng = structure.layout, np.random.default_rng(0)
    values = rng.normal(0, 0.7, (1, draws, len(layout.names)))
    for site in layout.sites:
        size = (1, draws, site.slots.size)
        if site.role in ("sd", "natural", "correlation"):
            bounds = {"sd": sd, "natural": (0.1, 0.9), "correlation": (0.3, 0.6)}[site.role]
            values[..., site.slots] = rng.uniform(*bounds, size)
        elif site.role == "simplex":
            values[..., site.slots] = rng.dirichlet(np.ones(size[2]), size[:2])
    for slots in layout.vectors.get("thres", ()):
        values[..., slots] = np.sort(values[..., slots])
    fit = Fit(structure, values, {}, CONVERGED, Settings(), 0)
    return fit, [dict(zip(layout.names, row, strict=True)) for row in values[0]]

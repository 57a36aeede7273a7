"""A fit whose draws are made up, for checking what is worked out from them."""

import numpy as np

from distreg import Fit, Model
from distreg.sampling.diagnostics import Diagnostics
from distreg.sampling.settings import Settings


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
    fit = Fit(structure, values, {}, Diagnostics(0, 1.0, 1000.0, 1000.0, 1.0), Settings(), 0)
    return fit, [dict(zip(layout.names, row, strict=True)) for row in values[0]]

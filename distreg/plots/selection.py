"""Which parameters a figure shows."""

import fnmatch
import re
from collections.abc import Sequence

import numpy as np

from distreg.errors import ArgumentError, suggestion
from distreg.fit.posterior import Posterior

type Variables = str | Sequence[str] | None


def select_slots(fit: Posterior, variables: Variables) -> np.ndarray:
    """The slots of these draw names, in which "*" is any text. By default, the summary's free ones."""
    layout = fit.structure.layout
    if not layout.names:
        raise ArgumentError("The model has no parameter to show. To see its predictions, use pp_check().")
    if variables is None:
        moving = np.ptp(fit.values[..., layout.printed], axis=(0, 1)) > 0
        return layout.printed[moving] if moving.any() else layout.printed
    names = list(variables) if np.iterable(variables) and not isinstance(variables, str) else [variables]
    if not names or not all(isinstance(name, str) for name in names):
        raise ArgumentError(f'variables takes draw names, as in ["b_Intercept", "sd_*"], not {variables!r}.')
    slots: list[int] = []
    for name in map(str, names):
        pattern = re.compile(fnmatch.translate(re.sub(r"([\[?])", r"[\1]", name)))
        found = [i for i, known in enumerate(layout.names) if pattern.match(known)]
        if not found:
            choices = [entry.name for entry in layout.entries]
            choices += layout.names[len(layout.entries) :][:200] if name.startswith("r_") else ()
            raise ArgumentError(f"The fit has no parameter {name!r}. {suggestion(name, choices)}")
        slots += found
    return np.array(list(dict.fromkeys(slots)))


def first_few(slots: np.ndarray, variables: Variables, most: int) -> tuple[np.ndarray, str]:
    """As many slots as a figure shows unless asked for more, and a note if that leaves some out."""
    if variables is not None or len(slots) <= most:
        return slots, ""
    return slots[:most], f"The first {most} of {len(slots)} parameters; choose others with variables=."


def bounds(fit: Posterior, slot: int) -> tuple[float, float]:
    """The range that a parameter's prior allows."""
    for site, prior in zip(fit.structure.layout.sites, fit.structure.priors, strict=True):
        if slot in site.slots and not prior.distribution.is_constant:
            return prior.range
    return -np.inf, np.inf

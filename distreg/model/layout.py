"""Where each parameter lies in the vector of reported values."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from distreg.design import DesignSpec, GroupSpec
from distreg.priors import Target

type Section = Literal["coefficient", "group", "smooth", "simplex", "family", "centered"]
type Role = Literal["intercept", "slope", "threshold", "sd", "natural", "simplex", "correlation"]


@dataclass(frozen=True)
class Entry:
    """A value that is not a group effect or a smooth's weight. `label` is its row in the summary."""

    name: str
    section: Section
    label: str
    group: str = ""


@dataclass(frozen=True, eq=False)
class Site:
    """What takes one prior: a number, a simplex, or the lower triangle of a correlation matrix.

    `unit` is the SD of the column that the number multiplies, and `column` that column's place in its design.
    """

    target: Target
    role: Role
    slots: np.ndarray
    par: str = ""
    unit: float = 1.0
    column: int | None = None


@dataclass(frozen=True, eq=False)
class Block:
    """The effects of one grouping factor that share a covariance matrix: `slots` is levels x `coefs`."""

    group: GroupSpec
    coefs: tuple[tuple[str, str], ...]
    """Each column's parameter and coefficient."""
    slots: np.ndarray


@dataclass(frozen=True, eq=False)
class Population:
    """Exchangeable normal vectors, the rows of `slots`: a block's levels in one stratum, or a smooth's weights."""

    slots: np.ndarray
    sd: np.ndarray
    cor: int | None = None
    """The site of their correlation matrix."""
    block: int | None = None
    levels: np.ndarray = field(default_factory=lambda: np.zeros(0, dtype=int))
    stratum: int = 0


@dataclass(frozen=True, eq=False)
class Predictor:
    """The slots of one linear predictor, in the order of its design's parts."""

    design: DesignSpec
    coefs: np.ndarray
    centered: np.ndarray
    """The intercept or the thresholds at the column means, on which the priors lie."""
    intercepts: np.ndarray
    """The same at zero, as they are reported."""
    sign: int
    """How the intercepts enter: 1, or -1 for thresholds."""
    groups: tuple[tuple[int, slice], ...]
    """Each group term's block, and its columns there."""
    smooths: tuple[tuple[np.ndarray, np.ndarray], ...]
    """Each smooth's unpenalised and penalised weights."""
    monotonic: tuple[tuple[int, np.ndarray], ...]
    """Each monotonic term's coefficient and simplex."""


@dataclass(frozen=True, eq=False)
class Layout:
    """The `entries` come first in the vector, then the blocks, then the smooths' weights."""

    names: tuple[str, ...]
    entries: tuple[Entry, ...]
    sites: tuple[Site, ...]
    orders: tuple[tuple[int, ...], ...]
    """Sites whose values must increase."""
    predictors: Mapping[str, Predictor]
    plain: Mapping[str, int]
    vectors: Mapping[str, tuple[np.ndarray, ...]]
    blocks: tuple[Block, ...]
    populations: tuple[Population, ...]

    @cached_property
    def printed(self) -> np.ndarray:
        """The slots that the summary prints."""
        return np.flatnonzero([entry.section != "centered" for entry in self.entries])


def effects_name(group: str, par: str) -> str:
    return f"r_{group}" if par == "mu" else f"r_{group}__{par}"

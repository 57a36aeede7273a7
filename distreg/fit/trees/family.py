"""The tree of a fit that must have one."""

from distreg.errors import ArgumentError
from distreg.families.mpt import Mpt
from distreg.fit.posterior import Posterior


def tree_family(fit: Posterior, method: str) -> Mpt:
    """The fit's tree, for a method that needs one."""
    if not isinstance(family := fit.family.base, Mpt):
        raise ArgumentError(
            f"{method}() is for processing trees, but this fit has the {fit.family.name} family. "
            "Fit the model with family=mpt(...) or read_mpt(...)."
        )
    return family

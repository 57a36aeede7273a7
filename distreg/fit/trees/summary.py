"""What a summary says of a processing tree."""

from distreg.errors import listing
from distreg.families.mpt import Mpt
from distreg.fit.posterior import Posterior
from distreg.model.building import free_designs


def summary_lines(fit: Posterior) -> list[str]:
    """A tree's restrictions, degrees of freedom and unidentified parameters; nothing for other families."""
    family, structure = fit.family.base, fit.structure
    if not isinstance(family, Mpt):
        return []
    restrictions = family.forest.restrictions
    lines = [f"Restrictions: {'; '.join(restrictions.texts)}"] if restrictions.texts else []
    lines += [f"Ordered: {order}" for order in restrictions.orders]
    if structure.spec.nlpars:
        return [*lines, "Degrees of freedom and identification are not worked out for non-linear formulas."]
    found = family.identification(free_designs(structure), structure.rows.columns)
    determined = "" if found.rank == found.n_coefficients else f", of which the data determine {found.rank}"
    lines.append(
        f"Degrees of freedom: {found.df} (independent category frequencies: {found.n_independent}; "
        f"population-level coefficients: {found.n_coefficients}{determined})"
    )
    if found.unidentified:
        lines.append(f"Not identified: {listing(found.unidentified, 50)}. Their estimates rest on the priors.")
    return lines

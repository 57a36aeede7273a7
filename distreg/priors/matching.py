"""Give each of a model's parameters its prior, by brms's order of precedence."""

import heapq
from collections.abc import Collection, Iterable, Sequence
from typing import cast

from distreg.errors import PriorError, nearest, warn
from distreg.priors.distribution import Distribution
from distreg.priors.fitting import fit_to
from distreg.priors.resolved import Resolved, Target
from distreg.priors.rows import Key, Prior
from distreg.priors.table import PriorsLike, as_priors

_MOST_LISTED = 12


def resolve(targets: Sequence[Target], priors: PriorsLike = None, *, strict: bool = True) -> tuple[Resolved, ...]:
    """Match the user's priors to the targets, and fill in the defaults.

    Class, dpar and nlpar must match exactly. A row for the coefficient beats one for its group, which
    beats one for the class; each bound comes from the first of these rows that has it.

    Parameters
    ----------
    targets : sequence of Target
    priors : Priors, list, DataFrame or None
    strict : bool
        If false, a target with neither a prior nor a default is no error, and has the distribution None.

    Returns
    -------
    tuple of Resolved
        One for each target, in their order.
    """
    rows = {row.key: row for row in as_priors(priors)}
    covers = [target.key.widening() for target in targets]
    known = dict.fromkeys(key for keys in covers for key in reversed(keys))
    for row in rows.values():
        if row.key not in known:
            raise PriorError(_unmatched(row, known))

    defaults = {(target.key, _default(target)) for target in targets if target.key in rows}
    stated = {
        key: row.distribution
        for key, row in rows.items()
        if row.source == "user" or (row.text and (key, row.distribution) not in defaults)
    }
    # A tree's parameter may be called `sd` or `cor`. A row for that class then means the parameter,
    # unless only a correlation matrix could take it.
    named = {keys[0] for target, keys in zip(targets, covers, strict=True) if _is_named(target)}
    shared = named & {keys[-1] for keys in covers if len(keys) > 1}
    for_matrices = {key for key in shared if key in stated and not stated[key].suits("real")}

    resolved, used = [], set()
    for target, keys in zip(targets, covers, strict=True):
        if keys[-1] in shared and _is_named(target) == (keys[-1] in for_matrices):
            keys = keys[:-1]
        winner = next((key for key in keys if key in stated), None)
        distribution = stated[winner] if winner else target.default
        if distribution is not None and distribution.is_constant:
            keys = keys[: keys.index(winner) + 1] if winner else ()  # A fixed value inherits no bounds.
        matched = [rows[key] for key in keys if key in rows]
        low = next((row for row in matched if row.lb is not None), None)
        high = next((row for row in matched if row.ub is not None), None)
        lb, ub = low.lb if low else None, high.ub if high else None
        used.update([winner, *(row.key for row in (low, high) if row)])
        resolved.append(_resolved(target, distribution, lb, ub, is_default=winner is None))

    if strict and (missing := [r.target for r in resolved if r.distribution is None]):
        raise PriorError(_missing(missing))
    for key in stated:
        if key not in used:
            warn(f"{rows[key]} has no effect: every parameter that it covers has a more specific prior.")
    return tuple(resolved)


def _is_named(target: Target) -> bool:
    return target.kind == "real" and not (target.coef or target.group)


def _default(target: Target) -> Distribution | None:
    """The default as a table shows it."""
    return target.default and fit_to(target, target.default, None, None)[0]


def _resolved(
    target: Target, distribution: Distribution | None, lb: float | None, ub: float | None, *, is_default: bool
) -> Resolved:
    fitted, lower, upper = fit_to(target, distribution or Distribution("flat"), lb, ub)
    return Resolved(
        target, cast(Distribution, distribution and fitted), lower, upper, "default" if is_default else "user"
    )


def _lines(calls: Iterable[str], count: int) -> str:
    more = f"\n  and {count - _MOST_LISTED} more; get_prior() lists them all" if count > _MOST_LISTED else ""
    return "\n  " + "\n  ".join(calls) + more


def _unmatched(row: Prior, known: Collection[Key]) -> str:
    wanted = row.key
    words = {word.casefold() for word in wanted} - {"", "b"}
    letters = set("".join(words))

    def differences(key: Key) -> tuple[int, int]:
        # A right name in the wrong field (dpar for nlpar or class) is nearer than a wrong name.
        missing = words - {word.casefold() for word in key}
        return len(missing), sum(a != b for a, b in zip(key, wanted, strict=True))

    def roughly(key: Key) -> tuple[int, ...]:
        return *differences(key), len(letters ^ set("".join(key).casefold()))

    # Text likeness is costly, so it only orders the keys that differ least.
    shortlist = {" ".join(key): key for key in heapq.nsmallest(2000, known, key=roughly)}
    by_text = [shortlist[text] for text in nearest(" ".join(row.key), shortlist)]
    best = sorted(by_text, key=differences)[:_MOST_LISTED]
    if not best:
        return f"{row} matches no parameter, since the model has none. Remove it."
    return f"{row} matches no parameter of the model. These do, nearest first:" + _lines(
        (key.call() for key in best), len(known)
    )


def _missing(targets: Sequence[Target]) -> str:
    keys = list(dict.fromkeys(target.key.widening()[-1] for target in targets))
    return (
        "A non-linear parameter has no natural scale, so its coefficients have no default prior. "
        'Fill in each "...", with a distribution such as "normal(0, 1)", and pass these as prior=:\n    '
        + "\n  + ".join(key.call() for key in keys)
    )

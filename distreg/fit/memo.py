"""Results that are worked out once for a fit, and freed with it."""

import functools
from collections.abc import Callable
from weakref import WeakKeyDictionary

from distreg.fit.posterior import Posterior


def once_per_fit[T](compute: Callable[[Posterior], T]) -> Callable[[Posterior], T]:
    """Remember results beside the fit, not in it, so that they never travel with it to another process."""
    known: WeakKeyDictionary[Posterior, T] = WeakKeyDictionary()

    @functools.wraps(compute)
    def look_up(fit: Posterior) -> T:
        if fit not in known:
            known[fit] = compute(fit)
        return known[fit]

    return look_up

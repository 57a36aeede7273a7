"""A tree's log probabilities as tensors, with as few exponentials and logarithms as possible."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from itertools import zip_longest
from operator import and_
from typing import Any

import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from distreg.families.mpt.algebra import Branch, Step
from distreg.families.mpt.tree import Forest
from distreg.families.outcomes import choose
from distreg.kernels import special


class Log:
    """A probability held as its logarithm: a tensor, or a float where it is known."""

    def __init__(self, value: Any) -> None:
        self.value = value

    @classmethod
    def of(cls, p: Any, complement: bool = False) -> Log:
        if isinstance(p, Log):
            return p
        if isinstance(p, TensorVariable):
            return cls(special.log1m(p) if complement else special.log(p))
        p = 1 - p if complement else p
        return cls(math.log(p) if p else -math.inf)

    def equals(self, value: float) -> bool:
        return isinstance(self.value, float) and self.value == value

    def __mul__(self, factor: Any) -> Log:
        other = Log.of(factor)
        if self.equals(-math.inf) or other.equals(0):
            return self
        return other if other.equals(-math.inf) or self.equals(0) else Log(self.value + other.value)

    def __add__(self, term: Any) -> Log:
        return total([self, Log.of(term)])

    __rmul__, __radd__ = __mul__, __add__


def total(terms: Iterable[Log]) -> Log:
    """The sum of some probabilities."""
    values = [term.value for term in terms if not term.equals(-math.inf)]
    return Log(special.logsumexp(values) if len(values) > 1 else values[0] if values else -math.inf)


class LogTree:
    """The trees at given values of their free parameters."""

    def __init__(self, forest: Forest, x: Mapping[str, Any]) -> None:
        self.forest = forest
        free = (Step(name, side) for name in forest.restrictions.free for side in (False, True))
        self.steps: dict[Step, Log] = forest.restrictions.steps({s: Log.of(x[s.name], s.complement) for s in free})
        self._paths: dict[tuple[Step, ...], Log] = {(): Log(0.0)}

    def parameter(self, name: str) -> TensorVariable:
        """The value of any of the tree's parameters."""
        restrictions = self.forest.restrictions
        if name in restrictions.constants:
            return special.as_tensor(restrictions.constants[name])
        return pt.exp(special.as_tensor(self.steps[Step(restrictions.aliases.get(name, name))].value))

    def categories(self) -> list[TensorVariable]:
        """Each category's log probability within its tree."""
        return [special.as_tensor((shared * total(rest)).value) for shared, rest in self._factored()]

    def chosen(self, code: Any) -> TensorVariable:
        """The log probability of the category at position `code`.

        The row's own branches are picked first, so there is one sum of exponentials however many
        categories there are, and none where each category comes down to a single branch.
        """
        shared, rests = zip(*self._factored(), strict=True)
        slots = zip_longest(*rests, fillvalue=Log(-math.inf))
        picked = [choose(code, [log.value for log in slot]) for slot in slots]
        log = choose(code, [log.value for log in shared])
        return log + special.logsumexp(picked) if len(picked) > 1 else log

    def _factored(self) -> list[tuple[Log, list[Log]]]:
        return [self._factor(category.branches) for category in self.forest.categories]

    def _factor(self, branches: Sequence[Branch]) -> tuple[Log, list[Log]]:
        """What all of a category's branches share, and what is left of each."""
        possible = [b for b in branches if not any(self.steps[step].equals(-math.inf) for step in b.steps)]
        if len(possible) <= 1:
            return total(self._path(b.steps) * b.weight for b in possible), [Log(0.0)]
        common = reduce(and_, (Counter(b.steps) for b in possible))
        rest = [self._path(tuple((Counter(b.steps) - common).elements())) * b.weight for b in possible]
        return self._path(tuple(common.elements())), rest

    def _path(self, steps: tuple[Step, ...]) -> Log:
        if steps not in self._paths:
            self._paths[steps] = self._path(steps[:-1]) * self.steps[steps[-1]]
        return self._paths[steps]

"""Restrictions on a tree's parameters: equal, constant and ordered."""

import graphlib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

from distreg import limits
from distreg.errors import FamilyError, listing, suggestion
from distreg.families.mpt.algebra import Expander, Step, check_size
from distreg.families.mpt.parsing import parse
from distreg.formula import Name

type RestrictionSpec = str | Iterable[str] | Mapping[str, str | float] | None
type _Term = str | float

_RELATION = re.compile(r"(<=?|>=?|==?)")
_EXAMPLES = 'such as ["Do = Dn", "g = 0.5", "d1 < d2"]'


@dataclass(frozen=True)
class Order:
    """A parameter that stays on one side of `anchor`, through the free parameter `share`.

    Below the anchor it is ``share * anchor``; above it, ``anchor + share * (1 - anchor)``.
    """

    name: str
    anchor: _Term
    share: str
    above: bool

    def __str__(self) -> str:
        anchor = _label(self.anchor)
        value = f"{anchor} + {self.share} * (1 - {anchor})" if self.above else f"{self.share} * {anchor}"
        return f"{self.name} = {value}"


@dataclass(frozen=True)
class Restrictions:
    """What a list of restrictions makes of a tree's parameters."""

    texts: tuple[str, ...]
    free: tuple[str, ...]
    aliases: Mapping[str, str]
    """For each parameter that equals another, the one that stands for both."""
    constants: Mapping[str, float]
    orders: tuple[Order, ...]
    """Each comes after the one that defines its anchor."""

    def preferring(self, names: Iterable[str]) -> Restrictions:
        """The same restrictions, in which these names stand for the parameters that they equal."""
        new: dict[Any, str] = {self.aliases[name]: name for name in names if name in self.aliases}
        aliases = {name: new.get(old, old) for name, old in self.aliases.items()} | new
        return replace(
            self,
            free=tuple(new.get(name, name) for name in self.free),
            aliases={name: other for name, other in aliases.items() if name != other},
            orders=tuple(replace(order, anchor=new.get(order.anchor, order.anchor)) for order in self.orders),
        )

    def steps(self, free: Mapping[Step, Any]) -> dict[Step, Any]:
        """The probability of every step, from those of the free parameters' steps."""
        steps = dict(free)
        for order in self.orders:
            # Above an anchor, the complements are in the ratio 1 - share.
            side, anchor, share = order.above, order.anchor, order.share
            if isinstance(anchor, str):
                inner, outer = steps[Step(anchor, side)], steps[Step(anchor, not side)]
            else:
                inner, outer = (1 - anchor, anchor) if side else (anchor, 1 - anchor)
            steps[Step(order.name, side)] = inner * steps[Step(share, side)]
            steps[Step(order.name, not side)] = outer + inner * steps[Step(share, not side)]
        return steps


def as_texts(restrictions: RestrictionSpec) -> tuple[str, ...]:
    """One string per restriction, from any of the forms that `mpt` takes."""
    if restrictions is None:
        return ()
    if isinstance(restrictions, Mapping):
        restrictions = [f"{name} = {value}" for name, value in restrictions.items()]
    several = isinstance(restrictions, Iterable) and not isinstance(restrictions, str)
    items: list[Any] = list(restrictions) if several else [restrictions]
    if not all(isinstance(item, str) for item in items):
        raise FamilyError(f"restrictions must be a list of strings {_EXAMPLES}, not {restrictions!r:.80}.")
    lines = (line.partition("#")[0] for item in items for line in item.splitlines())
    return tuple(text.strip() for line in lines for text in line.split(";") if text.strip())


def restrict(parameters: Sequence[str], texts: tuple[str, ...]) -> Restrictions:
    """Apply restrictions. Equal parameters take the name that is written first."""
    size = sum(len(_RELATION.findall(text)) for text in texts)
    check_size(size, 2 * limits.MAX_TREE_PARAMETERS, "restrictions")
    relations = [relation for text in texts for relation in _read(text, parameters)]
    written = (term for left, _, right in relations for term in (left, right) if isinstance(term, str))
    ranked = list(dict.fromkeys([*written, *parameters]))
    stands_for, constants = _equate(ranked, [(a, b) for a, sign, b in relations if sign == "="])

    def resolved(term: _Term) -> _Term:
        return constants.get(term, stands_for[term]) if isinstance(term, str) else term

    pairs = [(a, b) if sign == "<" else (b, a) for a, sign, b in relations if sign != "="]
    orders = _order([(resolved(low), resolved(high)) for low, high in pairs])
    shares = {order.name: order.share for order in orders}
    if taken := sorted(set(shares.values()) & set(parameters)):
        raise FamilyError(f"An order needs the name {listing(taken)}, which the tree uses. Rename it there.")
    varying = [name for name in parameters if name not in constants]
    return Restrictions(
        texts=texts,
        free=tuple(dict.fromkeys(shares.get(stands_for[name], stands_for[name]) for name in varying)),
        aliases={name: stands_for[name] for name in varying if stands_for[name] != name},
        constants=constants,
        orders=orders,
    )


def _read(text: str, parameters: Sequence[str]) -> Iterable[tuple[_Term, str, _Term]]:
    pieces = _RELATION.split(text)
    if len(pieces) == 1 or not all(piece.strip() for piece in pieces):
        raise FamilyError(f"The restriction '{text:.80}' must join its terms by =, < or >, {_EXAMPLES}.")
    try:
        terms = [_term(piece.strip(), parameters) for piece in pieces[::2]]
    except FamilyError as error:
        raise FamilyError(f"In the restriction '{text:.80}': {error}") from None
    return [(a, sign[0], b) for (a, b), sign in zip(pairwise(terms), pieces[1::2], strict=True)]


def _term(text: str, parameters: Sequence[str]) -> _Term:
    expr = parse(text)
    if isinstance(expr, Name):
        if expr.name not in parameters:
            raise FamilyError(f"the tree has no parameter '{expr.name}'. {suggestion(expr.name, parameters)}")
        return expr.name
    value = float(Expander().constant(expr))
    if not 0 <= value <= 1:
        raise FamilyError(f"{value:g} is not a probability. Give a number from 0 to 1.")
    return value


def _equate(names: list[str], pairs: list[tuple[_Term, _Term]]) -> tuple[dict[str, str], dict[str, float]]:
    """The first name in each parameter's set of equals, and the value of those that are constant."""
    equals: dict[_Term, set[_Term]] = {name: {name} for name in names}
    for a, b in pairs:
        joined = equals.get(a, {a}) | equals.get(b, {b})
        equals.update(dict.fromkeys(joined, joined))
        if len(values := sorted(term for term in joined if isinstance(term, float))) > 1:
            raise FamilyError(
                f"The restrictions make {_label(a)} equal to both {values[0]:g} and {values[1]:g}. Drop one."
            )
    first = {name: next(other for other in names if other in equals[name]) for name in names}
    return first, {name: term for name in names for term in equals[name] if isinstance(term, float)}


def _order(pairs: list[tuple[_Term, _Term]]) -> tuple[Order, ...]:
    """Hang each ordered parameter on one neighbour, starting from a constant or from a largest one."""
    higher: dict[_Term, list[_Term]] = {}
    for low, high in dict.fromkeys(pairs):
        if low == high or low == 1 or high == 0:
            raise FamilyError(f"The restrictions ask for {_label(low)} < {_label(high)}, which cannot hold.")
        higher.setdefault(low, []).append(high)
    numbers = sorted({term for pair in pairs for term in pair if isinstance(term, float)})
    for low, high in pairwise(numbers):
        higher.setdefault(low, []).append(high)
    try:
        descending = list(graphlib.TopologicalSorter(higher).static_order())
    except graphlib.CycleError as error:
        circle = " > ".join(map(_label, error.args[1]))
        raise FamilyError(f"The restrictions ask for {circle}, which cannot hold.") from None

    beyond: dict[_Term, set[_Term]] = {}
    neighbours: dict[_Term, dict[_Term, bool]] = {term: {} for term in descending}
    for low in descending:
        implied = {term for high in higher.get(low, ()) for term in beyond[high]}
        beyond[low] = implied.union(higher.get(low, ()))
        for high in higher.get(low, ()):
            if high not in implied:
                neighbours[low][high], neighbours[high][low] = True, False

    orders = []
    placed: set[_Term] = set(numbers)
    for root in [*numbers, *descending]:
        placed.add(root)
        queue = [root]
        for anchor in queue:
            for name, above in neighbours.pop(anchor, {}).items():
                del neighbours[name][anchor]
                if isinstance(name, str) and name not in placed:
                    share = f"{name}_{'above' if above else 'over'}_{_label(anchor).replace('-', 'M')}"
                    orders.append(Order(name, anchor, share, above))
                    placed.add(name)
                    queue.append(name)
                elif isinstance(name, str) or isinstance(anchor, str):
                    raise FamilyError(
                        f"The order of {_label(anchor)} and {_label(name)} closes a loop of restrictions, or "
                        "bounds a parameter by numbers on both sides; neither can be written with ratios. "
                        "Drop one restriction. Bounds on one parameter can go into its prior, as lb= and ub=."
                    )
    return tuple(orders)


def _label(term: _Term) -> str:
    return term if isinstance(term, str) else f"{term:g}"

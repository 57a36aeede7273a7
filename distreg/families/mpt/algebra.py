"""Expressions as sums of branches, each a constant times a product of ``p`` and ``1 - p``."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

from distreg import limits
from distreg.errors import FamilyError, LimitError
from distreg.formula import Binary, Expr, Literal, Name, Unary, error_at, fold


class Step(NamedTuple):
    """One edge of a tree: a parameter, or one minus it."""

    name: str
    complement: bool = False

    def __str__(self) -> str:
        return f"(1 - {self.name})" if self.complement else self.name

    @property
    def opposite(self) -> Step:
        return Step(self.name, not self.complement)


@dataclass(frozen=True)
class Branch:
    """A path from the root of a tree to a category."""

    weight: float
    steps: tuple[Step, ...] = ()

    def __str__(self) -> str:
        weight = [f"{self.weight:.6g}"] if self.weight != 1 or not self.steps else []
        return " * ".join([*weight, *map(str, self.steps)])


class Expander:
    """Multiplies expressions out. All of a model's expressions share one budget of work."""

    def __init__(self) -> None:
        self._budget = 50 * limits.MAX_TREE_BRANCHES

    def branches(self, expr: Expr) -> list[Branch]:
        """The branches of an expression, with their steps in the order written and positive weights."""
        branches = fold(expr, self._combine)
        if any(branch.weight < 0 for branch in branches):
            branches = simplify(self._homogeneous(branches))
        if any(branch.weight < 0 for branch in branches):
            raise error_at(
                expr,
                "This can be negative, or is no sum of branches. Write it as a sum of products of "
                "parameters, (1 - parameter) and positive numbers.",
                FamilyError,
            )
        return [branch for branch in branches if branch.weight != 0]

    def constant(self, expr: Expr) -> float:
        """The value of an expression that must hold no parameter."""
        return _number(expr, fold(expr, self._combine))

    def _combine(self, expr: Expr, operands: list[list[Branch]]) -> list[Branch]:
        match expr, operands:
            case Name(name=name), _:
                return [Branch(1, (Step(name),))]
            case Literal(value=float(value)), _ if math.isfinite(value):
                return [Branch(value)]
            case Unary(op="+" | "-" as sign), [operand]:
                return self._product([Branch(1 if sign == "+" else -1)], operand)
            case Binary(op="+"), [left, right]:
                return self._sum(left, right)
            case Binary(op="-"), [[Branch(1, ())], [Branch(1, (step,))]]:
                return [Branch(1, (step.opposite,))]
            case Binary(op="-"), [left, right]:
                return self._sum(left, self._product([Branch(-1)], right))
            case Binary(op="*"), [left, right]:
                return self._product(left, right)
            case Binary(op="/", right=place), [left, right]:
                if (divisor := _number(place, right)) == 0:
                    raise error_at(place, "This divides by zero.", FamilyError)
                return self._product(left, [Branch(1 / divisor)])
            case Binary(op="^", right=place), [left, right]:
                power = _number(place, right)
                if not (power.is_integer() and 0 <= power <= limits.MAX_TREE_DEPTH):
                    message = f"A power must be a whole number from 0 to {limits.MAX_TREE_DEPTH}."
                    raise error_at(place, message, FamilyError)
                return reduce(self._product, [left] * int(power), [Branch(1)])
        raise error_at(expr, "A tree holds only parameters, numbers, parentheses and + - * / ^.", FamilyError)

    def _sum(self, first: list[Branch], second: list[Branch]) -> list[Branch]:
        check_size(len(first) + len(second), limits.MAX_TREE_BRANCHES, "branches")
        return first + second

    def _product(self, first: list[Branch], second: list[Branch]) -> list[Branch]:
        size = len(first) * len(second)
        check_size(size, limits.MAX_TREE_BRANCHES, "branches")
        check_size(_depth(first) + _depth(second), limits.MAX_TREE_DEPTH, "steps in one branch")
        self._budget -= size
        if self._budget < 0:
            raise LimitError("The tree's expressions are too large to multiply out. Write out each branch.")
        return [Branch(a.weight * b.weight, a.steps + b.steps) for a in first for b in second]

    def _homogeneous(self, branches: list[Branch]) -> list[Branch]:
        """Give all branches the same degree in each parameter, so that whatever can cancel does."""
        degrees = [Counter(step.name for step in branch.steps) for branch in branches]
        highest: Counter[str] = Counter()
        for degree in degrees:
            highest |= degree
        result: list[Branch] = []
        for branch, degree in zip(branches, degrees, strict=True):
            split = [branch]
            for name in (highest - degree).elements():
                split = self._product(split, [Branch(1, (Step(name),)), Branch(1, (Step(name, True),))])
            result = self._sum(result, split)
        return result


def check_size(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise LimitError(f"The tree has more than {limit:,} {what}, which is the limit. Use a smaller tree.")


def _number(expr: Expr, branches: list[Branch]) -> float:
    if _depth(branches):
        raise error_at(expr, "This must be a number, with no parameter in it.", FamilyError)
    return float(sum(branch.weight for branch in branches))


def _depth(branches: Iterable[Branch]) -> int:
    return max((len(branch.steps) for branch in branches), default=0)


def simplify(branches: Iterable[Branch]) -> list[Branch]:
    """The same sum in fewer branches: like ones are added, and ``p * x + (1 - p) * x`` becomes ``x``."""
    pending: defaultdict[int, defaultdict[tuple[Step, ...], list[float]]]
    pending = defaultdict(lambda: defaultdict(list))
    for branch in branches:
        pending[len(branch.steps)][tuple(sorted(branch.steps))].append(branch.weight)
    result = []
    while pending:
        depth = max(pending)
        weights = {steps: total for steps, parts in pending.pop(depth).items() if (total := _total(parts))}
        while weights:
            steps, weight = weights.popitem()
            for place, step in enumerate(steps):
                rest = steps[:place] + steps[place + 1 :]
                if weights.get(twin := tuple(sorted((*rest, step.opposite)))) == weight:
                    del weights[twin]
                    pending[depth - 1][rest].append(weight)
                    break
            else:
                result.append(Branch(weight, steps))
    return result[::-1]


def _total(weights: list[float]) -> float:
    """A sum in which terms that cancel but for rounding give exactly zero."""
    total = sum(weights)
    return 0 if abs(total) < 1e-14 * max(map(abs, weights)) else total


def substitute(branch: Branch, aliases: Mapping[str, str], constants: Mapping[str, float]) -> Branch:
    """Rename some parameters, and move the constant ones into the weight."""
    steps = [Step(aliases.get(name, name), complement) for name, complement in branch.steps]
    known = [1 - constants[s.name] if s.complement else constants[s.name] for s in steps if s.name in constants]
    return Branch(branch.weight * math.prod(known), tuple(s for s in steps if s.name not in constants))


def probability(branches: Iterable[Branch], steps: Mapping[Step, Any]) -> Any:
    """The sum of some branches, given each step's probability as a number, an array or a tensor."""
    return sum(math.prod((steps[step] for step in b.steps), start=float(b.weight)) for b in branches)

"""R's term algebra: `+ - * : / ^ %in%` expanded to a list of interactions."""

from collections.abc import Iterable
from dataclasses import dataclass

from distreg.errors import LimitError, warn
from distreg.formula.arguments import as_number
from distreg.formula.expr import Binary, Expr, Literal, Name, Unary, chain, error_at
from distreg.limits import MAX_EXPANSION_STEPS, MAX_INTERACTION_ORDER, MAX_TERMS

OPERATORS = frozenset({"+", "-", "*", ":", "/", "^", "%in%"})
ARITHMETIC = "For arithmetic write I(...), or pass nl=True to bf() if the formula is non-linear."

# An ordered set of terms, each a set of variables' numbers.
type _Terms = dict[frozenset[int], None]


@dataclass(frozen=True)
class Expansion:
    """What R's `terms()` gives. `reserved` is the name `Intercept`, if the formula adds it."""

    terms: tuple[tuple[Expr, ...], ...]
    intercept: bool
    reserved: Name | None


class Budget:
    """The work that one formula may take, its group terms included."""

    def __init__(self) -> None:
        self.left = MAX_EXPANSION_STEPS

    def spend(self, steps: int, where: Expr) -> None:
        self.left -= steps
        if self.left < 0:
            message = f"Expanding the formula takes more than {MAX_EXPANSION_STEPS:,} steps, which is the limit."
            raise error_at(where, f"{message} Use fewer interactions.", LimitError)


def check_count(count: int, where: Expr) -> None:
    """Refuse too many terms."""
    if count > MAX_TERMS:
        message = f"The formula expands to more than {MAX_TERMS:,} terms, which is the limit."
        raise error_at(where, f"{message} Use fewer interactions.", LimitError)


def expand(expr: Expr, budget: Budget) -> Expansion:
    """Expand a right-hand side. Terms are sorted by degree, and their variables by first mention."""
    algebra = _Algebra(budget)
    numbered = sorted(algebra.terms(expr, adding=True), key=len)
    variables = list(algebra.numbers)
    terms = tuple(tuple(variables[i] for i in sorted(term)) for term in numbered)
    # A long call that enters many interactions is long in each of their labels.
    budget.spend(sum((v.span.end - v.span.start) // 16 for term in terms for v in term), expr)
    if algebra.idle:
        warn(str(error_at(*algebra.idle)))
    return Expansion(terms, algebra.intercept, algebra.reserved)


class _Algebra:
    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.numbers: dict[Expr, int] = {}
        self.intercept = True
        self.reserved: Name | None = None
        self.idle: tuple[Expr, str] | None = None  # An operation that has no effect, and a word on it.

    def terms(self, expr: Expr, adding: bool) -> _Terms:
        first, steps = chain(expr, OPERATORS)
        terms = self.operand(first, adding)
        for step in steps:
            if step.op == "^":
                terms = self.power(terms, step)
                continue
            right = self.terms(step.right, adding != (step.op == "-"))
            self.budget.spend(len(right), step)
            if step.op == "+":
                self.add(terms, right, step.right)
            elif step.op == "-":
                self.remove(terms, right, step)
            else:
                terms = self.combine(terms, right, step)
        return terms

    def operand(self, expr: Expr, adding: bool) -> _Terms:
        match expr:
            case Unary("+", operand):
                return self.terms(operand, adding)
            case Unary("-", operand):
                self.remove({}, self.terms(operand, not adding), expr)
            case Literal(0 | 1 as value):
                self.intercept = bool(value) == adding
            case Literal(None):
                pass
            case Literal(str()):
                raise error_at(expr, "A string is not a term. Write an unusual column name between backticks.")
            case Literal():
                raise error_at(expr, f"The only numbers that are terms are 1 and 0. {ARITHMETIC}")
            case Name("Intercept"):
                self.reserved = expr if adding else None
            case _:
                return {frozenset([self.numbers.setdefault(expr, len(self.numbers))]): None}
        return {}

    def add(self, terms: _Terms, more: Iterable[frozenset[int]], where: Expr) -> _Terms:
        for term in more:
            if term not in terms:
                terms[term] = None
                check_count(len(terms), where)
                if len(term) > MAX_INTERACTION_ORDER:
                    message = f"An interaction has more than {MAX_INTERACTION_ORDER} variables, which is the limit."
                    raise error_at(where, message, LimitError)
        return terms

    def remove(self, terms: _Terms, unwanted: _Terms, where: Unary | Binary) -> None:
        if unwanted and not any(term in terms for term in unwanted):
            message = "This removes nothing, as no such term comes before it. For a difference write I(a - b)."
            self.idle = where.children[-1], message
        for term in unwanted:
            terms.pop(term, None)

    def interact(self, left: _Terms, right: _Terms, where: Expr) -> _Terms:
        self.budget.spend(len(left) * len(right), where)
        return self.add({}, (a | b for a in left for b in right), where)

    def combine(self, left: _Terms, right: _Terms, step: Binary) -> _Terms:
        # R lets `1 * x` and `1 / x` drop x without a word.
        if not (left and right):
            message = f"{step.op!r} needs a variable on each side. {ARITHMETIC}"
            raise error_at(step.right if left else step.left, message)
        match step.op:
            case ":":
                return self.interact(left, right, step)
            case "%in%":
                return self.interact(left, {frozenset().union(*right): None}, step)
            case "/":
                self.budget.spend(len(left), step)
                return self.add(left, self.interact({frozenset().union(*left): None}, right, step), step)
        both = self.interact(left, right, step)
        return self.add(self.add(left, right, step), both, step)

    def power(self, base: _Terms, step: Binary) -> _Terms:
        order = as_number(step.right)
        if not base or order is None or order < 1 or not order.is_integer():
            message = "'^' crosses terms up to a whole-number order, as in (a + b + c)^2."
            raise error_at(step, f"{message} {ARITHMETIC}")
        if len(base) == 1:
            self.idle = step, "'^' crosses terms, so here it does nothing. For a power write I(x^2)."
        terms = base
        for _ in range(int(order) - 1):
            previous, terms = terms, self.interact(base, terms, step)
            if list(terms) == list(previous):
                break
        return terms

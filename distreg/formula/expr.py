"""The tree of an R expression, and ways to traverse it.

A sum of thousands of terms is a tree thousands of levels deep, so nothing here recurses, and
code that reads a tree should go through `walk`, `fold` or `chain`.
"""

from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple
from unicodedata import combining, east_asian_width

from distreg.errors import DistregError, FormulaError


class Span(NamedTuple):
    """Where something was written: `source[start:end]`."""

    source: str = ""
    start: int = 0
    end: int = 0


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Node:
    """What all nodes share. Equality ignores where a node was written, and spare brackets."""

    span: Span = field(default_factory=Span)
    bracketed: bool = False

    @property
    def children(self) -> tuple[Expr, ...]:
        """The nodes directly below, left to right; a call's named arguments come last."""
        return ()

    def _head(self) -> tuple[object, ...]:
        raise NotImplementedError

    def _heads(self) -> tuple[tuple[object, ...], ...]:
        return tuple(node._head() for node in walk(self))

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Node) and self._heads() == other._heads())

    def __hash__(self) -> int:
        return hash(self._heads())

    def __str__(self) -> str:
        from distreg.formula.deparse import deparse  # It imports this module.

        return deparse(self)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self}>"

    def __reduce__(self) -> tuple[object, ...]:
        # Pickle and deepcopy recurse, so they get the nodes as a flat list.
        nodes = [(type(n), n._head()[1:], n.span, n.bracketed, len(n.children)) for n in walk(self)]
        return _rebuild, (nodes,)


@dataclass(frozen=True, eq=False, repr=False)
class Name(Node):
    """A column or a parameter, without its backticks. `T`, `F` and `pi` are names too."""

    name: str

    def _head(self) -> tuple[object, ...]:
        return "name", self.name


@dataclass(frozen=True, eq=False, repr=False)
class Literal(Node):
    """A number (always a float), a string, `TRUE` or `FALSE`, `NULL` (None) or `NA` (NaN)."""

    value: float | str | bool | None

    def _head(self) -> tuple[object, ...]:
        # The repr keeps TRUE apart from 1, and makes NA equal to itself.
        plain = float(self.value) if type(self.value) is int else self.value
        return "literal", _Value(plain)


@dataclass(frozen=True, eq=False, repr=False)
class Call(Node):
    """`name(*args, **kwargs)`. `kwargs` is a dict, in the order written; do not change it."""

    name: str
    args: tuple[Expr, ...]
    kwargs: dict[str, Expr]

    @property
    def children(self) -> tuple[Expr, ...]:
        return *self.args, *self.kwargs.values()

    def _head(self) -> tuple[object, ...]:
        return "call", self.name, len(self.args), tuple(self.kwargs)


@dataclass(frozen=True, eq=False, repr=False)
class Unary(Node):
    """`op` is `-`, `+`, `!` or `~`. A negative number is `-` applied to a `Literal`."""

    op: str
    operand: Expr

    @property
    def children(self) -> tuple[Expr, ...]:
        return (self.operand,)

    def _head(self) -> tuple[object, ...]:
        return "unary", self.op


@dataclass(frozen=True, eq=False, repr=False)
class Binary(Node):
    """`op` is one of `+ - * / ^ : %% %/% %in% == != < <= > >= & && | || ~`; `**` is read as `^`."""

    op: str
    left: Expr
    right: Expr

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.left, self.right

    def _head(self) -> tuple[object, ...]:
        return "binary", self.op


Expr = Name | Literal | Call | Unary | Binary


@dataclass(frozen=True, eq=False)
class _Value:
    value: float | str | bool | None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Value) and repr(self.value) == repr(other.value)

    def __hash__(self) -> int:
        return hash(repr(self.value))


def _rebuild(nodes: list[tuple[type, tuple, Span, bool, int]]) -> Expr:
    stack: list[Expr] = []
    for kind, head, span, bracketed, count in reversed(nodes):
        below = [stack.pop() for _ in range(count)]
        if kind is Call:
            name, n, keys = head
            fields = [name, tuple(below[:n]), dict(zip(keys, below[n:], strict=True))]
        else:
            fields = [head[0].value if kind is Literal else head[0], *below]
        stack.append(kind(*fields, span=span, bracketed=bracketed))
    return stack[0]


def walk(expr: Node) -> Iterator[Expr]:
    """Yield every node, each before its children, left to right."""
    stack: list = [expr]
    while stack:
        node = stack.pop()
        yield node
        stack.extend(reversed(node.children))


def fold[T](expr: Node, combine: Callable[[Expr, list[T]], T]) -> T:
    """Evaluate a tree from the leaves up, at any depth.

    Parameters
    ----------
    expr : Expr
    combine : callable
        `combine(node, values)` gives a node's value from those of its `children`.
    """
    values: list[T] = []
    stack: list = [(expr, False)]
    while stack:
        node, ready = stack.pop()
        children = node.children
        if ready or not children:
            first = len(values) - len(children)
            values[first:] = [combine(node, values[first:])]
        else:
            stack.append((node, True))
            stack.extend((child, False) for child in reversed(children))
    return values[0]


def chain(expr: Expr, operators: Container[str]) -> tuple[Expr, list[Binary]]:
    """Unroll `a + b - c` into its first operand and the nodes that each add a `right` to it."""
    steps = []
    while isinstance(expr, Binary) and expr.op in operators:
        steps.append(expr)
        expr = expr.left
    return expr, steps[::-1]


def operands(expr: Expr, op: str) -> list[Expr]:
    """Split `a + (b + c)` at one operator, whatever the brackets."""
    found, stack = [], [expr]
    while stack:
        node = stack.pop()
        if isinstance(node, Binary) and node.op == op:
            stack += node.right, node.left
        else:
            found.append(node)
    return found


def variables(*exprs: Expr) -> tuple[Name, ...]:
    """The names that are not functions, each once, where it first appears."""
    found: dict[str, Name] = {}
    for expr in {id(expr): expr for expr in exprs}.values():
        for node in walk(expr):
            if isinstance(node, Name):
                found.setdefault(node.name, node)
    return tuple(found.values())


def error_at(expr: Expr | Span, message: str, kind: type[DistregError] = FormulaError) -> DistregError:
    """Make an error that shows the line on which `expr` was written, with carets under it."""
    source, start, end = expr if isinstance(expr, Span) else expr.span
    if not source.strip():
        return kind(message)
    first = source.rfind("\n", 0, start) + 1
    last = stop if (stop := source.find("\n", start)) >= 0 else len(source)
    end = min(end, last, start + 60)
    left, right = max(first, start - 60), min(last, end + 30)
    before = _visible(("..." if left > first else "") + source[left:start])
    spot = _visible(source[start:end])
    after = _visible(source[end:right] + ("..." if right < last else ""))
    carets = " " * _width(before) + "^" * max(1, _width(spot))
    return kind(f"{message}\n    {(before + spot + after).rstrip()}\n    {carets}")


def _visible(text: str) -> str:
    return "".join(c if c.isprintable() else " " if c.isspace() else "?" for c in text)


def _width(text: str) -> int:
    """The terminal columns that a text takes."""
    return sum(0 if combining(c) else 2 if east_asian_width(c) in "WF" else 1 for c in text)

"""Write LLVM vector instructions with Python's operators.

A `Value` stands for one number in each lane of a vector register. Arithmetic on values appends
instructions to their `Code`. It is IEEE arithmetic in the order written, so infinities and NaN
survive, and only `fma` may fuse.
"""

import itertools
import struct
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

REAL, MASK, BITS = "double", "i1", "i64"

type Operand = Value | float


class Code:
    """The body of one function, in which no instruction is written twice."""

    def __init__(self, width: int) -> None:
        self.width = width
        self.lines: list[str] = []
        self.declarations: dict[str, None] = {}
        self.externals: set[str] = set()
        self.block = "entry"
        self.live = self.constant(1, MASK)  # The lanes that hold a row.
        self._known: dict[Hashable, Any] = {}
        self._numbers = itertools.count()

    def type(self, kind: str) -> str:
        return f"<{self.width} x {kind}>"

    def fresh(self) -> str:
        return f"v{next(self._numbers)}"

    def scalar(self, instruction: str) -> str:
        """Append an instruction, unless its result is at hand, and return the result's name."""
        if instruction not in self._known:
            self._known[instruction] = f"%{self.fresh()}"
            self.lines.append(f"{self._known[instruction]} = {instruction}")
        return self._known[instruction]

    def once[T](self, key: Hashable, write: Callable[[], T]) -> T:
        """Like `scalar`, for a stretch of code with loops, which a derivative often asks for again."""
        if key not in self._known:
            result = write()  # This may replace the table.
            self._known[key] = result
        return self._known[key]

    def emit(self, kind: str, instruction: str) -> Value:
        return Value(self, kind, self.scalar(instruction))

    def constant(self, number: float, kind: str = REAL) -> Value:
        text = f"0x{struct.pack('>d', number).hex()}" if kind == REAL else int(number)
        return Value(self, kind, f"splat ({kind} {text})", number)

    def start(self, block: str) -> None:
        self.lines.append(f"{block}:")
        self.block = block

    def any(self, mask: Value) -> str:
        """Whether the mask is set in any lane that holds a row."""
        bits = self.scalar(f"bitcast {mask & self.live} to i{self.width}")
        return self.scalar(f"icmp ne i{self.width} {bits}, 0")

    @contextmanager
    def branch(self, condition: str) -> Iterator[str]:
        """Run a body only if a scalar condition holds. Yields the block that follows it."""
        inside, after = self.fresh(), self.fresh()
        self.lines.append(f"br i1 {condition}, label %{inside}, label %{after}")
        self.start(inside)
        known = dict(self._known)
        yield after
        self._known = known
        self.start(after)


@dataclass(frozen=True, eq=False, slots=True)
class Value:
    """A vector of reals, of truth values or of 64-bit integers. `number` is set for a constant."""

    code: Code
    kind: str
    name: str
    number: float | None = None

    def __str__(self) -> str:
        return f"{self.code.type(self.kind)} {self.name}"

    def like(self, other: Operand) -> Value:
        return other if isinstance(other, Value) else self.code.constant(other, self.kind)

    def binary(self, opcode: str, other: Operand, kind: str | None = None) -> Value:
        return self.code.emit(kind or self.kind, f"{opcode} {self}, {self.like(other).name}")

    def convert(self, opcode: str, kind: str) -> Value:
        return self.code.emit(kind, f"{opcode} {self} to {self.code.type(kind)}")

    def real(self) -> Value:
        if self.kind == REAL:
            return self
        return select(self, 1.0, 0.0) if self.number is None else self.code.constant(self.number)

    def mask(self) -> Value:
        return self if self.kind == MASK else self.differs(0.0)

    def bits(self) -> Value:
        return self.convert("bitcast", BITS)

    def from_bits(self) -> Value:
        return self.convert("bitcast", REAL)

    def equals(self, other: Operand) -> Value:
        return self.binary("fcmp oeq", other, MASK)

    def differs(self, other: Operand) -> Value:
        return self.binary("fcmp une", other, MASK)

    def __add__(self, other: Operand) -> Value:
        return self.binary("fadd" if self.kind == REAL else "add", other)

    def __sub__(self, other: Operand) -> Value:
        return self.binary("fsub" if self.kind == REAL else "sub", other)

    def __mul__(self, other: Operand) -> Value:
        return self.binary("fmul", other)

    def __truediv__(self, other: Operand) -> Value:
        return self.binary("fdiv", other)

    def __rsub__(self, other: float) -> Value:
        return self.like(other) - self

    def __rtruediv__(self, other: float) -> Value:
        return self.like(other) / self

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Value:
        return self.code.emit(REAL, f"fneg {self}")

    def __abs__(self) -> Value:
        return intrinsic("fabs", self)

    def __lt__(self, other: Operand) -> Value:
        return self.binary("fcmp olt", other, MASK)

    def __le__(self, other: Operand) -> Value:
        return self.binary("fcmp ole", other, MASK)

    def __gt__(self, other: Operand) -> Value:
        return self.binary("fcmp ogt", other, MASK)

    def __ge__(self, other: Operand) -> Value:
        return self.binary("fcmp oge", other, MASK)

    def __and__(self, other: Operand) -> Value:
        return self.binary("and", other)

    def __or__(self, other: Operand) -> Value:
        return self.binary("or", other)

    def __xor__(self, other: Operand) -> Value:
        return self.binary("xor", other)

    def __invert__(self) -> Value:
        return self ^ (1 if self.kind == MASK else -1)

    def __lshift__(self, places: int) -> Value:
        return self.binary("shl", places)

    def __rshift__(self, places: int) -> Value:
        return self.binary("lshr", places)

    def __bool__(self) -> bool:
        raise TypeError("Lanes have no single truth value: use select().")


def select(mask: Value, yes: Operand, no: Operand) -> Value:
    """Choose between two reals in each lane."""
    yes, no = (x if isinstance(x, Value) else mask.code.constant(x) for x in (yes, no))
    return mask.code.emit(REAL, f"select {mask}, {yes}, {no}")


def intrinsic(name: str, x: Value, *others: Operand) -> Value:
    """Apply one of LLVM's functions of reals, such as ``sqrt``."""
    code, vector = x.code, x.code.type(REAL)
    function = f"{vector} @llvm.{name}.v{code.width}f64"
    code.declarations[f"declare {function}({', '.join([vector] * (1 + len(others)))})"] = None
    return code.emit(REAL, f"call {function}({', '.join(str(x.like(a)) for a in (x, *others))})")


def fma(a: Value, b: Operand, c: Operand) -> Value:
    """``a * b + c``, with one rounding where the processor can."""
    return intrinsic("fmuladd", a, b, c)


def rarely(mask: Value, compute: Callable[[], Value], usual: Value) -> Value:
    """``select(mask, compute(), usual)``, skipping the work when no lane needs it."""
    code = mask.code
    before = code.block
    with code.branch(code.any(mask)) as after:
        mended = select(mask, compute(), usual)
        inside = code.block
        code.lines.append(f"br label %{after}")
    return code.emit(REAL, f"phi {code.type(REAL)} [{usual.name}, %{before}], [{mended.name}, %{inside}]")


def repeat(
    state: Sequence[Value],
    running: Callable[[list[Value]], Value],
    step: Callable[[list[Value]], Sequence[Value]],
) -> list[Value]:
    """In each lane, replace a state of reals by its step for as long as it is running."""
    code = state[0].code
    before, head = code.block, code.fresh()
    code.lines.append(f"br label %{head}")
    code.start(head)
    current = [Value(code, REAL, f"%{code.fresh()}") for _ in state]
    place = len(code.lines)
    active = running(current)
    with code.branch(code.any(active)):
        stepped = [select(active, new, old) for new, old in zip(step(current), current, strict=True)]
        code.lines[place:place] = [
            f"{now.name} = phi {code.type(REAL)} [{first.name}, %{before}], [{later.name}, %{code.block}]"
            for now, first, later in zip(current, state, stepped, strict=True)
        ]
        code.lines.append(f"br label %{head}")
    return current


def call(symbol: str, arguments: Sequence[Value], *extra: str) -> Value:
    """Call a C function of doubles once for each row. `extra` are typed constants that follow them."""
    code = arguments[0].code
    types = [REAL] * len(arguments) + [text.split()[0] for text in extra]
    code.declarations[f'declare double @"{symbol}"({", ".join(types)})'] = None
    order = Value(code, REAL, f"<{', '.join(f'double {i}.0' for i in range(code.width))}>")

    def step(state: list[Value]) -> list[Value]:
        # The last lane's counter moves in every round, since it waits for all the others.
        count, result = state
        place = code.scalar(f"extractelement {count}, i32 {code.width - 1}")
        lane = code.scalar(f"fptosi double {place} to i32")
        scalars = [f"double {code.scalar(f'extractelement {x}, i32 {lane}')}" for x in arguments]
        value = code.scalar(f'call double @"{symbol}"({", ".join([*scalars, *extra])})')
        return [count + 1.0, code.emit(REAL, f"insertelement {result}, double {value}, i32 {lane}")]

    def write() -> Value:
        return repeat([code.constant(0.0)] * 2, lambda state: state[0] <= order, step)[1]

    return code.once((symbol, *map(str, arguments)), write)

"""Write a tape and its reverse pass as one LLVM loop over rows."""

import functools
import operator
from collections.abc import Sequence
from dataclasses import dataclass

import pytensor.tensor as pt
from pytensor.tensor.elemwise import Elemwise

from distreg.errors import FormulaError
from distreg.kernels import external
from distreg.kernels.lanes import BITS, MASK, REAL, Code, Operand, Value, intrinsic, repeat, select
from distreg.kernels.rules import CHOICES, FLAT, LOGIC, SLOPES, VALUES
from distreg.kernels.tape import Step, Tape, pullback

ENTRY = "kernel"

# Exponents such as -1 / 2 must be known as numbers to become products and roots.
_FOLDED = {"add", "sub", "mul", "truediv", "neg"}


@dataclass(frozen=True)
class _Adjoint:
    """A derivative that is `value` where `live`, and exactly zero elsewhere, whatever `value` holds.

    This keeps an infinity or NaN in a branch that was not taken out of the gradient.
    """

    value: Value
    live: Value

    def settled(self) -> Value:
        return select(self.live, self.value, 0.0)

    def __add__(self, other: _Adjoint) -> _Adjoint:
        if self.live.name == other.live.name:
            return _Adjoint(self.value + other.value, self.live)
        return _Adjoint(self.settled() + other.settled(), self.live | other.live)


def lower(tape: Tape, wrt: Sequence[bool], block: int, width: int) -> tuple[str, list[str]]:
    """The LLVM module of a kernel (see `Kernel` for its layout), and the outside symbols that it calls."""
    code = Code(width)
    n_inputs, n_outputs = len(wrt), len(tape.outputs)
    n_slots = 2 * (n_inputs + n_outputs)
    vector, counts = code.type(REAL), code.type(BITS)

    code.start("rows")
    code.lines.append("%row = phi i64 [0, %entry], [%next, %latch]")
    skipped = code.scalar(f"mul i64 {code.scalar(f'and i64 %row, {-block}')}, {n_slots - 1}")
    base = code.scalar(f"getelementptr double, ptr %buffer, i64 {code.scalar(f'add i64 %row, {skipped}')}")
    left = code.scalar(f"insertelement {counts} poison, i64 {code.scalar('sub i64 %n, %row')}, i32 0")
    left = code.scalar(f"shufflevector {counts} {left}, {counts} poison, {code.type('i32')} zeroinitializer")
    code.live = code.emit(MASK, f"icmp sgt {counts} {left}, <{', '.join(f'i64 {i}' for i in range(width))}>")

    def pointer(slot: int) -> str:
        return code.scalar(f"getelementptr double, ptr {base}, i64 {slot * block}")

    def read(slot: int) -> Value:
        return code.emit(REAL, f"load {vector}, ptr {pointer(slot)}, align 8")

    def write(slot: int, value: Value) -> None:
        kept = select(code.live, value.real(), read(slot))
        code.lines.append(f"store {kept}, ptr {pointer(slot)}, align 8")

    values = _forward(code, tape, [read(slot) for slot in range(n_inputs)])
    for i, place in enumerate(tape.outputs):
        write(n_inputs + i, values[place])
    if any(wrt):
        seeds = [read(n_inputs + n_outputs + i) for i in range(n_outputs)]
        for i, adjoint in _backward(code, tape, values, seeds, wrt).items():
            write(n_inputs + 2 * n_outputs + i, adjoint)

    body = "\n".join(code.lines)
    declarations = "\n".join(code.declarations)
    text = f"""
define void @{ENTRY}(ptr noalias %buffer, i64 %n) nounwind "min-legal-vector-width"="{64 * width}" {{
entry:
%some = icmp sgt i64 %n, 0
br i1 %some, label %rows, label %done
{body}
br label %latch
latch:
%next = add i64 %row, {width}
%more = icmp slt i64 %next, %n
br i1 %more, label %rows, label %done
done:
ret void
}}
{declarations}
"""
    return text, sorted(code.externals)


def _forward(code: Code, tape: Tape, inputs: Sequence[Value]) -> list[Value]:
    values = list(inputs)
    for step in tape.steps[len(inputs) :]:
        arguments = [values[place] for place in step.arguments]
        if step.name == "constant":
            value = code.constant(float.fromhex(step.detail))
        elif step.name == "loop":
            value = _loop(code, step.detail[0], step.detail[1], [x.real() for x in arguments])[step.output]
        elif step.name == "graph":
            value = _results(code, step.detail[0], arguments)[step.output]
        else:
            value = _operation(code, step, arguments)
        if step.dtype == "bool":
            value = value.mask()
        elif step.name == "cast" and "int" in step.dtype:
            value = intrinsic("trunc", value.real())
        values.append(value)
    return values


def _results(code: Code, tape: Tape, inputs: Sequence[Value]) -> list[Value]:
    values = _forward(code, tape, inputs)
    return [values[place].real() for place in tape.outputs]


def _operation(code: Code, step: Step, arguments: list[Value]) -> Value:
    if step.name in LOGIC:
        if step.dtype == "bool" and step.name != "switch":
            arguments = [x.mask() for x in arguments]
        return LOGIC[step.name](*arguments)
    reals = [x.real() for x in arguments]
    numbers = [x.number for x in reals]
    if step.name in _FOLDED and all(numbers):
        return code.constant(VALUES[step.name](*numbers))  # type: ignore[arg-type]
    return VALUES[step.name](*reals) if step.name in VALUES else external.apply(step, reals)


def _loop(code: Code, body: Tape, is_while: bool, arguments: list[Value]) -> list[Value]:
    """PyTensor's ScalarLoop, which its derivatives of the incomplete gamma and beta functions use."""
    n_carried = len(body.outputs) - is_while
    limit, carried, fixed = arguments[0], arguments[1 : 1 + n_carried], arguments[1 + n_carried :]

    def running(state: list[Value]) -> Value:
        return (state[0] < limit) & state[-1].equals(0.0) if is_while else state[0] < limit

    def step(state: list[Value]) -> list[Value]:
        return [state[0] + 1.0, *_results(code, body, [*state[1 : 1 + n_carried], *fixed])]

    zero = code.constant(0.0)
    start = [zero, *carried, *[zero] * is_while]
    return code.once((body, is_while, *map(str, arguments)), lambda: repeat(start, running, step)[1:])


def _backward(code: Code, tape: Tape, values: list[Value], seeds: list[Value], wrt: Sequence[bool]) -> dict[int, Value]:
    """The adjoint of each wanted input."""
    varies = list(wrt)
    for step in tape.steps[len(wrt) :]:
        smooth = step.dtype.startswith("float") and step.name not in FLAT
        varies.append(smooth and any(varies[place] for place in step.arguments))

    pending: list[list[_Adjoint]] = [[] for _ in tape.steps]
    for place, seed in zip(tape.outputs, seeds, strict=True):
        pending[place].append(_Adjoint(seed, seed.differs(0.0)))
    for place in reversed(range(len(wrt), len(tape.steps))):
        step = tape.steps[place]
        if varies[place] and pending[place]:
            adjoint = functools.reduce(operator.add, pending[place])
            wanted = [i for i, argument in enumerate(step.arguments) if varies[argument]]
            arguments = [values[argument] for argument in step.arguments]
            for i, share in _shares(step, values[place].real(), arguments, adjoint, wanted).items():
                pending[step.arguments[i]].append(share)
    return {
        i: functools.reduce(operator.add, pending[i]).settled() if pending[i] else code.constant(0.0)
        for i, wanted_input in enumerate(wrt)
        if wanted_input
    }


def _shares(
    step: Step, out: Value, arguments: list[Value], adjoint: _Adjoint, wanted: list[int]
) -> dict[int, _Adjoint]:
    """What one step's adjoint adds to those of its wanted arguments."""
    if step.name in CHOICES:
        chosen = CHOICES[step.name](out, *arguments)
        return {
            i: adjoint if chosen[i] is True else _Adjoint(adjoint.value, adjoint.live & chosen[i])
            for i in wanted
            if chosen[i] is not False
        }
    reals = [x.real() for x in arguments]
    if step.name in SLOPES:
        slopes = SLOPES[step.name](out, *reals)
        shares = [_times(adjoint.value, slopes[i]) for i in wanted]
    elif step.name == "graph":
        every = _results(out.code, step.detail[1], [*reals, adjoint.value])
        shares = [every[i] for i in wanted]
    elif step.name == "loop":
        raise FormulaError("A loop has no derivative. Keep parameters out of it, or write it out.")
    else:
        tape = pullback(Elemwise(step.op), [pt.scalar(dtype=dtype) for dtype in step.takes], step.output, wanted)
        shares = _results(out.code, tape, [*reals, adjoint.value])
    return {i: _Adjoint(share, adjoint.live) for i, share in zip(wanted, shares, strict=True)}


def _times(value: Value, factor: Operand) -> Value:
    return value if isinstance(factor, float) and factor == 1 else value * factor

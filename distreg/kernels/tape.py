"""Flatten a PyTensor expression of scalars into a list of scalar operations."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pytensor
import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.ops import TypeCastingOp, ViewOp
from pytensor.conditional.op import IfElse
from pytensor.gradient import DisconnectedGrad, NullTypeGradError, ZeroGrad
from pytensor.graph.basic import Constant
from pytensor.graph.traversal import toposort
from pytensor.raise_op import CheckAndRaise
from pytensor.scalar.loop import ScalarLoop
from pytensor.tensor.basic import MakeVector, ScalarFromTensor, TensorFromScalar
from pytensor.tensor.elemwise import CAReduce, DimShuffle, Elemwise

from distreg.errors import FormulaError

_REMEDY = (
    "A function in a model gets one row's values at a time, and must work on them elementwise, with "
    "arithmetic and functions such as pytensor.tensor.exp or switch. Work out anything that spans "
    "rows beforehand, as a column of the data."
)


@dataclass(frozen=True, slots=True)
class Step:
    """One scalar result. Its repr is free of addresses and of the user's names, and so serves as a key.

    `name` is a PyTensor scalar Op's class in lower case, or one of: ``input``; ``constant``;
    ``detach``, which stops derivatives; ``loop`` and ``graph``, whose `detail` holds their tapes;
    ``foreign``, for a scalar Op from outside PyTensor. `output` picks one of several results.
    """

    name: str
    arguments: tuple[int, ...] = ()
    dtype: str = "float64"
    detail: Any = None
    output: int = 0
    op: Any = field(default=None, repr=False, compare=False)
    takes: tuple[str, ...] = ()  # The dtypes of the arguments.


@dataclass(frozen=True, slots=True)
class Tape:
    """Steps in order, the inputs first, and the positions of the results."""

    steps: tuple[Step, ...]
    outputs: tuple[int, ...]


def trace(fn: Callable[..., Any], n_inputs: int) -> Tape:
    """Call a function on symbolic scalars and record what it does."""
    inputs = [pt.dscalar() for _ in range(n_inputs)]
    results = fn(*inputs)
    results = results if isinstance(results, list | tuple) else [results]
    try:
        outputs = [pt.as_tensor_variable(result) for result in results]
    except (TypeError, ValueError, NotImplementedError) as error:
        raise FormulaError(f"The function returned {results!r}, not numbers. {_REMEDY}") from error
    return record(inputs, outputs)


def record(inputs: Sequence[Any], outputs: Sequence[Any], *, own_gradients: bool = True) -> Tape:
    """Flatten the graph between scalar variables.

    With `own_gradients`, an Op that wraps a graph but has a derivative of its own keeps it.
    """
    recorder = _Recorder(own_gradients)
    places = [np.array(recorder.add(Step("input", (), _wide(x.dtype), i))) for i, x in enumerate(inputs)]
    results = recorder.graph(inputs, outputs, places)
    for result in results:
        if result.ndim:
            raise FormulaError(f"The function returns an array of shape {result.shape} for a row. {_REMEDY}")
    return Tape(tuple(recorder.steps), tuple(int(result) for result in results))


def pullback(op: Any, inputs: Sequence[Any], output: int, wanted: Sequence[int]) -> Tape:
    """PyTensor's derivative of one Op: from its inputs and an output's adjoint to the wanted adjoints."""
    adjoint = pt.dscalar()
    result = op(*inputs, return_list=True)[output]
    try:
        adjoints: Any = pytensor.grad(
            None,
            [inputs[i] for i in wanted],
            known_grads={result: adjoint},
            disconnected_inputs="ignore",
            return_disconnected="zero",
        )
    except (NullTypeGradError, NotImplementedError) as error:
        raise FormulaError(
            f"{op} has no derivative in an argument that depends on a parameter. Keep that argument "
            "to data and constants, or write the function with other operations."
        ) from error
    return record([*inputs, adjoint], adjoints, own_gradients=False)


class _Recorder:
    """Maps each variable to an array of positions on the tape: 0-d, but for a few stacked scalars."""

    def __init__(self, own_gradients: bool) -> None:
        self.own_gradients = own_gradients
        self.steps: list[Step] = []
        self._places: dict[Step, int] = {}

    def add(self, step: Step) -> int:
        place = self._places.setdefault(step, len(self.steps))
        if place == len(self.steps):
            self.steps.append(step)
        return place

    def constant(self, number: Any) -> int:
        # As text, since NaN differs from itself and -0.0 equals 0.0.
        return self.add(Step("constant", (), _wide(np.asarray(number).dtype.name), float(number).hex()))

    def graph(self, inputs: Sequence[Any], outputs: Sequence[Any], places: Sequence[Any]) -> list[Any]:
        known = dict(zip(inputs, places, strict=True))

        def find(variable: Any) -> Any:
            if variable not in known:
                if not isinstance(variable, Constant) or np.asarray(variable.data).dtype.kind not in "biuf":
                    raise FormulaError(
                        f"The function uses {variable}, which is neither one of its arguments nor a real "
                        f"number. {_REMEDY}"
                    )
                known[variable] = _each(self.constant, np.asarray(variable.data))
            return known[variable]

        for node in toposort(outputs, blockers=inputs):
            results = self.node(node, [find(variable) for variable in node.inputs])
            known.update(zip(node.outputs, results, strict=True))
        return [find(variable) for variable in outputs]

    def node(self, node: Any, places: list[Any]) -> list[Any]:
        op = node.op
        match op:
            case Elemwise() | ps.ScalarOp():
                scalar = op.scalar_op if isinstance(op, Elemwise) else op
                return [
                    _each(functools.partial(self.scalar, scalar, i, out.type.dtype), *places)
                    for i, out in enumerate(node.outputs)
                ]
            case ZeroGrad() | DisconnectedGrad():
                return [_each(lambda place: self.add(Step("detach", (place,), self.steps[place].dtype)), places[0])]
            case OpFromGraph() | ViewOp() if self._has_own_gradient(node):
                return self.wrapped(node, places)
            case OpFromGraph():
                return self.graph(op.fgraph.inputs, op.fgraph.outputs, places)
            case TypeCastingOp() | ScalarFromTensor() | TensorFromScalar():
                return places[:1]
            case CheckAndRaise():
                # Compiled code cannot raise. PyMC marks the checks whose failure means zero density.
                failed = self.constant(-np.inf if getattr(op, "can_be_replaced_by_ninf", False) else np.nan)
                return [functools.reduce(lambda x, ok: self.switch(ok, x, failed), places[1:], places[0])]
            case IfElse():
                pairs = zip(places[1 : 1 + op.n_outs], places[1 + op.n_outs :], strict=True)
                return [self.switch(places[0], yes, no) for yes, no in pairs]
            case MakeVector():
                return [np.array(places, dtype=int)]
            case DimShuffle():
                shape = [1 if axis == "x" else places[0].shape[axis] for axis in op.new_order]
                return [places[0].transpose([*op.shuffle, *op.drop]).reshape(shape)]
            # The sum or mean of a lone scalar was surely meant to span rows.
            case CAReduce() if places[0].size and (places[0].ndim or node.outputs[0].dtype == "bool"):
                pair = functools.partial(self.scalar, op.scalar_op, 0, node.outputs[0].dtype)
                reduced = places[0].astype(object)
                for axis in sorted(range(reduced.ndim) if op.axis is None else op.axis, reverse=True):
                    reduced = np.frompyfunc(pair, 2, 1).reduce(reduced, axis=axis)
                return [np.asarray(reduced, dtype=int)]
        raise FormulaError(f"The function uses {op}, which is not elementwise. {_REMEDY}")

    def switch(self, *places: Any) -> Any:
        return _each(functools.partial(self.scalar, ps.switch, 0, "float64"), *places)

    def scalar(self, op: Any, output: int, dtype: str, *places: int) -> int:
        if dtype.startswith("complex"):
            raise FormulaError(f"The function makes a complex number with {op}. Use real numbers only.")
        if isinstance(op, ps.Composite):
            return int(self.graph(op.fgraph.inputs, op.fgraph.outputs, [np.array(p) for p in places])[output])
        takes = tuple(self.steps[place].dtype for place in places)
        name = type(op).__name__.lower()
        detail: Any = None
        if isinstance(op, ScalarLoop):
            name, detail = "loop", (record(op.fgraph.inputs, op.fgraph.outputs), op.is_while)
        elif not type(op).__module__.startswith("pytensor.scalar."):
            # Its code cannot be hashed, so it is known only for as long as it lives.
            name, detail = "foreign", id(op)
        return self.add(Step(name, places, _wide(dtype), detail, output, op, takes))

    def _has_own_gradient(self, node: Any) -> bool:
        op = node.op
        base = OpFromGraph if isinstance(op, OpFromGraph) else ViewOp
        overridden = any(getattr(type(op), name) is not getattr(base, name) for name in ("pullback", "L_op"))
        own = overridden or getattr(op, "pullback_overrides", None) is not None
        return self.own_gradients and own and not any(v.type.ndim for v in (*node.inputs, *node.outputs))

    def wrapped(self, node: Any, places: list[Any]) -> list[Any]:
        inputs = [variable.type() for variable in node.inputs]
        forward = record(inputs, node.op(*inputs, return_list=True), own_gradients=False)
        arguments = tuple(int(place) for place in places)
        backward = [pullback(node.op, inputs, i, range(len(inputs))) for i in range(len(node.outputs))]
        return [
            np.array(self.add(Step("graph", arguments, _wide(out.dtype), (forward, backward[i]), i)))
            for i, out in enumerate(node.outputs)
        ]


def _wide(dtype: str) -> str:
    return "float64" if "float" in dtype else "int64" if "int" in dtype else dtype


def _each(function: Callable[..., int], *arrays: Any) -> Any:
    rows = np.broadcast(*arrays) if any(np.ndim(array) for array in arrays) else None
    if rows is None:
        return np.array(function(*(np.asarray(array).item() for array in arrays)))
    return np.reshape([function(*(item.item() for item in row)) for row in rows], rows.shape)

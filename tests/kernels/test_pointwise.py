"""Kernels of whole expressions: what they accept, their derivatives, and their calling convention."""

import ctypes
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytensor.scalar as ps
import pytensor.tensor as pt
import pytest
from pytensor.compile.builders import OpFromGraph
from pytensor.conditional.op import ifelse
from pytensor.gradient import disconnected_grad, grad_scale
from pytensor.raise_op import Assert
from pytensor.scalar.loop import ScalarLoop
from pytensor.tensor.elemwise import Elemwise
from scipy import special, stats

from distreg.errors import FormulaError
from distreg.kernels.pointwise import BLOCK, compile_kernel, differentiate, evaluate

X = np.linspace(0.13, 0.91, 11)
Y = np.random.default_rng(0).uniform(0.2, 2.8, 11)


def composite(x, y):
    a, b = ps.float64(), ps.float64()
    return Elemwise(ps.Composite([a, b], [a * b, ps.exp(a) - b]))(x, y)[1]


def wrapped(x, y, **options):
    a, b = pt.dscalars(2)
    return OpFromGraph([a, b], [a * pt.exp(b)], **options)(x, y)


class Cube(ps.UnaryScalarOp):
    """An Op that only its own Python code can evaluate."""

    def resolve_dtypes(self, dtypes):
        return dtypes, dtypes

    def impl(self, x):
        return x**3

    def pullback(self, inputs, outputs, adjoints):
        return [3 * inputs[0] ** 2 * adjoints[0]]


# name: (expression, the same in NumPy)
CASES = {
    "arithmetic": (
        lambda x, y: (x - y) / (1 + x * y * x) + abs(-x),
        lambda x, y: (x - y) / (1 + x * y * x) + x,
    ),
    "power": (lambda x, y: x**y + 2**x + pt.sqrt(y), lambda x, y: x**y + 2**x + y**0.5),
    "where": (
        lambda x, y: pt.where((x > 0.5) & ~(y < 1) | pt.isnan(x), x * y, -y),
        lambda x, y: np.where((x > 0.5) & (y >= 1), x * y, -y),
    ),
    "truth as number": (lambda x, y: (x > 0.5) * y + (y <= 1), lambda x, y: (x > 0.5) * y + (y <= 1)),
    "extremes": (
        lambda x, y: pt.maximum(x, y) - 2 * pt.minimum(x, 0.5) + pt.clip(y, x, 2),
        lambda x, y: np.maximum(x, y) - 2 * np.minimum(x, 0.5) + np.clip(y, x, 2),
    ),
    "rounding": (
        lambda x, y: x * (pt.floor(y) + pt.ceil(-y) * pt.round(y) + (-y).astype("int32") + pt.sign(x - y)),
        lambda x, y: x * (np.floor(y) + np.ceil(-y) * np.round(y) + np.trunc(-y) + np.sign(x - y)),
    ),
    "remainder": (lambda x, y: (-y % x) + x * (-y // x), lambda x, y: (-y % x) + x * (-y // x)),
    "bits": (lambda x, y: x * ((9 * y).astype(int) & 6), lambda x, y: x * ((9 * y).astype(int) & 6)),
    "filled": (lambda x, y: pt.ones_like(x) * y + pt.zeros_like(y), lambda x, y: y),
    "logaddexp": (pt.logaddexp, np.logaddexp),
    "xlogy": (pt.special.xlogy, special.xlogy),
    "stacked": (
        lambda x, y: pt.logsumexp(pt.stack([x, y, 1.0]), axis=0) + pt.max([x, y]),
        lambda x, y: np.log(np.exp(x) + np.exp(y) + np.e) + np.maximum(x, y),
    ),
    "ifelse": (lambda x, y: ifelse(x < y, x, y * y), lambda x, y: np.where(x < y, x, y * y)),
    "composite": (composite, lambda x, y: np.exp(x) - y),
    "OpFromGraph": (wrapped, lambda x, y: x * np.exp(y)),
    "C library": (
        lambda x, y: pt.arctan2(x, y) + pt.arcsin(x) * pt.cosh(y) + pt.log10(y) + pt.arctanh(x),
        lambda x, y: np.arctan2(x, y) + np.arcsin(x) * np.cosh(y) + np.log10(y) + np.arctanh(x),
    ),
    "gammainc": (lambda x, y: pt.gammainc(y, 4 * x), lambda x, y: special.gammainc(y, 4 * x)),
    "gammaincc": (lambda x, y: pt.gammaincc(y, 9 * x), lambda x, y: special.gammaincc(y, 9 * x)),
    "betainc": (lambda x, y: pt.betainc(y, 1 + y, x), lambda x, y: special.betainc(y, 1 + y, x)),
    "bessel": (
        lambda x, y: pt.ive(0, y) + pt.i0(x) * pt.i1(y),
        lambda x, y: special.i0e(y) + np.i0(x) * special.i1(y),
    ),
    "owens_t": (pt.owens_t, special.owens_t),
    "quantiles": (
        lambda x, y: pt.erfinv(x) + pt.ndtri_exp(-y),
        lambda x, y: special.erfinv(x) + special.ndtri_exp(-y),
    ),
    "gamma": (lambda x, y: pt.gamma(x + y), lambda x, y: special.gamma(x + y)),
    "polygamma": (lambda x, y: pt.polygamma(2, x + y), lambda x, y: special.polygamma(2, x + y)),
    "foreign": (lambda x, y: Elemwise(Cube())(x * y), lambda x, y: (x * y) ** 3),
}


@pytest.mark.parametrize("name", CASES)
def test_values_match_numpy_and_partials_match_finite_differences(name):
    fn, reference = CASES[name]
    value, (by_x, by_y) = differentiate(fn, X, Y)
    h = 1e-6
    np.testing.assert_allclose(value, reference(X, Y), rtol=1e-13, atol=1e-15)
    np.testing.assert_allclose(by_x, (reference(X + h, Y) - reference(X - h, Y)) / (2 * h), 1e-6, 1e-8)
    np.testing.assert_allclose(by_y, (reference(X, Y + h) - reference(X, Y - h)) / (2 * h), 1e-6, 1e-8)


def test_pymc_densities_compile_with_their_parameter_checks():
    import pymc as pm

    def density(x, sd):
        return pm.logp(pm.StudentT.dist(4, pm.math.invprobit(x), sigma=pm.math.abs(sd)), 1.0) + pm.logp(
            pm.Normal.dist(0, sd), x
        )

    expected = stats.t.logpdf(1, 4, special.ndtr(0.3), 2) + stats.norm.logpdf(0.3, 0, 2)
    np.testing.assert_allclose(differentiate(density, 0.3, [2, -2])[0], [expected, -np.inf])


def test_a_failed_assertion_gives_nan():
    np.testing.assert_equal(evaluate(lambda x: Assert()(x, x > 0), [2, -2])[0], [2, np.nan])


def test_an_untaken_branch_stays_out_of_the_gradient():
    def fn(x):
        root = pt.sqrt(x)
        return pt.switch(x > 0, root * pt.log(x) + root, pt.switch(x < 0, pt.log(-x), 3 * x))

    value, (slope,) = differentiate(fn, [1, 0, -2])
    np.testing.assert_allclose(value, [1, 0, np.log(2)])
    np.testing.assert_allclose(slope, [1.5, 3, -0.5])


def test_a_taken_branch_keeps_its_infinity_and_nan():
    value, (slope,) = differentiate(lambda x: pt.switch(x < 1, pt.sqrt(x), 0.0), [0, -1])
    np.testing.assert_equal([value, slope], [[0, np.nan], [np.inf, np.nan]])
    np.testing.assert_equal(evaluate(lambda x, y: [pt.maximum(x, y), pt.minimum(y, x)], np.nan, 1), [np.nan] * 2)


@pytest.mark.parametrize(
    ("fn", "expected"),
    [
        (lambda x, y: disconnected_grad(x * y) * x, [0, 0]),
        (lambda x, y: grad_scale(x, 5.0) + y, [5, 1]),
        (lambda x, y: wrapped(x, y, pullback=lambda inputs, _, g: [7 * g[0], 8 * g[0]]), [7, 8]),
        (lambda x, y: wrapped(x, y, pullback=lambda inputs, _, g: [7 * g[0], 9 * g[0]]), [7, 9]),
        (lambda x, y: 2.0, [0, 0]),
    ],
)
def test_stated_derivatives_are_honoured(fn, expected):
    np.testing.assert_equal(differentiate(fn, 2, 0)[1], expected)


def test_a_loop_stops_row_by_row():
    def halvings(x):
        value, count = ps.float64(), ps.float64()
        loop = ScalarLoop([value, count], [value / 2, count + 1], until=value / 2 < 1)
        return Elemwise(loop)(20, x, pt.zeros_like(x))[1]

    np.testing.assert_equal(evaluate(halvings, [1, 1000, 5, np.inf])[0], [1, 10, 3, 20])
    with pytest.raises(FormulaError, match="loop has no derivative"):
        differentiate(halvings, 1)


def test_constants_keep_double_precision():
    assert evaluate(lambda x: x * pt.log(2), 1)[0] == pytest.approx(np.log(2), rel=1e-15, abs=0)


@pytest.mark.parametrize(
    ("fn", "message"),
    [
        (lambda x: x - x.mean(), "Sum.*not elementwise"),
        (lambda x: x / x.max(), "Max.*not elementwise"),
        (pt.cumsum, "not elementwise"),
        (lambda x: x * np.arange(3), r"shape \(3,\)"),
        (lambda x: x + pt.dscalar("z"), "z, which is neither"),
        (lambda x: None, "returned"),
        (lambda x: x.astype("complex128"), "complex"),
        (lambda x: pt.ive(x, 2.0), "no derivative"),
    ],
)
def test_what_cannot_compile_is_refused(fn, message):
    with pytest.raises(FormulaError, match=message):
        differentiate(fn, 1.0)


@pytest.mark.parametrize("n", [0, 1, 7, 8, 9, BLOCK - 1, BLOCK])
def test_a_kernel_writes_only_its_rows_of_its_slots(n):
    kernel = compile_kernel(lambda x, y: [x * y, pt.arctan(x), x], (True, False))
    buffer = np.random.default_rng(n).normal(size=(11, BLOCK))
    expected = buffer.copy()
    x, y, _, _, _, g, h, k = buffer[:8, :n].copy()
    expected[2:5, :n] = x * y, np.arctan(x), x
    expected[8, :n] = g * y + h / (1 + x * x) + k
    ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)(kernel.address)(buffer.ctypes.data, n)
    assert (kernel.n_inputs, kernel.n_outputs) == (2, 3)
    np.testing.assert_allclose(buffer, expected, rtol=1e-13, atol=1e-15)


@pytest.mark.parametrize("shapes", [((), ()), ((0,), ()), ((3, 1), (129,)), ((50_001,), ()), ((40, 1, 7), (300, 1))])
def test_arrays_broadcast(shapes):
    rng = np.random.default_rng(0)
    x, y = np.asfortranarray(rng.normal(size=shapes[0])).reshape(shapes[0]), rng.integers(9, size=shapes[1])
    difference, one = evaluate(lambda x, y: [x - y, 1.0], x, y)
    np.testing.assert_array_equal(difference, x - y, strict=True)
    np.testing.assert_array_equal(one, np.ones_like(x - y), strict=True)


def test_kernels_are_known_by_their_expression():
    def kernel(c, wrt=True):
        return compile_kernel(lambda x: [x * c], (wrt,))

    assert kernel(2.5) is kernel(2.5)
    assert len({kernel(2.5), kernel(2.5, False), kernel(2.5 + 1e-15), kernel(0.0), kernel(-0.0)}) == 5


def test_threads_compile_and_run_at_once():
    x = np.linspace(0, 1, 30_000)

    def job(i):
        return evaluate(lambda x: pt.exp(x) + i % 4, x + i)[0]

    with ThreadPoolExecutor(8) as pool:
        for i, found in enumerate(pool.map(job, range(16))):
            np.testing.assert_allclose(found, np.exp(x + i) + i % 4, rtol=1e-15)

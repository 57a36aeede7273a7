"""Elementary and special functions in vector instructions, good to a few units in the last place.

The C library's versions take one number at a time. These have no tables and, but for rare
arguments, no branches. Each follows IEEE and SciPy at zero, infinity and NaN.
"""

import math
from collections.abc import Sequence

from distreg.kernels import coefficients
from distreg.kernels.lanes import Operand, Value, call, fma, intrinsic, rarely, select

INF, NAN = math.inf, math.nan
# Constants in parts, the leading ones short enough that their products with a count are exact.
LN2 = (0.6931471803691238, 1.9082149292705877e-10)
HALF_PI = (1.5707963267341256, 6.077100506303966e-11, 2.0222662487111665e-21, 8.4784276603689e-32)
# Adding this rounds a real to a whole number, and leaves that number in the lowest bits.
ROUNDER = 1.5 * 2.0**52
SQRT_HALF_BITS = 0x3FE6A09E667F3BCD
BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510, 43867 / 798)
STIRLING_FROM = 8


def polynomial(x: Value, terms: Sequence[float]) -> Value:
    """Sum ``terms[k] * x**k``. Odd and even powers run side by side, which halves the wait."""

    def horner(z: Value, chain: Sequence[float]) -> Value:
        total = z.like(chain[-1])
        for term in chain[-2::-1]:
            total = fma(total, z, term)
        return total

    if len(terms) < 8:
        return horner(x, terms)
    square = x * x
    return fma(fma(horner(square, terms[2::2]), x, horner(square, terms[1::2])), x, terms[0])


def sqrt(x: Value) -> Value:
    return intrinsic("sqrt", x)


def floor(x: Value) -> Value:
    return intrinsic("floor", x)


def copysign(size: Operand, sign: Value) -> Value:
    return intrinsic("copysign", sign.like(size), sign)


def _at_most(x: Value, bound: float) -> Value:
    return select(x > bound, bound, x)


def _at_least(x: Value, bound: float) -> Value:
    return select(x < bound, bound, x)


def _split(x: Value) -> tuple[Value, Value]:
    """The leading 26 bits, whose products are exact, and the rest."""
    high = (x.bits() & -(1 << 27)).from_bits()
    return high, x - high


def _two_to(k: Value) -> Value:
    return ((k + (ROUNDER + 1023)).bits() << 52).from_bits()


def _exp_parts(x: Value, low: Value | None = None) -> tuple[Value, Value]:
    """k and p with ``exp(x + low) = 2**k (1 + p)``, for a small `low`."""
    k = fma(x, 1 / math.log(2), ROUNDER) - ROUNDER
    r = fma(k, -LN2[1], fma(k, -LN2[0], x))
    if low is not None:
        r = r + low
    return k, fma(r * r, polynomial(r, [1 / math.factorial(n) for n in range(2, 14)]), r)


def exp(x: Value, low: Value | None = None) -> Value:
    """``exp(x + low)``, where `low` holds digits that x has no room for."""
    low = None if low is None else select(abs(x) < 750.0, low, 0.0)
    k, p = _exp_parts(_at_most(_at_least(x, -750.0), 750.0), low)
    # Two factors, since 2**k alone may be out of range where the result is not.
    half = fma(k, 0.5, ROUNDER) - ROUNDER
    first = _two_to(half)
    return fma(p, first, first) * _two_to(k - half)


def expm1(x: Value) -> Value:
    k, p = _exp_parts(_at_most(_at_least(x, -50.0), 710.0))
    half = _two_to(k - 1.0)
    return select(k.equals(0.0), copysign(p, x), 2.0 * fma(p, half, half - 0.5))


def _log_parts(x: Value) -> tuple[Value, Value]:
    """k and f with ``x = 2**k (1 + f)`` and 1 + f within a factor sqrt(2) of 1, for a normal x > 0."""
    shifted = x.bits() + ((1023 << 52) - SQRT_HALF_BITS)
    k = ((shifted >> 52) | (1075 << 52)).from_bits() - (2.0**52 + 1023)
    return k, ((shifted & ((1 << 52) - 1)) + SQRT_HALF_BITS).from_bits() - 1.0


def _any_log_parts(x: Value) -> tuple[Value, Value]:
    tiny = x < 2.0**-1022
    k, f = _log_parts(select(tiny, x * 2.0**54, x))
    return select(tiny, k - 54.0, k), f


def _atanh_tail(s: Value) -> Value:
    """``2 atanh(s) / s - 2``, for |s| < 0.172."""
    return s * s * polynomial(s * s, [2 / n for n in range(3, 23, 2)])


def _log_sum(k: Value, f: Value) -> Value:
    # log(1 + f) = 2 atanh(s), and 2 s = f - s f.
    s = f / (f + 2.0)
    return fma(k, LN2[0], fma(k, LN2[1], fma(s, _atanh_tail(s) - f, f)))


def _log_edges(x: Value, usual: Value) -> Value:
    return select(x > 0.0, select(x < INF, usual, INF), select(x.equals(0.0), -INF, NAN))


def log(x: Value) -> Value:
    return _log_edges(x, _log_sum(*_any_log_parts(x)))


def log1p(x: Value) -> Value:
    u = x + 1.0
    k, f = _log_parts(u)
    # Near zero, x itself has the digits that 1 + x lost. Elsewhere they cost under two ulp.
    return _log_edges(u, _log_sum(k, select(k.equals(0.0), x, f)))


def _decay(x: Value) -> Value:
    """``exp(-|x|)``, which the sigmoid and softplus of both x and -x share."""
    return exp(-abs(x))


def sigmoid(x: Value) -> Value:
    e = _decay(x)
    return select(x >= 0.0, 1.0, e) * (1.0 / (e + 1.0))


def sigmoid_slope(x: Value) -> Value:
    e = _decay(x)
    share = 1.0 / (e + 1.0)
    return e * share * share


def softplus(x: Value) -> Value:
    e = _decay(x)
    upper = e > math.sqrt(2) - 1
    return _at_least(x, 0.0) + _log_sum(upper.real(), select(upper, fma(e, 0.5, -0.5), e))


def log1mexp(x: Value) -> Value:
    """``log(1 - exp(x))``."""
    e = exp(x)
    u = -expm1(x)
    k, f = _any_log_parts(u)
    return _log_edges(u, _log_sum(k, select(k.equals(0.0), -e, f)))


def tanh(x: Value) -> Value:
    e = expm1(-2.0 * abs(x))
    return copysign(e / (e + 2.0), x)


def power(x: Value, y: Value) -> Value:
    if y.number is not None and abs(y.number) <= 16 and float(2 * y.number).is_integer():
        return _small_power(x, y.number)
    size = abs(x)
    # exp multiplies the error of y log(x) by up to 700, so that product is kept in two parts.
    k, f = _any_log_parts(size)
    s, _ = _split(f / (f + 2.0))
    f_high, f_low = _split(f)
    s_low = (((f - 2.0 * s) - s * f_high) - s * f_low) / (f + 2.0)
    rest = fma(k, LN2[1], fma(s + s_low, _atanh_tail(s + s_low), 2.0 * s_low))
    high, _ = _split(fma(k, LN2[0], 2.0 * s) + rest)
    low = ((k * LN2[0] - high) + 2.0 * s) + rest
    y_high, y_low = _split(y)
    regular = (size > 0.0) & (size < INF) & (abs(y) < INF)
    exponent = select(regular, y_high * high, y * _log_edges(size, high))
    result = exp(exponent, fma(y_low, high, y * low))

    def signed() -> Value:
        whole = floor(y).equals(y)
        odd = whole & floor(0.5 * y).differs(0.5 * y)
        magnitude = select(size.equals(1.0), 1.0, result)
        return select(odd, -magnitude, select(whole | size.equals(INF) | size.equals(0.0), magnitude, NAN))

    value = rarely((copysign(1.0, x) < 0.0) & y.equals(y), signed, result)
    return select(y.equals(0.0) | x.equals(1.0), 1.0, value)


def _small_power(x: Value, y: float) -> Value:
    if y < 0:
        return 1.0 / _small_power(x, -y) if y >= -1 else _small_power(1.0 / x, -y)
    if y % 1:
        return sqrt(x) if y == 0.5 else sqrt(x) * _small_power(x, y - 0.5)
    if y <= 1:
        return x if y else x.like(1.0)
    return x * _small_power(x, y - 1) if y % 2 else _small_power(x * x, y / 2)


def _exp_square(x: Value, sign: float) -> Value:
    """``exp(sign * x**2)`` without the rounding error of the square."""
    high, low = _split(_at_most(abs(x), 30.0))
    return exp(sign * (high * high), sign * (low * fma(high, 2.0, low)))


def _half_line(x: Value, terms: Sequence[float]) -> tuple[Value, Value]:
    scale = 1.0 / (abs(x) + coefficients.PIVOT)
    return scale, scale * polynomial(fma(scale, -2 * coefficients.PIVOT, 1.0), terms)


def _erfcx_of_size(x: Value) -> Value:
    return select(x.equals(0.0), 1.0, _half_line(x, coefficients.ERFCX)[1])


def erfcx(x: Value) -> Value:
    right = _erfcx_of_size(x)
    return rarely(x < 0.0, lambda: fma(_exp_square(x, 1.0), 2.0, -right), right)


def erfcx_slope(x: Value) -> Value:
    """The derivative of erfcx. The usual ``2 x erfcx(x) - 2 / sqrt(pi)`` cancels for large x."""
    scale, scaled = _half_line(x, coefficients.ERFCX_SLOPE)
    right = scale * scaled
    return rarely(x < 0.0, lambda: fma(_exp_square(x, 1.0), 4.0 * x, right), right)


def erf_slope(x: Value) -> Value:
    return 2 / math.sqrt(math.pi) * _exp_square(x, -1.0)


def erfc(x: Value) -> Value:
    right = _exp_square(x, -1.0) * _erfcx_of_size(x)
    return select(x < 0.0, 2.0 - right, right)


def erf(x: Value) -> Value:
    taylor = [2 / math.sqrt(math.pi) * (-1) ** n / (math.factorial(n) * (2 * n + 1)) for n in range(13)]
    far = 1.0 - _exp_square(x, -1.0) * _erfcx_of_size(x)
    return select(abs(x) < 0.5, x * polynomial(x * x, taylor), copysign(far, x))


def _turned_sine(r: Value, quarters: Value) -> Value:
    """``sin(r + quarters * pi / 2)``, for |r| <= pi / 4 and whole quarters."""
    z = r * r
    sine = fma(r * z, polynomial(z, [(-1) ** n / math.factorial(2 * n + 1) for n in range(1, 9)]), r)
    cosine = polynomial(z, [(-1) ** n / math.factorial(2 * n) for n in range(9)])
    turns = (quarters + ROUNDER).bits()
    value = select(turns.convert("trunc", "i1"), cosine, sine)
    return (value.bits() ^ ((turns & 2) << 62)).from_bits()


def _circular(x: Value, name: str, quarters: float) -> Value:
    k = fma(x, 2 / math.pi, ROUNDER) - ROUNDER
    r = x
    for part in HALF_PI:
        r = fma(k, -part, r)
    return rarely(abs(x) > 1e6, lambda: call(name, [x]), _turned_sine(r, k + quarters))


def sin(x: Value) -> Value:
    return _circular(x, "sin", 0.0)


def cos(x: Value) -> Value:
    return _circular(x, "cos", 1.0)


def _sin_pi(x: Value, quarters: float = 0.0) -> Value:
    """``sin(pi x + quarters * pi / 2)``, with an exact reduction."""
    x = x - 2.0 * intrinsic("trunc", 0.5 * x)
    k = fma(x, 2.0, ROUNDER) - ROUNDER
    return _turned_sine(math.pi * fma(k, -0.5, x), k + quarters)


def gammaln(x: Value) -> Value:
    size = abs(x)
    # Below Stirling's range, step from the nearest whole number n to 2, where the fit is.
    n = (size + ROUNDER) - ROUNDER
    t = size - n
    product = select(n > 0.0, select(n > 1.0, 1.0, size), fma(size, size, size))
    for j in range(2, STIRLING_FROM):
        product = select(n > j, product * (t + j), product)
    large = size >= STIRLING_FROM
    logarithm = log(select(large, size, product))
    small = fma(t, polynomial(t, coefficients.GAMMALN), select(n > 1.0, logarithm, -logarithm))
    r = 1.0 / size
    series = polynomial(r * r, [b / (2 * k * (2 * k - 1)) for k, b in enumerate(BERNOULLI, 1)])
    stirling = fma(size - 0.5, logarithm - 1.0, fma(r, series, (math.log(2 * math.pi) - 1) / 2))
    right = select(large, stirling, small)

    def reflected() -> Value:
        sine = abs(_sin_pi(x))
        usual = -log(sine * _at_least(size, 1e-20) / math.pi) - right
        return select(size < 1e-20, right, select(sine > 0.0, usual, INF))

    return rarely(x < 0.0, reflected, right)


def digamma(x: Value) -> Value:
    y = select(x < 0.0, 1.0 - x, x)
    # Below Stirling's range, step to 1 + f, and add the steps' reciprocals as one fraction.
    n = floor(y)
    f = y - n
    top, bottom = select(n > 0.0, 0.0, -1.0), select(n > 0.0, 1.0, y)
    for j in range(1, STIRLING_FROM - 1):
        top = select(n > j, fma(top, f + j, bottom), top)
        bottom = select(n > j, bottom * (f + j), bottom)
    large = y >= STIRLING_FROM
    r = select(large, 1.0, top) / select(large, y, bottom)
    high, low = coefficients.DIGAMMA_ROOT
    small = fma((f - (high - 1)) - low, polynomial(f - 0.5, coefficients.DIGAMMA), r)
    series = polynomial(r * r, [b / (2 * k) for k, b in enumerate(BERNOULLI, 1)])
    right = select(large, log(y) - r * fma(r, series, 0.5), small)

    def reflected() -> Value:
        return select(floor(x).equals(x), NAN, right - math.pi * _sin_pi(x, 1.0) / _sin_pi(x))

    return rarely(x < 0.0, reflected, right)


def trigamma(x: Value) -> Value:
    y = select(x < 0.0, 1.0 - x, x)
    steps = STIRLING_FROM + 2
    r = 1.0 / (y + steps)
    right = r * fma(r, fma(r, polynomial(r * r, BERNOULLI), 0.5), 1.0)
    for j in reversed(range(steps)):
        right = right + 1.0 / ((y + j) * (y + j))
    return rarely(x < 0.0, lambda: math.pi**2 / (_sin_pi(x) * _sin_pi(x)) - right, right)

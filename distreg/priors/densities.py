"""The part of each prior's log density that depends on x, for x inside the support.

`x` is a PyTensor tensor when sampling and a NumPy array when plotting; one formula serves both.
"""

from typing import Any

from distreg.priors.lazy import np, pt, sp, stable

type Value = Any


def _xp(x: Value) -> Any:
    return np if isinstance(x, np.ndarray | np.generic) else pt


def _log(x: Value) -> Value:
    return np.log(x) if _xp(x) is np else stable.log(x)


def _log1m(x: Value) -> Value:
    return np.log1p(-x) if _xp(x) is np else stable.log1m(x)


def _log_ndtr(x: Value) -> Value:
    return (sp if _xp(x) is np else stable).log_ndtr(x)


def level(x: Value, *args: Value) -> Value:
    return 0.0 * x


def std_normal(x: Value) -> Value:
    return -0.5 * x * x


def normal(x: Value, mu: Value, sigma: Value) -> Value:
    return std_normal((x - mu) / sigma)


def student_t(x: Value, nu: Value, mu: Value, sigma: Value) -> Value:
    z = (x - mu) / sigma
    return -0.5 * (nu + 1.0) * _xp(x).log1p(z * z / nu)


def cauchy(x: Value, mu: Value, sigma: Value) -> Value:
    z = (x - mu) / sigma
    return -_xp(x).log1p(z * z)


def logistic(x: Value, mu: Value, sigma: Value) -> Value:
    z = double_exponential(x, mu, sigma)
    return z - 2.0 * _xp(x).log1p(_xp(x).exp(z))


def double_exponential(x: Value, mu: Value, sigma: Value) -> Value:
    return -abs(x - mu) / sigma


def gumbel(x: Value, mu: Value, beta: Value) -> Value:
    z = (mu - x) / beta
    return z - _xp(x).exp(z)


def skew_normal(x: Value, xi: Value, omega: Value, alpha: Value) -> Value:
    z = (x - xi) / omega
    return std_normal(z) + _log_ndtr(alpha * z)


def exp_mod_normal(x: Value, mu: Value, sigma: Value, rate: Value) -> Value:
    return rate * (mu - x) + _log_ndtr((x - mu) / sigma - rate * sigma)


def lognormal(x: Value, mu: Value, sigma: Value) -> Value:
    log_x = _log(x)
    return normal(log_x, mu, sigma) - log_x


def exponential(x: Value, rate: Value) -> Value:
    return -rate * x


def gamma(x: Value, shape: Value, rate: Value) -> Value:
    return (shape - 1.0) * _log(x) - rate * x


def inv_gamma(x: Value, shape: Value, scale: Value) -> Value:
    return -(shape + 1.0) * _log(x) - scale / x


def chi_square(x: Value, nu: Value) -> Value:
    return gamma(x, 0.5 * nu, 0.5)


def inv_chi_square(x: Value, nu: Value) -> Value:
    return inv_gamma(x, 0.5 * nu, 0.5)


def scaled_inv_chi_square(x: Value, nu: Value, s: Value) -> Value:
    return inv_gamma(x, 0.5 * nu, 0.5 * nu * s * s)


def weibull(x: Value, shape: Value, scale: Value) -> Value:
    log_z = _log(x / scale)
    return (shape - 1.0) * log_z - _xp(x).exp(shape * log_z)


def frechet(x: Value, shape: Value, scale: Value) -> Value:
    return weibull(x, -shape, scale)


def rayleigh(x: Value, sigma: Value) -> Value:
    return _log(x) + std_normal(x / sigma)


def pareto(x: Value, y_min: Value, alpha: Value) -> Value:
    return -(alpha + 1.0) * _log(x)


def beta(x: Value, a: Value, b: Value) -> Value:
    return (a - 1.0) * _log(x) + (b - 1.0) * _log1m(x)


def beta_proportion(x: Value, mu: Value, kappa: Value) -> Value:
    return beta(x, mu * kappa, (1.0 - mu) * kappa)


def von_mises(x: Value, mu: Value, kappa: Value) -> Value:
    return kappa * (_xp(x).cos(x - mu) - 1.0)

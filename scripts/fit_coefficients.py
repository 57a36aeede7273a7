"""Print distreg/kernels/coefficients.py: Chebyshev fits, made with mpmath, for vecmath."""

import mpmath as mp

mp.mp.dps = 120
PIVOT = 3
NUDGE = mp.mpf("1e-18")  # Steps off a point where a function exists only as a limit.
ROOT = mp.findroot(mp.digamma, 1.46)


def erfcx(x):
    return mp.exp(x * x) * mp.erfc(x)


def on_half_line(f):
    return lambda t: f(PIVOT * (1 + t) / (1 - t + NUDGE))


FITS = {
    "ERFCX": (
        "(x + PIVOT) erfcx(x), in t = (x - PIVOT) / (x + PIVOT), for x >= 0",
        on_half_line(lambda x: (x + PIVOT) * erfcx(x)),
        1,
        24,
    ),
    "ERFCX_SLOPE": (
        "(x + PIVOT)^2 erfcx'(x), in the same t",
        on_half_line(lambda x: (x + PIVOT) ** 2 * 2 * (x * erfcx(x) - 1 / mp.sqrt(mp.pi))),
        1,
        26,
    ),
    "GAMMALN": (
        "gammaln(2 + t) / t, for |t| <= 1/2",
        lambda t: mp.loggamma(2 + t + NUDGE) / (t + NUDGE),
        0.5,
        18,
    ),
    "DIGAMMA": (
        "digamma(x) / (x - root), in t = x - 3/2, for |t| <= 1/2",
        lambda t: mp.digamma(t + 1.5) / (t + 1.5 - ROOT),
        0.5,
        22,
    ),
}

print('"""Polynomial coefficients, lowest power first. Written by scripts/fit_coefficients.py."""\n')
print(f"PIVOT = {float(PIVOT)}")
print(f"DIGAMMA_ROOT = ({float(ROOT)}, {float(ROOT - float(ROOT))})  # high and low parts")
for name, (meaning, function, radius, terms) in FITS.items():
    fit, error = mp.chebyfit(function, [-radius, radius], terms, error=True, asc=True)
    print(f"\n# {meaning}; error {float(error):.0e}\n{name} = (")
    print("".join(f"    {float(c)!r},\n" for c in fit) + ")")

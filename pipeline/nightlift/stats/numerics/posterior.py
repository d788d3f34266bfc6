"""A metric's posterior: a Beta rate, an inverse-Gamma size, or their product.

Everything is worked on the log of the metric, where the factors add and the characteristic function is closed form.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import digamma, loggamma, zeta

from nightlift.stats.numerics.arrays import Complexes, Floats

NEGLIGIBLE = 20.0  # tails and frequencies below exp(-20) are left out
_STIRLING_FROM = 12.0  # three terms of the series are then good to 2e-11


def _stirling_terms(z: Any) -> Any:
    inverse = np.reciprocal(z)
    square = inverse * inverse
    return inverse * (1 / 12 - square * (1 / 360 - square * (1 / 1260)))


def _log_gamma_shift(shape: Floats, t: Floats) -> Complexes:
    """log of Gamma(shape + it) / (Gamma(shape) shape^it), with a last axis for `t`.

    Subtracting two `loggamma` values would lose six digits at a billion units. Stirling's series loses none.
    """
    s = shape[..., None]
    slope = t / s
    log_radius, angle = 0.5 * np.log1p(slope * slope), np.arctan(slope)
    shift: Complexes = _stirling_terms(s + 1j * t)
    shift.real += (s - 0.5) * log_radius - t * angle - _stirling_terms(s)
    shift.imag += (s - 0.5) * angle + t * (log_radius - 1)
    small = shape < _STIRLING_FROM
    if small.any():
        s, t = s[small], np.broadcast_to(t, shift.shape)[small]
        shift[small] = loggamma(s + 1j * t) - loggamma(s) - 1j * t * np.log(s)
    return shift


def _gamma_reach(variance: Floats, shape: Floats) -> Floats:
    """A Chernoff bound on the long tail of a log-Gamma variable; `log1p` of it bounds the short tail."""
    return np.sqrt(2 * NEGLIGIBLE * variance) + NEGLIGIBLE / shape


class Rate(NamedTuple):
    """Beta(successes, failures), the prior included."""

    successes: Floats
    failures: Floats

    def mean(self) -> Floats:
        return self.successes / (self.successes + self.failures)

    def centre(self) -> Floats:
        return -np.log1p(self.failures / self.successes)

    def reach(self) -> tuple[Floats, Floats]:
        long = _gamma_reach(self.failures / (self.successes + self.failures) / self.successes, self.successes)
        return long, np.log1p(long)

    def ceiling(self) -> Floats:
        """How far above its centre the log can be at all."""
        return -self.centre()

    def log_cf(self, t: Floats) -> Complexes:
        return _log_gamma_shift(self.successes, t) - _log_gamma_shift(self.successes + self.failures, t)

    def log_moments(self) -> tuple[Floats, Floats]:
        total = self.successes + self.failures
        return digamma(self.successes) - digamma(total), zeta(2, self.successes) - zeta(2, total)


class Size(NamedTuple):
    """1 / theta, where theta is Gamma(shape, rate)."""

    shape: Floats
    rate: Floats

    def mean(self) -> Floats:
        return self.rate / (self.shape - 1)

    def centre(self) -> Floats:
        return np.log(self.rate / self.shape)

    def reach(self) -> tuple[Floats, Floats]:
        long = _gamma_reach(1 / self.shape, self.shape)
        return np.log1p(long), long

    def ceiling(self) -> Floats:
        return self.reach()[1]

    def log_cf(self, t: Floats) -> Complexes:
        return _log_gamma_shift(self.shape, -t)

    def log_moments(self) -> tuple[Floats, Floats]:
        return np.log(self.rate) - digamma(self.shape), zeta(2, self.shape)


@dataclass(frozen=True)
class Posterior:
    """Arrays of independent posteriors, indexed like any array."""

    factors: tuple[Rate | Size, ...]

    def __getitem__(self, index: Any) -> "Posterior":
        return Posterior(tuple(type(factor)(factor[0][index], factor[1][index]) for factor in self.factors))

    def mean(self) -> Floats:
        mean: Floats = np.multiply.reduce([factor.mean() for factor in self.factors])
        return mean

    def centre(self) -> Floats:
        """A point near the mode of the log."""
        centre: Floats = np.add.reduce([factor.centre() for factor in self.factors])
        return centre

    def reach(self) -> tuple[Floats, Floats]:
        """How far the log extends below and above its centre."""
        below, above = np.hypot.reduce([factor.reach() for factor in self.factors])
        return below, np.minimum(above, np.add.reduce([factor.ceiling() for factor in self.factors]))

    def log_cf(self, t: Floats) -> Complexes:
        """The log of the characteristic function of the log, about its centre."""
        first, *others = (factor.log_cf(t) for factor in self.factors)
        return sum(others, first)

    def log_moments(self) -> tuple[Floats, Floats]:
        """The mean and variance of the log."""
        mean, variance = np.add.reduce([factor.log_moments() for factor in self.factors])
        return mean, variance

"""Effects that are functions of others: ratios, quotients, sums and products."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
from scipy.special import stdtr

from ..errors import DataError
from .effect import NORMAL_DOF, Effect, rescaled_title
from .estimates import Estimates


class _Asymmetric(Effect):
    """An effect whose interval is not symmetric, so that rescaling must carry its ends along."""

    def _rescaled(self, scale: float, shift: float) -> Effect:
        return _Rescaled(self, scale, shift) if scale else Effect(Estimates(np.array([shift])))


class _Rescaled(_Asymmetric):
    def __init__(self, base: Effect, scale: float, shift: float) -> None:
        super().__init__(
            base.natural.transform(scale * base.value + shift, scale), rescaled_title(base, scale, shift)
        )
        self.base, self.factor, self.shift, self.scale = base, scale, shift, "estimate"
        self.null = 0.0 if shift else scale * base.null

    def _p_value(self, null: float) -> float:
        return self.base._p_value((null - self.shift) / self.factor)

    def conf_int(self, level: float = 0.95) -> tuple[float, float]:
        low, high = sorted(self.factor * end + self.shift for end in self.base.conf_int(level))
        return low, high


class Ratio(_Asymmetric):
    """A risk ratio or an odds ratio, whose interval is symmetric in its logarithm.

    Attributes
    ----------
    value, std_error : float
        On the scale of the ratio.
    null : float
        One, which is what `p_value` tests.

    Examples
    --------
    >>> import numpy as np
    >>> from dowhy_balancing import BalancingWeights
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(400, 3))
    >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
    >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
    >>> fit = BalancingWeights("entropy").fit(X, t)
    >>> ratio = fit.effect(y > 1, scale="risk_ratio", variance="sandwich")
    >>> ratio.null, ratio.conf_int()[0] > 1
    (1.0, True)
    """

    null, scale = 1.0, "ratio"

    @cached_property
    def natural(self) -> Estimates:
        return self.estimates.each(np.exp, np.exp)

    def __rtruediv__(self, other: float) -> Effect:
        inverse = Ratio(self.estimates.contrast([-1.0]), f"1 / ({self.title})")
        return inverse if other == 1 else inverse * other

    def _p_value(self, null: float) -> float:
        return self._tail(abs(np.log(self.value / null))) if null > 0 else 0.0

    def conf_int(self, level: float = 0.95) -> tuple[float, float]:
        factor = np.exp(self._half_width(level))
        return float(self.value / factor), float(self.value * factor)


class Quotient(_Asymmetric):
    """One `Effect` divided by another, with Fieller's confidence set.

    The set and the p-value invert the test that numerator − θ × denominator is zero, and so hold
    even if the denominator may be zero. `std_error` is the delta method's, which then does not.

    Attributes
    ----------
    value, std_error, p_value : float
        As for an `Effect`.
    dof : float
        The fewer of the numerator's and the denominator's degrees of freedom.

    References
    ----------
    Fieller (1954).

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from dowhy_balancing import BalancingWeights
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(400, 3))
    >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
    >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
    >>> fit = BalancingWeights("entropy").fit(X, t)
    >>> outcomes = pd.DataFrame({"gain": y, "cost": 4 * t + X[:, 1]})
    >>> effects = fit.effect(outcomes, variance="sandwich")
    >>> round((effects["gain"] / effects["cost"]).value, 1)
    0.5
    """

    def __init__(
        self, numerator: Effect, denominator: Effect, title: str, details: Mapping[str, str] | None = None
    ) -> None:
        self.pair = Estimates.join([numerator.natural, denominator.natural])
        top, bottom = self.pair.values
        if bottom == 0:
            raise DataError("The denominator is zero, so there is no quotient.")
        super().__init__(self.pair.transform(top / bottom, [1 / bottom, -top / bottom**2]), title, details)
        # One arm's mean over another's is one if the treatment does nothing.
        self.null = float(numerator.is_level and denominator.is_level)
        self.scale = "ratio" if self.null else "estimate"
        self.details.setdefault("Null value", f"{self.null:g}")

    @property
    def dof(self) -> float:
        """The fewer of the numerator's and the denominator's degrees of freedom."""
        return float(self.pair.dof.min())

    def _p_value(self, null: float) -> float:
        difference = self.pair.contrast([1.0, -null])
        error = np.sqrt(difference.cov()[0, 0].clip(min=1e-300))
        return float(2 * stdtr(min(self.dof, NORMAL_DOF), -abs(difference.values[0]) / error))

    def conf_set(self, level: float = 0.95) -> list[tuple[float, float]]:
        """Compute Fieller's confidence set.

        Parameters
        ----------
        level
            The coverage, between 0 and 1.

        Returns
        -------
        list of tuple
            Its pieces, in order: one bounded interval or, if the denominator may be zero, two
            half-lines or the whole line.

        Examples
        --------
        >>> import numpy as np
        >>> from dowhy_balancing import BalancingWeights
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> offered = rng.integers(2, size=400)
        >>> received = offered * (rng.random(400) < 0.8)
        >>> y = 2 * received + X[:, 0] + rng.normal(size=400)
        >>> fit = BalancingWeights("entropy").fit(X, offered)
        >>> len(fit.complier_effect(y, received, variance="sandwich").conf_set())
        1
        """
        values = self.pair.values
        (c, b), (_, a) = np.outer(values, values) - self._critical(level) ** 2 * self.pair.cov()
        if a <= 0 and (a == 0 or b * b <= a * c):
            return [(-np.inf, np.inf)]
        low, high = sorted(float((b + sign * np.sqrt(max(b * b - a * c, 0.0))) / a) for sign in (-1, 1))
        return [(low, high)] if a > 0 else [(-np.inf, low), (high, np.inf)]

    def conf_int(self, level: float = 0.95) -> tuple[float, float]:
        """Compute the shortest interval that holds `conf_set`.

        Parameters
        ----------
        level
            The coverage, between 0 and 1.

        Returns
        -------
        tuple of float
            The lower and upper ends, which are infinite if the denominator may be zero.

        Examples
        --------
        >>> import numpy as np
        >>> from dowhy_balancing import BalancingWeights
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> offered = rng.integers(2, size=400)
        >>> received = offered * (rng.random(400) < 0.8)
        >>> y = 2 * received + X[:, 0] + rng.normal(size=400)
        >>> fit = BalancingWeights("entropy").fit(X, offered)
        >>> low, high = fit.complier_effect(y, received, variance="sandwich").conf_int(0.99)
        >>> low < 2 < high
        True
        """
        pieces = self.conf_set(level)
        return pieces[0][0], pieces[-1][1]


def combined(one: Effect, operator: str, other: Effect) -> Effect:
    title = f"({one.title}) {operator} ({other.title})"
    if isinstance(one, Ratio) and isinstance(other, Ratio) and operator in "×/":
        result: Effect = Ratio(
            Estimates.join([one.estimates, other.estimates]).contrast(
                [1.0, 1.0 if operator == "×" else -1.0]
            ),
            title,
        )
    elif operator == "/":
        result = Quotient(bounded(one), bounded(other), title)
    else:
        pair, a, b = Estimates.join([bounded(one).natural, bounded(other).natural]), one.value, other.value
        value, slopes = {"+": (a + b, [1.0, 1.0]), "−": (a - b, [1.0, -1.0]), "×": (a * b, [b, a])}[operator]
        result = Effect(pair.transform(value, slopes), title)
    _ = result.std_error  # Effects that cannot be combined are refused now.
    return result


def bounded(effect: Effect) -> Effect:
    if isinstance(effect, _Asymmetric) and not np.isfinite(effect.conf_int()).all():
        raise ValueError(f"{effect.title} has no bounded interval, so no combination with it has one either.")
    base = effect.base if isinstance(effect, _Rescaled) else effect
    if not isinstance(base, Quotient) or base.std_error == 0:
        return effect
    # The delta method fails for a weak denominator, so the error is stretched to hold Fieller's interval.
    reach = np.abs(np.subtract(base.conf_int(), base.value)).max() / (base._critical(0.95) * base.std_error)
    return Effect(effect.natural.transform(effect.value, max(reach, 1.0)), effect.title)

"""An estimate, with its interval and the facts needed to judge it."""

from collections.abc import Mapping
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from .._types import Array
from ..partitions import is_partitioned
from .analyses import Analyses, Source
from .estimates import QUANTILES, Estimates
from .influence import by_row
from .reportable import Reportable
from .summary import Report, Summary

if TYPE_CHECKING:
    from .effects import Effects

#: SciPy's t distribution takes no infinite degrees of freedom, and this many are as good.
NORMAL_DOF = 1e12
#: A summary mentions a bias above this share of the standard error.
_NOTABLE = 0.05


class Effect(Analyses, Reportable, Report):
    """An estimate with its uncertainty, as `BalancingWeights.effect` returns it.

    Effects can be added, subtracted, multiplied and divided, by numbers or by one another, allowing
    for the rows that they share. A pickled effect keeps its numbers and none of its rows, so
    combine effects and run their diagnostics before saving them.

    Attributes
    ----------
    value : float
        The estimate.
    std_error : float
        The root mean squared error: the sampling error and `bias` together.
    bias : float
        The bias that the remaining imbalance is estimated to cause.
    p_value : float
        Two-sided, for the hypothesis that the effect is `null`.
    null : float
        The value that means no effect: zero, or one for a ratio.
    dof : float
        The degrees of freedom of the interval.
    arms : Effects
        Each arm's mean, risk or quantile in the target population.
    influence, weights : array-like
        Each row's contribution to the error, and its weight.

    Examples
    --------
    >>> import numpy as np
    >>> from dowhy_balancing import BalancingWeights
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(400, 3))
    >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
    >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
    >>> effect = BalancingWeights("entropy").fit(X, t).effect(y, variance="sandwich")
    >>> round(effect.value), round((10 * effect).value / 10), effect.p_value < 0.05
    (2, 2, True)
    """

    #: The value that means no effect.
    null = 0.0
    #: What kind of number it is, such as a "difference", a "risk" or an "odds ratio".
    scale = "difference"
    #: The least and the most that it can be.
    bounds = (-np.inf, np.inf)
    #: Whether this is an arm's own mean, risk or quantile.
    is_level = False
    #: For an arm's risk, its number of events.
    events: int | None = None
    #: How many of a bootstrap's draws could not be balanced, and used their closest balance.
    relaxed_draws = 0
    __array_ufunc__ = None  # Makes a NumPy number on the left of an operator defer to this class.

    def __init__(
        self,
        estimates: Estimates,
        title: str = "Effect",
        details: Mapping[str, str] | None = None,
        source: Source | None = None,
    ) -> None:
        #: On the scale where the interval is symmetric.
        self.estimates = estimates
        self.title, self._details, self.source = title, dict(details or {}), source

    @cached_property
    def details(self) -> dict[str, str]:
        """The further lines of the summary. Some take a search of the rows, so they wait until they are
        wanted."""
        return self.source.findings(self._details) if self.source else dict(self._details)

    @cached_property
    def natural(self) -> Estimates:
        """The estimate on its own scale."""
        return self.estimates

    @property
    def value(self) -> float:
        """The estimate."""
        return float(self.natural.values[0])

    @property
    def bias(self) -> float:
        """The bias that the remaining imbalance is estimated to cause."""
        return float(self.natural.errors.bias[0])

    @property
    def std_error(self) -> float:
        """The root mean squared error: the sampling error and `bias` together."""
        return float(np.sqrt(self.natural.variance[0] + self.bias**2))

    @property
    def dof(self) -> float:
        """The degrees of freedom of the t distribution behind the interval."""
        return float(self.estimates.dof[0])

    @property
    def p_value(self) -> float:
        """The two-sided p-value for no effect. It is below α when the 1 − α interval excludes no effect."""
        return self._p_value(self.null)

    @property
    def influence(self) -> Array:
        """Each row's contribution to the error of `value`. It is lazy for lazy data."""
        influence: Any = by_row(self.natural.influences())
        return influence.to_dask() if is_partitioned(influence) else influence

    @property
    def target_influence(self) -> Array:
        """The same for the rows of a target population, if one was sampled."""
        outside = [each.outside for each in self.natural.influences() if each.outside]
        return by_row(outside) if outside else np.zeros(0)

    @cached_property
    def arms(self) -> "Effects":
        """Each arm's mean, risk or quantile in the target population, as `Effects` by the arm's label."""
        return self._source().arms()

    def conf_int(self, level: float = 0.95) -> tuple[float, float]:
        """Compute a two-sided confidence interval, widened for any estimated `bias`.

        Parameters
        ----------
        level
            The coverage, between 0 and 1.

        Returns
        -------
        tuple of float
            The lower and upper ends.

        Examples
        --------
        >>> import numpy as np
        >>> from dowhy_balancing import BalancingWeights
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
        >>> effect = BalancingWeights("entropy").fit(X, t).effect(y, variance="sandwich")
        >>> low, high = effect.conf_int(0.99)
        >>> low < 2 < high
        True
        """
        self._critical(level)
        down, up = (
            self._half_width(level, extra=self._extra(side, ndtri((1 + level) / 2))) for side in (0, 1)
        )
        low, high = np.clip([self.value - down, self.value + up], *self.bounds)
        return float(low), float(high)

    def _extra(self, side: int, quantile: float) -> float:
        """The variance that the lower (0) or upper (1) side adds, at this normal quantile."""
        sides = self.estimates.errors.sides
        return 0.0 if sides is None else float(np.interp(quantile, QUANTILES, sides[0, side]))

    def _p_value(self, null: float) -> float:
        """The level at which the interval just reaches `null`."""

        def tail(quantile: float) -> float:
            return self._tail(abs(self.value - null), extra=self._extra(int(null > self.value), quantile))

        def excess(quantile: float) -> float:
            return tail(quantile) - 2 * ndtr(-quantile)

        if self.estimates.errors.sides is None or excess(QUANTILES[-1]) <= 0 or excess(0.0) >= 0:
            return tail(QUANTILES[-1] * (excess(0.0) < 0))
        return tail(brentq(excess, 0.0, QUANTILES[-1]))

    def _critical(self, level: float) -> float:
        if not 0 < level < 1:
            raise ValueError(f"level must be between 0 and 1, such as 0.95, not {level!r}.")
        return stdtrit(min(self.dof, NORMAL_DOF), (1 + level) / 2)

    def _half_width(self, level: float, bias: float | None = None, extra: float = 0.0) -> float:
        """How far the estimate errs at most, with probability `level`: a folded t quantile."""
        bias = abs(self.estimates.errors.bias[0] if bias is None else bias)
        plain = np.sqrt(self.estimates.variance[0] + extra) * self._critical(level)
        if not bias > 1e-6 * plain > 0:
            return plain + bias
        return brentq(
            lambda each: self._tail(each, bias, extra) - (1 - level),
            0.99 * plain,
            1.01 * (plain + bias),
            xtol=1e-12 * plain,
        )

    def _tail(self, distance: float, bias: float | None = None, extra: float = 0.0) -> float:
        """The chance that the estimate errs by `distance` or more."""
        spread, bias = (
            np.sqrt(self.estimates.variance[0] + extra),
            self.estimates.errors.bias[0] if bias is None else bias,
        )
        if spread == 0:
            return float(distance <= abs(bias))
        sides = (np.array([bias, -bias]) - distance) / spread
        return float(min(stdtr(min(self.dof, NORMAL_DOF), sides).sum(), 1.0))

    def summary(self, level: float = 0.95) -> Summary:
        """Report the estimate, its interval and p-value, and the facts about its weights.

        Parameters
        ----------
        level
            The coverage of the interval.

        Returns
        -------
        Summary
            A string, which shows as a table in a notebook.

        Examples
        --------
        >>> import numpy as np
        >>> from dowhy_balancing import BalancingWeights
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
        >>> effect = BalancingWeights("entropy").fit(X, t).effect(y, variance="sandwich")
        >>> "90% interval" in effect.summary(0.9)
        True
        """
        low, high = self.conf_int(level)
        lines = {
            "Estimate": self._format(self.value),
            "Standard error": self._format(self.std_error),
            f"{100 * level:g}% interval": f"{self._format(low)} to {self._format(high)}",
            "p-value": f"{self.p_value:.2g}" if self.p_value >= 1e-16 else "below 1e-16",
        }
        if abs(self.bias) > _NOTABLE * self.std_error:
            lines["Bias from imbalance"] = f"about {self._format(self.bias)}, which the interval includes"
        return Summary.of(self.title, {**lines, **self.details})

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        """Tabulate the estimate, with its interval and p-value.

        Parameters
        ----------
        level
            The coverage of the interval.

        Returns
        -------
        DataFrame
            One row. An arm's risk also has its number of `events`.

        Examples
        --------
        >>> import numpy as np
        >>> from dowhy_balancing import BalancingWeights
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
        >>> effect = BalancingWeights("entropy").fit(X, t).effect(y, variance="sandwich")
        >>> list(effect.to_frame())
        ['estimate', 'std_error', 'lower', 'upper', 'p_value']
        """
        return on_its_scale(pd.DataFrame([self._row(level)]), self.scale)

    def _row(self, level: float) -> dict[str, float]:
        low, high = self.conf_int(level)
        row = {
            "estimate": self.value,
            "std_error": self.std_error,
            "lower": low,
            "upper": high,
            "p_value": self.p_value,
        }
        return row if self.events is None else {**row, "events": self.events}

    def _format(self, number: float) -> str:
        """With as many decimals as give the standard error three digits."""
        if not 1e-7 < self.std_error < 1e12:
            return f"{number:.4g}"
        return f"{number:,.{max(0, 2 - int(np.floor(np.log10(self.std_error))))}f}"

    def __getstate__(self) -> dict[str, Any]:
        """The numbers alone. Those that need the rows are worked out first."""
        _ = self.details
        if self.source is not None and self.source.has_arms:
            _ = self.arms
        return {**vars(self), "source": None, "evidence": None, "is_saved": True}

    def __deepcopy__(self, memo: Any) -> "Effect":
        return self

    def __copy__(self) -> "Effect":
        return self

    def _rescaled(self, scale: float, shift: float) -> "Effect":
        effect = Effect(
            self.estimates.transform(scale * self.value + shift, scale), rescaled_title(self, scale, shift)
        )
        effect.scale = "estimate"
        return effect

    def _combined(self, operator: str, other: Any) -> "Effect":
        from .arithmetic import combined

        return combined(self, operator, other) if isinstance(other, Effect) else NotImplemented

    def __add__(self, other: Any) -> "Effect":
        return self._rescaled(1.0, float(other)) if isinstance(other, Real) else self._combined("+", other)

    def __sub__(self, other: Any) -> "Effect":
        return self + -float(other) if isinstance(other, Real) else self._combined("−", other)

    def __mul__(self, other: Any) -> "Effect":
        return self._rescaled(float(other), 0.0) if isinstance(other, Real) else self._combined("×", other)

    def __truediv__(self, other: Any) -> "Effect":
        return self * (1 / float(other)) if isinstance(other, Real) else self._combined("/", other)

    def __rsub__(self, other: float) -> "Effect":
        return self._rescaled(-1.0, other)

    def __rtruediv__(self, other: float) -> "Effect":
        return Effect(Estimates(np.array([float(other)])), f"{other:g}") / self

    def __neg__(self) -> "Effect":
        return self * -1

    __radd__, __rmul__ = __add__, __mul__


def on_its_scale(frame: pd.DataFrame, scale: str) -> pd.DataFrame:
    """The scale heads the columns. A file would lose that, so a ratio also has it in every row."""
    return (frame.assign(scale=scale) if scale.endswith("ratio") else frame).rename_axis(columns=scale)


def rescaled_title(effect: Effect, scale: float, shift: float) -> str:
    return (
        f"{scale:g} × " * (scale != 1)
        + f"({effect.title})"
        + f" + {shift:g}".replace("+ -", "− ") * (shift != 0)
    )

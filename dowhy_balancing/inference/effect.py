"""An estimate, with its interval and the facts needed to judge it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import brentq
from scipy.special import stdtr, stdtrit

from .._types import Array
from .variance import Uncertainty


class Summary(str):
    """Text that shows without quotes at a prompt."""

    @classmethod
    def of(cls, title: str, lines: Mapping[str, str]) -> "Summary":
        width = max(map(len, lines))
        return cls("\n".join([title, *(f"  {label:<{width}}  {text}" for label, text in lines.items())]))

    def __repr__(self) -> str:
        return str(self)


@dataclass(frozen=True, repr=False, eq=False)
class Effect:
    """An estimated effect.

    Attributes
    ----------
    value : float
        The estimate.
    """

    value: float
    uncertainty: Uncertainty
    title: str = "Effect"
    #: Further lines of the summary, by their labels.
    details: Mapping[str, str] = field(default_factory=dict)

    @property
    def bias(self) -> float:
        """The bias that the remaining imbalance is estimated to cause. Exact balance makes it zero."""
        return float(self.uncertainty.bias)

    @property
    def std_error(self) -> float:
        """The root mean squared error: the sampling error and `bias` together."""
        return float(np.sqrt(self.uncertainty.variance + self.bias**2))

    @property
    def dof(self) -> float:
        """The degrees of freedom of the t distribution behind the interval."""
        return float(self.uncertainty.dof)

    @property
    def influence(self) -> Array:
        """Each row's contribution to the error of the estimate."""
        return self.uncertainty.influence

    @property
    def p_value(self) -> float:
        """The two-sided p-value for an effect of zero. It is below α when the 1 − α interval excludes 0."""
        return self._tail(abs(self.value))

    def conf_int(self, level: float = 0.95) -> tuple[float, float]:
        """The interval around `value` that covers with probability `level`, allowing for `bias`."""
        if not 0 < level < 1:
            raise ValueError(f"level must be between 0 and 1, such as 0.95, not {level!r}.")
        reach = np.sqrt(self.uncertainty.variance) * stdtrit(min(self.dof, 1e12), (1 + level) / 2)
        if abs(self.bias) > 1e-6 * reach > 0:
            ends = 0.99 * reach, 1.01 * reach + abs(self.bias)
            reach = brentq(lambda each: self._tail(each) - (1 - level), *ends, xtol=1e-12 * reach)
        else:
            reach += abs(self.bias)
        return float(self.value - reach), float(self.value + reach)

    def _tail(self, distance: float) -> float:
        """The chance that the estimate errs by `distance` or more."""
        spread = np.sqrt(self.uncertainty.variance)
        if spread == 0:
            return float(distance <= abs(self.bias))
        sides = (np.array([self.bias, -self.bias]) - distance) / spread
        return float(min(stdtr(min(self.dof, 1e12), sides).sum(), 1.0))

    def summary(self, level: float = 0.95) -> Summary:
        """The estimate, its interval, the effective sample sizes and the worst imbalance, as text."""
        low, high = self.conf_int(level)
        lines = {
            "Estimate": self._format(self.value),
            "Standard error": self._format(self.std_error),
            f"{100 * level:g}% interval": f"{self._format(low)} to {self._format(high)}",
            "p-value": f"{self.p_value:.2g}" if self.p_value >= 1e-16 else "below 1e-16",
        }
        if abs(self.bias) > 0.05 * self.std_error:
            lines["Bias from imbalance"] = f"about {self._format(self.bias)}, allowed for above"
        return Summary.of(self.title, {**lines, **self.details})

    def _format(self, number: float) -> str:
        """With as many decimals as give the standard error three digits."""
        if not 1e-7 < self.std_error < 1e12:
            return f"{number:.4g}"
        return f"{number:,.{max(0, 2 - int(np.floor(np.log10(self.std_error))))}f}"

    def __repr__(self) -> str:
        return self.summary()

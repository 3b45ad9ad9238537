"""An estimate, with its interval and the facts needed to judge it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import stdtr, stdtrit

from .._types import Array
from ..partitions import is_partitioned
from .omitted import OmittedVariable
from .summary import Report, Summary
from .variance import Uncertainty


@dataclass(frozen=True, repr=False, eq=False)
class Effect(Report):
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
    #: The weights and outcome behind the estimate, for the analyses that need them.
    source: Any = None
    #: The value that means no effect.
    null: ClassVar[float] = 0.0

    @property
    def bias(self) -> float:
        """The bias that the remaining imbalance is estimated to cause. Exact balance makes it zero."""
        return float(self.uncertainty.bias)

    @property
    def std_error(self) -> float:
        """The root mean squared error: the sampling error and `bias` together."""
        return float(np.sqrt(self.uncertainty.variance + self.uncertainty.bias**2))

    @property
    def dof(self) -> float:
        """The degrees of freedom of the t distribution behind the interval."""
        return float(self.uncertainty.dof)

    @property
    def influence(self) -> Array:
        """Each row's contribution to the error of the estimate."""
        influence: Any = self.uncertainty.influence
        return influence.to_dask() if is_partitioned(influence) else influence

    @property
    def p_value(self) -> float:
        """The two-sided p-value for no effect. It is below α when the 1 − α interval excludes no effect."""
        return self._tail(abs(self.value))

    def conf_int(self, level: float = 0.95) -> tuple[float, float]:
        """The interval around `value` that covers with probability `level`, allowing for `bias`."""
        reach = self._reach(level)
        return float(self.value - reach), float(self.value + reach)

    def _critical(self, level: float) -> float:
        if not 0 < level < 1:
            raise ValueError(f"level must be between 0 and 1, such as 0.95, not {level!r}.")
        return stdtrit(min(self.dof, 1e12), (1 + level) / 2)

    def _reach(self, level: float, bias: float | None = None) -> float:
        """How far the estimate errs at most, with probability `level`."""
        bias = abs(self.uncertainty.bias if bias is None else bias)
        reach = np.sqrt(self.uncertainty.variance) * self._critical(level)
        if not bias > 1e-6 * reach > 0:
            return reach + bias
        ends = 0.99 * reach, 1.01 * reach + bias
        return brentq(lambda each: self._tail(each, bias) - (1 - level), *ends, xtol=1e-12 * reach)

    def _tail(self, distance: float, bias: float | None = None) -> float:
        """The chance that the estimate errs by `distance` or more."""
        spread, bias = np.sqrt(self.uncertainty.variance), self.uncertainty.bias if bias is None else bias
        if spread == 0:
            return float(distance <= abs(bias))
        sides = (np.array([bias, -bias]) - distance) / spread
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

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        """One row: the estimate, its standard error, its interval and its p-value."""
        low, high = self.conf_int(level)
        row = {"estimate": self.value, "std_error": self.std_error, "lower": low, "upper": high}
        return pd.DataFrame([{**row, "p_value": self.p_value}])

    def _format(self, number: float) -> str:
        """With as many decimals as give the standard error three digits."""
        if not 1e-7 < self.std_error < 1e12:
            return f"{number:.4g}"
        return f"{number:,.{max(0, 2 - int(np.floor(np.log10(self.std_error))))}f}"

    def _robustness(self) -> Any:
        if self.source is None:
            raise ValueError("This effect does not come from weights, so it has no such analysis.")
        return self.source

    def balance_table(self, extra: Any = None, by: Any = None, compare: Any = None) -> pd.DataFrame:
        """The fit's `balance_table`, for the weights that this effect used."""
        return self._robustness().balance_table(extra, by, compare)

    def weights_summary(self) -> pd.DataFrame:
        """The fit's `weights_summary`, for the weights that this effect used."""
        return self._robustness().weights_summary()

    @property
    def weights(self) -> Any:
        """The weights that this effect used, in the form of a fit's `weights_`."""
        weighting = self._robustness()._weighting()
        return weighting.sample.expand(weighting.weights.copy(), "weight")

    def _single(self) -> Any:
        return self._robustness()._single()

    def omitted_variable(
        self,
        cf_y: float = 0.03,
        cf_d: float = 0.03,
        rho: float = 1.0,
        level: float = 0.95,
        null: float = 0.0,
        benchmarks: Sequence[Any] = (),
    ) -> OmittedVariable:
        """Bounds on the effect under an omitted confounder, and the robustness value. No weights are
        refitted.

        Parameters
        ----------
        cf_y, cf_d
            The shares of the outcome's residual variance, and of the Riesz representer's variance, that the
            confounder explains.
        rho
            The correlation of the two errors that it causes. One is the worst case.
        benchmarks
            Covariates, or lists of them, whose own strength to measure. Each takes one refit.
        """
        source = self._robustness()
        found, rows = source.sensitivity, {}
        found.bias(cf_y, cf_d, rho)
        for each in [benchmarks] if isinstance(benchmarks, str) else benchmarks:
            names = each if isinstance(each, list | tuple) else [each]
            strength = found.benchmark(source.without(names))
            lower, upper = found.bounds(strength["cf_y"], strength["cf_d"], rho)
            rows[", ".join(map(str, names))] = {**strength, "lower": lower, "upper": upper}
        table = pd.DataFrame.from_dict(
            rows, "index", float, ["cf_y", "cf_d", "rho", "change", "lower", "upper"]
        )
        return OmittedVariable(found, cf_y, cf_d, rho, level, null, table)

    def e_value(self, level: float | None = None) -> float:
        """The least risk ratio, with both treatment and outcome, by which a confounder could explain the
        effect.

        With `level`, it is for the end of that interval nearer to no effect. A continuous outcome goes
        through
        VanderWeele and Ding's approximation exp(0.91 d).
        """
        value = self.value if level is None else float(np.clip(self.null, *self.conf_int(level)))
        ratio = self._robustness().risk_ratio(value)
        ratio = max(ratio, 1 / ratio)
        return float(ratio + np.sqrt(ratio) * np.sqrt(ratio - 1))

    def bias_aware_interval(
        self, bound: float, level: float = 0.95, features: Any = None, norm: str = "l2"
    ) -> tuple[float, float]:
        """An interval that covers for every outcome function in a stated model (equation 8).

        In each arm, the outcome is taken to be a constant plus a combination of `features`, the fit's own by
        default, whose coefficients on the scaled features have a `norm` of at most `bound`. With an outcome
        model, the bound is on that model's error.
        """
        if not 0 <= bound < np.inf:
            raise ValueError(f"bound must be a finite number, zero or more, not {bound!r}.")
        reach = self._reach(level, bound * self._robustness().max_imbalance(features, norm))
        return float(self.value - reach), float(self.value + reach)

    def balance_test(self, features: Any = None) -> Any:
        """Tests balance on `features`: by default, bounded nonlinear functions of the covariates."""
        return self._robustness().balance_test(features, float(np.sqrt(self.uncertainty.variance)))

    def corrected_value(self, test: Any) -> float:
        """The estimate without the remaining bias that a `balance_test` found."""
        return self.value if self._robustness().estimate.analysis.cross_fitting else self.value - test.bias


@dataclass(frozen=True, repr=False, eq=False)
class Ratio(Effect):
    """A risk ratio or an odds ratio. Its uncertainty is that of its logarithm, and no effect is one."""

    null: ClassVar[float] = 1.0

    @property
    def bias(self) -> float:
        return self.value * super().bias

    @property
    def std_error(self) -> float:
        return self.value * super().std_error

    @property
    def p_value(self) -> float:
        return self._tail(abs(np.log(self.value)))

    def conf_int(self, level: float = 0.95) -> tuple[float, float]:
        factor = np.exp(self._reach(level))
        return float(self.value / factor), float(self.value * factor)

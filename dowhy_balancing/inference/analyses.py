"""What an effect can say about its weights, and about the ways in which it might be wrong."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import pandas as pd

from .omitted import OmittedVariable
from .sensitivity import Sensitivity

if TYPE_CHECKING:
    from .effects import Effects


class Source(Protocol):
    """The weights and the outcome behind an estimate."""

    @property
    def has_arms(self) -> bool: ...
    @property
    def sensitivity(self) -> Sensitivity: ...
    def arms(self) -> "Effects": ...
    def findings(self, details: Mapping[str, str]) -> dict[str, str]: ...
    def weights(self) -> Any: ...
    def without(self, names: Sequence[Hashable]) -> Sensitivity: ...
    def risk_ratio(self, value: float) -> float: ...
    def max_imbalance(self, features: Any, norm: str) -> float: ...
    def balance_test(self, features: Any) -> Any: ...
    def balance_table(self, extra: Any, by: Any, compare: Any) -> pd.DataFrame: ...
    def table_one(self, labels: Any, median: Any) -> pd.DataFrame: ...

    def weights_summary(self) -> pd.DataFrame: ...
    def _single(self) -> Any: ...


class Analyses(ABC):
    """The methods of an `Effect` that need its rows."""

    source: Source | None
    null: float
    #: Whether it has been through a pickle.
    is_saved = False

    @property
    @abstractmethod
    def value(self) -> float: ...
    @abstractmethod
    def conf_int(self, level: float = 0.95) -> tuple[float, float]: ...
    @abstractmethod
    def _half_width(self, level: float, bias: float | None = None) -> float: ...

    def _source(self) -> Source:
        if self.source is not None:
            return self.source
        if self.is_saved:
            raise ValueError(
                "This needs the rows, and a saved effect keeps only its numbers. Run it before "
                "saving, or save the fit."
            )
        raise ValueError("This effect is a function of others. Run this analysis on one of those.")

    def _single(self) -> Any:
        return self._source()._single()

    @property
    def weights(self) -> Any:
        """The weights that this effect used, in the form of a fit's `weights_`."""
        return self._source().weights()

    def balance_table(self, extra: Any = None, by: Any = None, compare: Any = None) -> pd.DataFrame:
        """Tabulate each covariate's balance, before and after the weights that this effect used.

        These differ from the fit's weights where the outcome has gaps, or the weights are
        cross-fitted.

        Parameters
        ----------
        extra, by, compare
            As in `BalancingWeights.balance_table`.

        Returns
        -------
        DataFrame
            A row for each covariate or level.

        Examples
        --------
        >>> import numpy as np
        >>> from dowhy_balancing import BalancingWeights
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
        >>> effect = BalancingWeights("entropy").fit(X, t).effect(y, variance="sandwich")
        >>> bool(effect.balance_table()["smd_after"].abs().max() < 1e-4)
        True
        """
        return self._source().balance_table(extra, by, compare)

    def table_one(
        self, labels: Mapping[Hashable, str] | None = None, median: Sequence[Hashable] | bool = ()
    ) -> pd.DataFrame:
        """Describe each arm before and after weighting, as a paper's first table does.

        Parameters
        ----------
        labels
            What to call each covariate or arm, by its name or value.
        median
            The covariates to give as median [IQR], in place of mean (SD); or True for all.

        Returns
        -------
        DataFrame
            Of text. Its `to_latex`, `to_excel` and `to_html` keep every name as plain text.

        Examples
        --------
        >>> import numpy as np
        >>> from dowhy_balancing import BalancingWeights
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
        >>> fit = BalancingWeights("entropy").fit(X, t)
        >>> fit.effect(y).table_one({"x0": "Age"}).index[2]
        ('Age', 'mean (SD)')
        """
        return self._source().table_one(labels, median)

    def weights_summary(self) -> pd.DataFrame:
        """Tabulate the effective size and the largest of the weights that this effect used.

        Returns
        -------
        DataFrame
            A row for each arm, as from `BalancingWeights.weights_summary`.

        Examples
        --------
        >>> import numpy as np
        >>> from dowhy_balancing import BalancingWeights
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
        >>> effect = BalancingWeights("entropy").fit(X, t).effect(y, variance="sandwich")
        >>> int(effect.weights_summary()["rows"].sum())
        400
        """
        return self._source().weights_summary()

    def omitted_variable(
        self,
        cf_y: float = 0.03,
        cf_d: float = 0.03,
        rho: float = 1.0,
        level: float = 0.95,
        null: float = 0.0,
        benchmarks: Sequence[Any] = (),
    ) -> OmittedVariable:
        """Bound the effect under an omitted confounder, and find the robustness value.

        It is for a difference in means. The residual variance is that of the effect's outcome model
        or, if it has none, of the default one.

        Parameters
        ----------
        cf_y, cf_d
            The shares of the outcome's residual variance, and of the Riesz representer's variance,
            that the confounder explains.
        rho
            The correlation of the two errors that it causes. One is the worst case.
        level
            The probability with which each of the confidence bounds holds.
        null
            The value that the bounds must reach, for the robustness value.
        benchmarks
            Covariates, or lists of them, whose own strength to measure. Each takes one refit.

        Returns
        -------
        OmittedVariable
            With `bounds`, `confidence_bounds`, `robustness_value` and `benchmarks`.

        References
        ----------
        Chernozhukov, Cinelli, Newey, Sharma and Syrgkanis (2022).

        Examples
        --------
        >>> import numpy as np
        >>> from sklearn.linear_model import LinearRegression
        >>> from dowhy_balancing import BalancingWeights
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
        >>> fit = BalancingWeights("entropy").fit(X, t)
        >>> effect = fit.effect(y, LinearRegression(), variance="sandwich")
        >>> low, high = effect.omitted_variable(cf_y=0.05, cf_d=0.05).bounds
        >>> 0 < low < effect.value < high
        True
        """
        source = self._source()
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
        """Find the least risk ratio with which a confounder could explain the effect away.

        The confounder needs that ratio with both the treatment and the outcome. For a continuous
        outcome, an effect of d SDs counts as a risk ratio of exp(0.91 d).

        Parameters
        ----------
        level
            None for the estimate itself. Otherwise, the coverage of the interval whose end nearer
            to no effect is to be explained.

        Returns
        -------
        float
            The E-value. It is one if the interval includes no effect.

        References
        ----------
        VanderWeele and Ding (2017).

        Examples
        --------
        >>> import numpy as np
        >>> from dowhy_balancing import BalancingWeights
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
        >>> effect = BalancingWeights("entropy").fit(X, t).effect(y, variance="sandwich")
        >>> effect.e_value() > effect.e_value(0.95) > 1
        True
        """
        value = self.value if level is None else float(np.clip(self.null, *self.conf_int(level)))
        ratio = self._source().risk_ratio(value)
        ratio = max(ratio, 1 / ratio)
        return float(ratio + np.sqrt(ratio) * np.sqrt(ratio - 1))

    def bias_aware_interval(
        self, bound: float, level: float = 0.95, features: Any = None, norm: str = "l2"
    ) -> tuple[float, float]:
        """Compute an interval that covers for every outcome function in a stated model.

        In each arm, the outcome regression is taken to be a constant plus a combination of
        `features`. With an outcome model, that describes the model's error. It is for a difference
        in means.

        Parameters
        ----------
        bound
            The largest norm of the coefficients on the scaled features.
        level
            The coverage.
        features
            Feature blocks, a formula or a transformer. By default, the fit's own.
        norm
            The norm that `bound` limits: "l2", "l1" or "max".

        Returns
        -------
        tuple of float
            The lower and upper ends, allowing for the worst bias in that model.

        References
        ----------
        Armstrong and Kolesár (2018). Ben-Michael, Feller, Hirshberg and Zubizarreta (2021),
        equation 8.

        Examples
        --------
        >>> import numpy as np
        >>> from dowhy_balancing import BalancingWeights
        >>> from dowhy_balancing.features import Interactions
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
        >>> effect = BalancingWeights("entropy").fit(X, t).effect(y, variance="sandwich")
        >>> low, high = effect.bias_aware_interval(1.0, features=Interactions())
        >>> low < effect.conf_int()[0]
        True
        """
        if not 0 <= bound < np.inf:
            raise ValueError(f"bound must be a finite number, zero or more, not {bound!r}.")
        half_width = self._half_width(level, bound * self._source().max_imbalance(features, norm))
        return float(self.value - half_width), float(self.value + half_width)

    def balance_test(self, features: Any = None) -> Any:
        """Test balance on functions that the weights were not asked to balance.

        Correct weights balance every function up to chance, so a small p-value says that they miss
        something. The test cannot detect an omitted confounder.

        Parameters
        ----------
        features
            Feature blocks, a formula or a transformer. By default, bounded nonlinear functions of
            the covariates, and the predicted outcome.

        Returns
        -------
        BalanceTest
            With the joint `p_value`, a `table` of the functions, worst first, and `bias`: the
            weighted estimate less the augmented one.

        Examples
        --------
        >>> import numpy as np
        >>> from sklearn.linear_model import LinearRegression
        >>> from dowhy_balancing import BalancingWeights
        >>> from dowhy_balancing.features import Interactions
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
        >>> fit = BalancingWeights("entropy").fit(X, t)
        >>> effect = fit.effect(y, LinearRegression(), variance="sandwich")
        >>> list(effect.balance_test(Interactions(lowest=2)).table)
        ['imbalance', 'z']
        """
        return self._source().balance_test(features)

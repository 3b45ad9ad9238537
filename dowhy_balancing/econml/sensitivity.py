"""EconML's sensitivity methods, on the core's σ², ν² and covariance."""

from collections.abc import Callable
from typing import Any


class SensitivityMixin:
    """`T` picks the treatment to compare with the control, and is needed only with three or more."""

    analyses_: Any
    _arm: Callable[[Any], int]

    def _sensitivity(self, name: str, T: Any, **options: Any) -> Any:
        from econml.validate import sensitivity_analysis

        if T is None and len(self.analyses_) > 1:
            raise ValueError("Say which treatment to analyse, with T.")
        found = self.analyses_[0 if T is None else self._arm(T)].effect.omitted_variable().sensitivity
        return getattr(sensitivity_analysis, name)(
            found.value, found.sigma2, found.nu2, found.covariance, **options
        )

    def sensitivity_interval(
        self,
        T: Any = None,
        alpha: float = 0.05,
        c_y: float = 0.05,
        c_t: float = 0.05,
        rho: float = 1.0,
        interval_type: str = "ci",
    ) -> tuple[float, float]:
        """Bound the overall effect under an omitted confounder.

        Parameters
        ----------
        T
            The treatment to compare with the control. It is needed only with three or more arms.
        alpha
            One less the coverage.
        c_y, c_t, rho
            The confounder's strength: `cf_y`, `cf_d` and `rho` of `Effect.omitted_variable`.
        interval_type
            "ci" to include sampling error, or "theta" to bound the estimate alone.

        Returns
        -------
        tuple of float
            The lower and upper ends.

        References
        ----------
        Chernozhukov, Cinelli, Newey, Sharma and Syrgkanis (2022).

        Examples
        --------
        >>> import numpy as np
        >>> from sklearn.linear_model import LinearRegression
        >>> from dowhy_balancing.econml import RieszDML
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
        >>> learner = RieszDML(LinearRegression(), "entropy").fit(y, t, X=X[:, :1], W=X[:, 1:])
        >>> low, high = learner.sensitivity_interval(interval_type="theta")
        >>> bool(low < learner.ate() < high)
        True
        """
        return self._sensitivity(
            "sensitivity_interval", T, alpha=alpha, c_y=c_y, c_t=c_t, rho=rho, interval_type=interval_type
        )

    def robustness_value(
        self, T: Any = None, null_hypothesis: float = 0, alpha: float = 0.05, interval_type: str = "ci"
    ) -> float:
        """Find how strong a confounder must be for `sensitivity_interval` to reach the null.

        Parameters
        ----------
        T, alpha, interval_type
            As in `sensitivity_interval`.
        null_hypothesis
            The value to reach.

        Returns
        -------
        float
            The least c_y = c_t that does so.

        Examples
        --------
        >>> import numpy as np
        >>> from sklearn.linear_model import LinearRegression
        >>> from dowhy_balancing.econml import RieszDML
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
        >>> learner = RieszDML(LinearRegression(), "entropy").fit(y, t, X=X[:, :1], W=X[:, 1:])
        >>> bool(learner.robustness_value(interval_type="theta") > 0.3)
        True
        """
        return self._sensitivity(
            "RV", T, alpha=alpha, null_hypothesis=null_hypothesis, interval_type=interval_type
        )

    def sensitivity_summary(
        self,
        T: Any = None,
        null_hypothesis: float = 0,
        alpha: float = 0.05,
        c_y: float = 0.05,
        c_t: float = 0.05,
        rho: float = 1.0,
        decimals: int = 3,
    ) -> Any:
        """Tabulate `sensitivity_interval` and `robustness_value`.

        Parameters
        ----------
        T, alpha, c_y, c_t, rho
            As in `sensitivity_interval`.
        null_hypothesis
            As in `robustness_value`.
        decimals
            How many to show.

        Returns
        -------
        Summary
            EconML's summary, with a table for each.

        Examples
        --------
        >>> import numpy as np
        >>> from sklearn.linear_model import LinearRegression
        >>> from dowhy_balancing.econml import RieszDML
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
        >>> learner = RieszDML(LinearRegression(), "entropy").fit(y, t, X=X[:, :1], W=X[:, 1:])
        >>> len(learner.sensitivity_summary().tables)
        2
        """
        options = {"null_hypothesis": null_hypothesis, "alpha": alpha, "c_y": c_y, "c_t": c_t, "rho": rho}
        return self._sensitivity("sensitivity_summary", T, decimals=decimals, **options)

"""EconML's sensitivity methods, on the core's σ², ν² and covariance."""

from collections.abc import Callable
from typing import Any

import numpy as np


class SensitivityMixin:
    """`T` picks the treatment to compare with the control, and is needed only with three or more."""

    analyses_: Any
    _expand_treatments: Callable[..., Any]

    def _sensitivity(self, name: str, T: Any, **options: Any) -> Any:
        from econml.validate import sensitivity_analysis

        if T is None and len(self.analyses_) > 1:
            raise ValueError("Say which treatment to analyse, with T.")
        chosen = np.ones(1) if T is None else np.ravel(self._expand_treatments(None, T)[1])
        if not chosen.any():
            raise ValueError(f"T={T!r} is the control. Choose a treatment to compare with it.")
        found = self.analyses_[int(chosen.argmax())].effect.omitted_variable().sensitivity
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
        """The range of the overall effect under a confounder of this strength."""
        return self._sensitivity(
            "sensitivity_interval", T, alpha=alpha, c_y=c_y, c_t=c_t, rho=rho, interval_type=interval_type
        )

    def robustness_value(
        self, T: Any = None, null_hypothesis: float = 0, alpha: float = 0.05, interval_type: str = "ci"
    ) -> float:
        """How strong a confounder must be for that range to reach the null."""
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
        """Both, as tables."""
        options = {"null_hypothesis": null_hypothesis, "alpha": alpha, "c_y": c_y, "c_t": c_t, "rho": rho}
        return self._sensitivity("sensitivity_summary", T, decimals=decimals, **options)

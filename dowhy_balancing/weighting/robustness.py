"""What an `Effect` can say about the ways in which it might be wrong."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import unknown_name
from ..features import as_blocks
from ..features.basis import Basis
from ..features.block import NORMS
from ..features.doses import Crossed, Dose
from ..features.reference import Reference
from ..inference.sensitivity import Sensitivity
from .balance_test import BalanceTest, run_balance_test
from .diagnosed import Diagnosed
from .estimate import Estimate
from .fitting import fit_weights
from .quantiles import QuantileEstimate, estimate_for
from .scores import sensitivity_of
from .weighting import Weighting


@dataclass(frozen=True)
class Robustness(Diagnosed):
    estimate: Estimate

    def _weighting(self) -> Weighting:
        self.estimate.weighting.sample.covariates.check_unchanged()
        return self.estimate.weighting

    @cached_property
    def sensitivity(self) -> Sensitivity:
        self._single("A sensitivity analysis")
        return sensitivity_of(self.estimate)

    def without(self, names: Sequence[Hashable]) -> Sensitivity:
        """The same analysis, refitted without these covariates."""
        weighting = self.estimate.weighting
        sample = weighting.sample
        hidden = frozenset(sample.covariates.sources[j] for j in Reference(sample).named(names))
        recipe = weighting.recipe.as_asked
        shorter = fit_weights(replace(sample, hidden=hidden), weighting.estimand, recipe, settle=True)
        return sensitivity_of(estimate_for(shorter, self.estimate.outcome, self.estimate.analysis))

    def balance_test(self, features: Any, std_error: float) -> BalanceTest:
        self._single("A balance test")
        return run_balance_test(self.estimate, features, std_error)

    def max_imbalance(self, features: Any, norm: str) -> float:
        """Equation 8, for outcome functions whose coefficients on the features have `norm` at most one."""
        if norm not in NORMS:
            raise ValueError(unknown_name("norm", norm, NORMS))
        weighting = self._single("A bias-aware interval")
        if (
            weighting.is_slope
            or isinstance(self.estimate, QuantileEstimate)
            or self.estimate.analysis.scale != "difference"
        ):
            raise ValueError(
                "A bias-aware interval is for a difference in means, not a slope, quantile or ratio."
            )
        basis = weighting.basis
        if features is not None:
            blocks = [replace(block, penalty=block.penalty or 1.0) for block in as_blocks(features)]
            crossed = [
                Crossed(inner=block, dose=Dose(), penalty=1.0) for block in blocks if weighting.is_signed
            ]
            basis = Basis([*blocks, *crossed], basis.reference, weighting.focal)
        dual, total = {"max": 1, "l2": 2, "l1": np.inf}[norm], 0.0
        for arm in weighting.reweighted:
            gaps = basis.sums(weighting.sample.covariates, arm.rows, arm.shares) - basis.means(arm.population)
            total += abs(arm.coefficient) * float(np.linalg.norm(np.r_[0.0, (gaps * basis.factor)[1:]], dual))
        return total

    def risk_ratio(self, value: float) -> float:
        """The risk ratio that goes with an effect of `value`, as VanderWeele and Ding convert it."""
        estimate = self.estimate
        self._single("An E-value")
        scale, y = estimate.analysis.scale, estimate.outcome[estimate.weighting.sample.respondents()]
        if scale == "risk_ratio":
            return value
        if [each.arm.coefficient for each in estimate.arms] == [1.0, -1.0] and np.isin(y, (0, 1)).all():
            control = estimate.arms[1].mean
            if scale == "odds_ratio":
                return value / (1 - control + control * value)
            if control > 0:
                return max(1 + value / control, 1e-300)
        return float(
            np.sqrt(value)
            if scale == "odds_ratio"
            else np.exp(np.clip(0.91 * value / (y.std() or 1.0), -500, 500))
        )

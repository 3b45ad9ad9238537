"""What an `Effect` can say about the ways in which it might be wrong."""

import warnings
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import RELAXED, BalanceWarning, unknown_name
from ..estimation.estimate import Estimate
from ..estimation.linearised import Linearised
from ..estimation.scores import sensitivity_of
from ..features import as_blocks
from ..features.basis import Basis
from ..features.block import NORMS
from ..features.doses import Crossed, Dose
from ..features.reference import Reference
from ..inference.sensitivity import Sensitivity
from ..weighting.fitting import fit_weights
from ..weighting.weighting import Weighting
from .balance_test import BalanceTest, run_balance_test
from .diagnosed import Diagnosed

#: VanderWeele and Ding's (2017) log risk ratio for an effect of one SD.
_LOG_RATIO_PER_SD = 0.91


@dataclass(frozen=True)
class Robustness(Diagnosed):
    estimate: Estimate

    def _weighting(self) -> Weighting:
        self.estimate.weighting.sample.covariates.check_unchanged()
        return self.estimate.weighting

    def weights(self) -> Any:
        weighting = self._weighting()
        return weighting.sample.expand(weighting.weights.copy(), "weight")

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
        shorter = fit_weights(replace(sample, hidden=hidden), weighting.estimand, recipe, relax=True)
        if shorter.relaxed:
            warnings.warn(RELAXED, BalanceWarning, stacklevel=3)
        return sensitivity_of(Estimate.of(shorter, self.estimate.outcome, self.estimate.options))

    def balance_test(self, features: Any) -> BalanceTest:
        self._single("A balance test")
        return run_balance_test(self.estimate, features)

    def max_imbalance(self, features: Any, norm: str) -> float:
        """The largest bias, for outcome functions whose coefficients have a `norm` of at most one."""
        if norm not in NORMS:
            raise ValueError(unknown_name("norm", norm, NORMS))
        weighting = self._single("A bias-aware interval")
        if weighting.statistic != "mean" or self.estimate.options.scale != "difference":
            raise ValueError(
                "A bias-aware interval is for a difference in means, not a slope, quantile or ratio."
            )
        basis = weighting.basis
        if features is not None:
            blocks = [replace(block, penalty=block.penalty or 1.0) for block in as_blocks(features)]
            crossed = [
                Crossed(inner=block, dose=Dose(), penalty=1.0) for block in blocks if not weighting.by_arm
            ]
            basis = Basis([*blocks, *crossed], basis.reference, weighting.focal)
        dual, total = {"max": 1, "l2": 2, "l1": np.inf}[norm], 0.0
        for arm in weighting.reweighted:
            gaps = basis.sums(weighting.sample.covariates, arm.rows, arm.values) - basis.means(arm.population)
            total += (
                abs(arm.coefficient)
                * arm.unit
                * float(np.linalg.norm(np.r_[0.0, (gaps * basis.factor)[1:]], dual))
            )
        return total

    def risk_ratio(self, value: float) -> float:
        """The risk ratio that goes with an effect of `value`, as VanderWeele and Ding convert it."""
        estimate = self.estimate
        self._single("An E-value")
        scale, y = estimate.options.scale, estimate.outcome[estimate.weighting.sample.respondents()]
        if scale in ("risk_ratio", "rate_ratio"):
            return value
        if scale == "hazard_ratio":  # The form for a common outcome, which is the more cautious.
            return float((1 - 0.5 ** np.sqrt(value)) / (1 - 0.5 ** np.sqrt(1 / value)))
        if isinstance(estimate, Linearised) and not estimate.is_risk:
            raise ValueError("This difference has no E-value. Use a risk, a rate ratio or a hazard ratio.")
        if [arm.coefficient for arm in estimate.weighting.used] == [1.0, -1.0] and (
            estimate.is_risk or np.isin(y, (0, 1)).all()
        ):
            control = estimate.theta[1]
            if scale == "odds_ratio":
                return value / (1 - control + control * value)
            if control > 0:
                return max(1 + value / control, 1e-300)
        return float(
            np.sqrt(value)
            if scale == "odds_ratio"
            else np.exp(np.clip(_LOG_RATIO_PER_SD * value / (y.std() or 1.0), -500, 500))
        )

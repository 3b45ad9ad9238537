"""Applies weights to an outcome. The estimate is cheap, and its uncertainty waits until it is asked for."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._types import Array
from ..data import Sample
from ..data.seeds import as_seed
from ..errors import DataError, unknown_name
from ..estimands import Contrast
from ..features.block import check_counts
from ..inference.arm import WeightedArm
from ..inference.influence import ArmError, corrected_error, joint_sandwich_errors, sandwich_error
from ..inference.outcome import CrossFitting, OutcomeModel
from ..inference.variance import Uncertainty, combine
from ..partitions import assigned, is_partitioned, refusal
from .joint import SignedDesign
from .weighting import Weighting

VARIANCES = ("auto", "sandwich", "bootstrap")
SCALES = ("difference", "risk_ratio", "odds_ratio")


@dataclass(frozen=True)
class Analysis:
    """The choices that go with an outcome."""

    cross_fitting: CrossFitting | None = None
    clusters: Array | None = None
    variance: str = "auto"
    scale: str = "difference"
    draws: int = 400
    random_state: int = 0
    n_jobs: int | None = None

    def __post_init__(self) -> None:
        check_counts(draws=self.draws - 1)
        for name, known in (("variance", VARIANCES), ("scale", SCALES)):
            if getattr(self, name) not in known:
                raise ValueError(unknown_name(name, getattr(self, name), known))

    @classmethod
    def of(
        cls, sample: Sample, outcome_model: Any, cluster: Any, folds: int, repeats: int, **others: Any
    ) -> "Analysis":
        """From the keywords of `BalancingWeights.effect`."""
        analysis = cls(**{**others, "random_state": as_seed(others["random_state"])})
        if is_partitioned(sample.covariates) and (
            outcome_model is not None or analysis.variance == "bootstrap"
        ):
            raise refusal("A bootstrap" if outcome_model is None else "An outcome model")
        if outcome_model is not None:
            cross_fitting = CrossFitting(
                outcome_model, folds, repeats, analysis.random_state, analysis.n_jobs
            )
            analysis = replace(analysis, cross_fitting=cross_fitting)
        return analysis if cluster is None else replace(analysis, clusters=sample.clusters(cluster))

    def outcome_model(self, weighting: Weighting, y: Array) -> OutcomeModel | None:
        if self.cross_fitting is None:
            return None
        return OutcomeModel(self.cross_fitting, weighting.basis.reference, y, self.clusters)


@dataclass(frozen=True)
class ArmEstimate:
    """Equation 9 for one arm: the model's mean over the population, plus the weighted residuals."""

    arm: WeightedArm
    #: What the weights are applied to, and what the model explains of it, on the arm's rows.
    response: Array
    explained: Array | None = None
    #: The model's h for each row of the population.
    imputed: Array | None = None
    #: A part of the mean that has no error of its own.
    offset: float = 0.0

    @cached_property
    def mean(self) -> float:
        imputed = 0.0 if self.imputed is None else self.arm.population.shares @ self.imputed
        return float(self.offset + imputed + self.arm.shares @ self.response)

    def corrected_error(self, clusters: Array | None) -> ArmError:
        plain = self.mean if self.explained is None else self.arm.shares @ (self.response + self.explained)
        return corrected_error(self.arm, self.response, self.explained, self.mean - plain, clusters)


@dataclass(frozen=True)
class Estimate:
    weighting: Weighting
    outcome: Array
    analysis: Analysis
    model: OutcomeModel | None = None

    @cached_property
    def arms(self) -> list[ArmEstimate]:
        if self.weighting.is_slope:
            return [self._slope()]
        return [self._arm(arm) for arm in self.weighting.arms if arm.coefficient]

    def _arm(self, arm: WeightedArm) -> ArmEstimate:
        y = self.outcome[arm.rows]
        if self.model is None or arm.design is None:
            # Signed weights reach their total only to the solver's precision, which a large mean would
            # magnify.
            level = y.mean() if arm.arm is None else 0.0
            imputed = arm.population.apply(lambda table, rows: np.full(len(rows), level)) if level else None
            return ArmEstimate(arm, y - level, imputed=imputed)
        population, predict, held = arm.population, self.model.predict, self.weighting.as_modelled
        explained = predict(arm.arm, held(self.weighting.sample.covariates), arm.rows)
        imputed = population.apply(
            lambda table, rows: predict(arm.arm, held(table), rows, population.internal)
        )
        return ArmEstimate(arm, y - explained, explained, imputed)

    def _slope(self) -> ArmEstimate:
        """The slope is a weighted mean too. Any function of the covariates alone may be taken from y
        first."""
        weighting, arm, sample = self.weighting, self.weighting.arms[0], self.weighting.sample
        assert sample.treatment.doses is not None
        y, doses, factors = (
            self.outcome[arm.rows],
            sample.treatment.doses[arm.rows],
            weighting.slope_factors[arm.rows],
        )
        if self.model is not None:
            y = y - self.model.predict(None, sample.covariates.with_doses(doses.mean()), arm.rows)
        y, centred = y - arm.shares @ y, doses - arm.shares @ doses
        residuals = y - centred * ((arm.shares * centred) @ y / (arm.shares @ centred**2))
        return ArmEstimate(arm, factors * residuals, offset=arm.shares @ (factors * y))

    @cached_property
    def _transformed(self) -> tuple[float, list[float]]:
        """The estimate (its logarithm for a ratio), and its derivative in each arm's mean."""
        means, scale = np.array([each.mean for each in self.arms]), self.analysis.scale
        signs = np.array([each.arm.coefficient for each in self.arms])
        if scale == "difference":
            return float(signs @ means), list(signs)
        name = scale.replace("_", " ")
        if list(signs) != [1.0, -1.0]:
            raise ValueError(
                f"A {name} compares two arms, which the {self.weighting.estimand.name} here does not."
            )
        odds = scale == "odds_ratio"
        if self.outcome.min() < 0 or (odds and self.outcome.max() > 1):
            raise DataError(
                f"A {name} needs an outcome {'between 0 and 1' if odds else 'that is never negative'}."
            )
        if means.min() <= 0 or (odds and means.max() >= 1):
            raise DataError(
                f"The weighted risks are {means[0]:.3g} and {means[1]:.3g}, so there is no {name}. Use "
                "the difference."
            )
        scaled = means / (1 - means) if odds else means
        return float(signs @ np.log(scaled)), list(signs / (means * (1 - means) if odds else means))

    @property
    def linear_value(self) -> float:
        """The estimate on the scale where its interval is symmetric."""
        return self._transformed[0]

    @property
    def value(self) -> float:
        return self.linear_value if self.analysis.scale == "difference" else float(np.exp(self.linear_value))

    @property
    def null(self) -> float:
        """The value that the estimand would have if the treatment did nothing."""
        weighting = self.weighting
        if self.analysis.scale != "difference":
            return 1.0
        if isinstance(weighting.estimand, Contrast):
            return 0.0
        sample = weighting.sample
        rows, functional = sample.respondents(), weighting.estimand.functional(sample)
        y = assigned(
            np.full(len(sample), np.average(self.outcome[rows], weights=sample.weights[rows])),
            (rows, self.outcome[rows]),
        )
        return float(functional.shares @ functional.apply(lambda _, at: y[at]))

    def between(self, low: Hashable, high: Hashable) -> "Estimate":
        """For the slope of a dose, the effect of another change in it. Any other estimate stays as it is."""
        if not self.weighting.is_slope:
            return self
        sample = self.weighting.sample
        treatment = sample.treatment.comparing(high, low)
        return replace(self, weighting=replace(self.weighting, sample=replace(sample, treatment=treatment)))

    @property
    def unadjusted(self) -> float:
        """The same contrast with no balancing."""
        weighting = self.weighting
        if weighting.is_signed:
            raise ValueError(f"The {weighting.estimand.name} has no unadjusted counterpart.")
        weights = weighting.sample.weights
        arms = [replace(arm, shares=weights[arm.rows] / weights[arm.rows].sum()) for arm in weighting.arms]
        return replace(self, weighting=replace(weighting, arms=arms), model=None).value

    @cached_property
    def errors(self) -> list[ArmError]:
        self.weighting.sample.covariates.check_unchanged()
        joint, clusters = self.weighting.joint, self.analysis.clusters
        if self.analysis.variance != "sandwich":
            found = [each.corrected_error(clusters) for each in self.arms]
        elif joint and isinstance(joint.problem.design, SignedDesign) and self.model is None:
            found = joint_sandwich_errors(self.weighting.arms, joint, self.outcome)
        else:
            # Energy weights all but interpolate, so their linearisation leaves no residuals. Like WeightIt,
            # take them as fixed.
            fixed = self.weighting.recipe.method.coupling == "distance"
            found = [
                sandwich_error(replace(each.arm, dual=None) if fixed else each.arm, each.response)
                for each in self.arms
            ]
        for at, each in enumerate(self.arms):
            arm, sampling = each.arm, found[at].sampling
            if each.imputed is not None:
                sampling = sampling + arm.population.influence(each.imputed)
            if arm.coefficient_influence is not None:
                sampling = sampling + arm.coefficient_influence * (each.mean / arm.coefficient)
            found[at] = replace(found[at], sampling=sampling)
        return found

    @cached_property
    def uncertainty(self) -> Uncertainty:
        arms = [each.arm for each in self.arms]
        return combine(arms, self.errors, self._transformed[1], self.outcome, self.analysis.clusters)

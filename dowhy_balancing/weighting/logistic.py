"""Inverse propensity weights from a logistic model that is fitted by maximum likelihood. They balance
nothing."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax

from .._types import Array
from ..data.covariates import check_size
from ..solver.loss import gram
from .kinds import Linearisation, Weights
from .plan import Plan

#: Newton's method ends when the mean log likelihood can gain no more than this. Under separation it gets
#: there too.
_GAIN, _MOST_STEPS = 1e-13, 60
#: A direction with less than this share of the most information is taken to have none.
_COLLINEAR = 1e-11


@dataclass(frozen=True)
class _Multinomial:
    """The first class is the baseline."""

    rows: Array
    features: Array
    #: For each row: its share of the sampling weight, its class as indicators, and its log probabilities.
    shares: Array
    classes: Array
    logs: Array
    inverse_information: Array

    @classmethod
    def fit(cls, rows: Array, features: Array, shares: Array, classes: Array) -> "_Multinomial":
        def at(coefficients: Array) -> tuple[Array, float]:
            logs = log_softmax(np.c_[np.zeros(len(rows)), features @ coefficients.T], axis=1)
            return logs, float(shares @ logs[classes])

        others = range(1, classes.shape[1])
        coefficients = np.zeros((len(others), features.shape[1]))
        logs, likelihood = at(coefficients)
        for _ in range(_MOST_STEPS):
            p = np.exp(logs)
            blocks = {
                (j, k): gram(features, shares * p[:, j] * np.abs((j == k) - p[:, k])) * (1 if j == k else -1)
                for j in others
                for k in range(1, j + 1)
            }
            information = np.block([[blocks[max(j, k), min(j, k)] for k in others] for j in others])
            inverse = np.linalg.pinv(information, _COLLINEAR, hermitian=True)
            gradient = ((shares[:, None] * (classes - p))[:, 1:].T @ features).ravel()
            step = inverse @ gradient
            if (gain := gradient @ step) < _GAIN**2:
                break
            step = step.reshape(coefficients.shape)
            while (trial := at(coefficients + step))[1] < likelihood - _GAIN:
                step = step / 2
            coefficients, (logs, likelihood) = coefficients + step, trial
            if gain < _GAIN:
                break
        return cls(rows, features, shares, classes, logs, inverse)

    def influence(self, slopes: Array) -> Array:
        """Each row's, on a statistic whose derivatives in the rows' log odds of each class are `slopes`."""
        direction = self.inverse_information @ (slopes[:, 1:].T @ self.features).ravel()
        residuals = (self.classes - np.exp(self.logs))[:, 1:]
        return self.shares * (residuals * (self.features @ direction.reshape(residuals.shape[1], -1).T)).sum(
            axis=1
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class LogisticWeights(Weights):
    """The chance of being in the target, over that of being in the arm."""

    model: _Multinomial
    #: The class that is the target. None is all of them.
    target: int | None

    def linearise(self, scores: Array) -> Linearisation:
        model, noise = self.model, self.values * self.centred(scores)
        own = np.searchsorted(model.rows, self.rows)
        wanted = np.exp(model.logs[own]) if self.target is None else np.eye(2)[self.target]
        slopes = np.zeros_like(model.logs)
        slopes[own] = noise[:, None] * (wanted - model.classes[own])
        through_model = model.influence(slopes)
        sampling = through_model[np.searchsorted(model.rows, self.population.rows)]
        return Linearisation(noise if self.target is None else noise + through_model[own], sampling)


def weigh_by_likelihood(plan: Plan) -> list[Weights]:
    """One model of all the arms or, where an arm is the target, one of each other arm against that."""
    sample, focal, arms = plan.sample, plan.focal, []
    if any(term.population.arm_shares is None for term in plan.terms) or sample.responded is not None:
        raise ValueError(
            f"method='logistic' for the {plan.estimand.name} supports only the sample or an arm as "
            "the target, "
            "and no missing=\"reweight\". Use method='auto' or 'entropy'."
        )
    if sample.base_weights is not None:
        raise ValueError(
            "method='logistic' does not support base_weight: its weights come from the model alone."
        )
    check_size(len(sample), plan.basis.width, "A logistic model", "Use method='auto', or fewer covariates.")
    codes, model = sample.treatment.codes, None
    for term in plan.terms:
        arm = plan.unweighted(term)
        if term.arm != focal:
            if model is None or focal is not None:
                included = np.arange(len(sample.arms)) if focal is None else np.array([term.arm, focal])
                rows = np.flatnonzero(np.isin(codes, included))
                features = plan.design(term, rows).take(np.arange(plan.basis.width))
                model = _Multinomial.fit(rows, features, sample.base(rows), codes[rows, None] == included)
            logs = model.logs[np.searchsorted(model.rows, arm.rows)]
            logs = -logs[:, term.arm] if focal is None else logs[:, 1] - logs[:, 0]
            values = arm.values * np.exp(logs - logs.max())
            arm = arm.as_kind(
                LogisticWeights,
                values=values / values.sum(),
                model=model,
                target=None if focal is None else 1,
            )
        arms.append(arm)
    return arms

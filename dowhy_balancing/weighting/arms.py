"""Finds the weights, by the route that the method and the estimand need."""

from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from .._types import Array
from ..data import TreatedSample
from ..errors import DataError
from ..estimands import ArmMean, Estimand
from ..features.limits import Limits
from ..methods import Recipe
from ..solver.transport import transport_weights
from .joint import weigh_jointly
from .kinds import Dual, DualWeights, EnergyWeights, Weights
from .logistic import weigh_by_likelihood
from .missing import tighten_on_gaps
from .plan import Plan
from .pooled import weigh_pooled
from .refit import warm_start
from .tuning import tuned_value
from .weighting import MAX_SMD, Weighting, target_gaps

#: The σ² that stands in for hard constraints when only the closest balance is wanted.
_CLOSEST_PENALTY = 0.03
#: Each round all but meets the tolerances on observed values, so few are needed.
_MOST_TIGHTENINGS = 20
#: The most pairs of a reweighted row and a target row that Lipschitz balance takes.
MAX_PAIRS = 10_000_000


def weigh(
    sample: TreatedSample,
    estimand: Estimand,
    recipe: Recipe,
    closest: bool = False,
    earlier: Weighting | None = None,
) -> Weighting:
    """With `closest`, constraints become stiff penalties, which can always be met.

    `earlier` is a fit on similar data, which only gives the solver its start.
    """
    relaxation = _CLOSEST_PENALTY if closest else None
    weighting = _weigh(sample, estimand, recipe, relaxation, None, earlier)
    for _ in range(0 if closest else _MOST_TIGHTENINGS):
        if weighting.unsolved or not tighten_on_gaps(weighting):
            break
        weighting = _weigh(sample, estimand, weighting.recipe, None, weighting)
    return weighting


def reweigh(weighting: Weighting, sample: TreatedSample) -> Weighting:
    """The same rows under other sampling weights, from the same features and a warm start."""
    found = _weigh(sample, weighting.estimand, weighting.recipe, None, weighting)
    if found.unsolved:
        return _weigh(sample, weighting.estimand, weighting.recipe, _CLOSEST_PENALTY, weighting)
    return found


def _weigh(
    sample: TreatedSample,
    estimand: Estimand,
    recipe: Recipe,
    relaxation: float | None,
    like: Weighting | None,
    earlier: Weighting | None = None,
) -> Weighting:
    terms = estimand.terms(sample)
    if terms is None:
        return weigh_pooled(sample, estimand, recipe, relaxation, like)
    if like:
        terms = [term for term in terms if term.arm in [arm.arm for arm in like.arms]]
    if sample.responded is not None:
        terms = [term for term in terms if term.coefficient or len(sample.respondents(term.arm)) > 1]
        if estimand.is_overlap:
            # Every row has its part in saying where the arms overlap.
            overlap = _weigh(replace(sample, responded=None), estimand, recipe, relaxation, None)
            if overlap.unsolved:
                return overlap
            terms = [replace(term, population=overlap.arms[0].population) for term in terms]
    plan = Plan(sample, estimand, recipe, terms, like.basis if like else None)
    _check_pairing(plan)
    limits = plan.basis.limits
    if recipe.to_tune:
        value = tuned_value(plan)
        recipe, limits = plan.with_value(value), plan.limits_at(value)
        plan.basis.asked = limits
    plan.basis.limits = limits = limits.relaxed(relaxation) if relaxation else limits
    if plan.coupling:
        return Weighting(sample, estimand, recipe, plan.basis, weigh_jointly(plan, limits), bool(relaxation))

    if recipe.method.likelihood:
        return Weighting(sample, estimand, recipe, plan.basis, weigh_by_likelihood(plan), bool(relaxation))

    starts = {arm.arm: arm.dual.solution.theta for arm in like.arms if arm.dual} if like else {}
    arms = []
    for term in terms:
        if term.arm == plan.resting:
            arms.append(plan.unweighted(term))
        elif recipe.method.transport:
            arms.append(_by_transport(plan, term))
        else:
            start = warm_start(earlier, plan, term) if earlier else starts.get(term.arm)
            arms.append(_by_dual(plan, term, limits, start))
    arms = [arm for arm in arms if arm.coefficient or like or _is_balanced(plan, arm)]
    return Weighting(sample, estimand, recipe, plan.basis, arms, bool(relaxation))


def _is_balanced(plan: Plan, arm: Weights) -> bool:
    """An arm outside the contrast that cannot be balanced gets no weight, and does not sink the others."""
    return arm.is_solved and (
        plan.recipe.guard is None
        or np.abs(target_gaps(plan.sample, arm, plan.focal)).max(initial=0) <= MAX_SMD
    )


def _check_pairing(plan: Plan) -> None:
    recipe = plan.recipe
    subject = f"method={recipe.name!r} for the {plan.estimand.name}"
    if plan.coupling == "overlap" and (
        recipe.dispersion not in ("entropy", "logistic") or recipe.method.transport
    ):
        raise ValueError(
            f"{subject} is not supported with the {recipe.dispersion} dispersion: overlap weights come "
            "from a logistic model. Use method='auto', 'entropy', 'calibrated' or 'cbps'."
        )
    if plan.coupling in ("overlap", "propensity") and recipe.max_weight is not None:
        raise ValueError(
            f"{subject} does not support max_weight: one logistic model gives both arms' weights."
        )
    if recipe.to_tune and (plan.coupling or recipe.method.transport):
        raise ValueError(
            f'{subject} does not support {recipe.to_tune}="auto", as it has no weights for held-out rows of '
            "one arm. Give a number, which `path` can help to choose."
        )
    if recipe.method.transport:
        pairs = max(len(plan.sample.treatment.arms[t.arm]) * len(t.population.rows) for t in plan.moving)
        if pairs > MAX_PAIRS:
            raise DataError(
                f"{subject} would compare {pairs:,} pairs of rows, above the limit of {MAX_PAIRS:,}. Use "
                "method='energy' or 'kernel', which have no such limit."
            )


def _by_dual(plan: Plan, term: ArmMean, limits: Limits, start: Array | None) -> Weights:
    problem = plan.problem(term, limits)
    solution = plan.recipe.solve(problem, start)
    values, kind = (
        problem.base * solution.weights,
        EnergyWeights if plan.recipe.method.coupling == "distance" else DualWeights,
    )
    return plan.unweighted(term).as_kind(
        kind, values=values / (values.sum() or 1.0), dual=Dual(problem, solution)
    )


def _by_transport(plan: Plan, term: ArmMean) -> Weights:
    reference, design, population = plan.basis.reference, plan.design(term), term.population
    read = reference.standardiser(reference.distinct()).read
    # Equal rows are one source, or one end, and divide its weight as their base weights do.
    (sources, own), (ends, theirs) = (
        np.unique(read(each.covariates, each.rows), axis=0, return_inverse=True)
        for each in (design, population)
    )
    base, own = plan.sample.base(design.rows), own.ravel()
    pooled = np.bincount(own, base)
    penalty = plan.recipe.penalty * (base @ base) / (pooled @ pooled)
    found = transport_weights(
        cdist(sources, ends), pooled, np.bincount(theirs.ravel(), population.shares), penalty
    )
    shares = base * (found / pooled)[own]
    return plan.unweighted(term).as_kind(Weights, values=shares)

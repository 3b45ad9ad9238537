"""Finds the weights, by the route that the method and the estimand need."""

from dataclasses import replace

from scipy.spatial.distance import cdist

from ..data import Sample
from ..errors import DataError
from ..estimands import ArmMean, Estimand
from ..features.limits import Limits
from ..inference.arm import Dual, WeightedArm
from ..methods import Recipe
from ..solver import solve
from ..solver.transport import transport_weights
from .joint import weigh_jointly
from .plan import Plan
from .tuning import tuned_value
from .weighting import Weighting

#: The σ² that stands in for hard constraints when only the closest balance is wanted.
_CLOSEST_PENALTY = 0.03
#: The most pairs of a reweighted row and a target row that Lipschitz balance takes.
MAX_PAIRS = 10_000_000


def weigh(sample: Sample, estimand: Estimand, recipe: Recipe, closest: bool = False) -> Weighting:
    """With `closest`, constraints become stiff penalties, which can always be met."""
    plan = Plan(sample, estimand, recipe)
    _check_pairing(plan)
    limits = plan.basis.limits
    if recipe.to_tune:
        value = tuned_value(plan)
        recipe, limits = plan.with_value(value), plan.limits_at(value)
    if closest:
        limits = limits.softened(_CLOSEST_PENALTY)
    plan.basis.limits = limits
    if plan.coupling:
        return Weighting(sample, estimand, recipe, plan.basis, *weigh_jointly(plan, limits))
    route = _by_transport if recipe.method.transport else _by_dual
    arms = [
        plan.unweighted(term) if term.arm == plan.focal else route(plan, term, limits) for term in plan.terms
    ]
    return Weighting(sample, estimand, recipe, plan.basis, arms)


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


def _by_dual(plan: Plan, term: ArmMean, limits: Limits) -> WeightedArm:
    problem = plan.problem(term, limits)
    solution = solve(problem)
    design, shares = plan.design(term), problem.base * solution.weights
    shares /= shares.sum() or 1.0
    return WeightedArm(
        term.arm, term.coefficient, term.population, design.rows, shares, design, Dual(problem, solution)
    )


def _by_transport(plan: Plan, term: ArmMean, limits: Limits) -> WeightedArm:
    reference, design, population = plan.basis.reference, plan.design(term), term.population
    read = reference.standardiser(reference.distinct()).read
    distances = cdist(read(design.covariates, design.rows), read(population.covariates, population.rows))
    shares = transport_weights(
        distances, plan.sample.base(design.rows), population.shares, plan.recipe.penalty
    )
    return replace(plan.unweighted(term), shares=shares, design=design)

"""How near any weights can bring the arms to their target."""

from dataclasses import dataclass

import numpy as np

from .._types import Array
from ..data import Population
from ..features import Means
from ..features.basis import Basis
from ..features.design import CentredDesign
from ..inference.arm import WeightedArm
from ..solver import Dispersion, NonNegative, Penalty, Problem, solve_path
from ..solver.feasibility import shortfalls, smallest_bound
from .weighting import Weighting

#: With more features than this the linear programs are slow, and a path of tolerances stands in.
_MOST_FOR_PROGRAMS = 150


@dataclass(frozen=True)
class Reach:
    basis: Basis
    #: The least tolerance that every feature can meet at once; unless `exact`, it may be somewhat more.
    tolerance: float
    #: How far out each feature is left by the weights that leave the least in total.
    shortfall: Array
    exact: bool = True


def reach_on_means(weighting: Weighting) -> Reach:
    return reach(weighting, Basis([Means()], weighting.basis.reference, weighting.focal))


def reach(weighting: Weighting, basis: Basis) -> Reach:
    """On the features of `basis` that have hard limits."""
    limits, arms = basis.limits, [arm for arm in weighting.reweighted if arm.coefficient]
    hard = ~limits.for_solver(1.0, 1.0).soft
    columns = np.flatnonzero(hard)
    bound, shortfall, exact = 0.0, np.zeros(basis.width), len(columns) <= _MOST_FOR_PROGRAMS
    moving = len(arms) if weighting.compares_arms else 1
    for arm in arms if len(columns) > 1 else []:
        design, base = design_of(weighting, basis, arm), weighting.sample.base(arm.rows)
        dispersion = arm.dual.problem.dispersion if arm.dual else NonNegative()
        if not exact:
            least, blame = _along_a_path(design, base, dispersion, hard)
            bound, shortfall = max(bound, least), np.maximum(shortfall, moving * blame)
            continue
        gaps = design.take(columns)[:, 1:]
        lower, upper = (base * each for each in dispersion.bounds)
        allowed, guess = limits.tolerance[columns[1:]] / moving, np.nan_to_num(arm.shares)
        bound = max(bound, smallest_bound(gaps, lower, upper, guess))
        excess = shortfalls(gaps, allowed, lower, upper, guess)
        shortfall[columns[1:]] += np.where(excess > 1e-7, excess + allowed, 0.0)
    return Reach(basis, bound * moving, shortfall, exact and not weighting.joint)


def design_of(weighting: Weighting, basis: Basis, arm: WeightedArm) -> CentredDesign:
    """Arms that need only meet each other are sent to the overall mean, which is one place to meet."""
    if basis is weighting.basis and arm.design and not weighting.joint:
        return arm.design
    population = Population.of(weighting.sample) if weighting.joint else arm.population
    return CentredDesign(basis, basis.sample.covariates, arm.rows, basis.means(population))


def _along_a_path(
    design: CentredDesign, base: Array, dispersion: Dispersion, hard: Array
) -> tuple[float, Array]:
    """Tighten a tolerance until it fails. The features with the largest duals are then the cause."""
    target = (np.arange(len(hard)) == 0).astype(float)
    values = 1.001 * np.abs(design.sums(base) - target)[hard].max() * 0.9 ** np.arange(60) + 1e-9
    penalties = [Penalty(np.where(hard, value, 1e30) * (1 - target), 0 * target) for value in values]
    problem = Problem(design, base, target, dispersion, penalties[0])
    solved = [each for each in solve_path(problem, penalties, precision=1e-6) if each.solved]
    if not solved:  # A cap on the weights rules out even the starting point.
        return values[0], 0 * target
    duals, least = np.abs(solved[-1].theta) * (1 - target), values[len(solved) - 1]
    return least, np.where(duals > duals.max() / 2, least * (1 + 1e-6 * duals / (duals.max() or 1.0)), 0.0)

"""Each cohort's effect in each period, against balanced units that are not yet treated (Callaway and
Sant'Anna, 2021)."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from .._types import Array
from ..data import Treatment
from ..data.panel import Panel
from ..errors import BalanceError, DataError
from ..estimands import ATT
from ..estimation.equations import influence_on, linearised
from ..estimation.estimate import spare_model
from ..estimation.moments import Score
from ..estimation.options import Options
from ..features.reference import Reference
from ..inference.estimates import Errors, Estimates, Part
from ..inference.influence import products
from ..methods import Recipe
from ..progress import progress
from ..solver.concentration import effective_size
from ..weighting.fitting import fit_weights
from ..weighting.weighting import Weighting

#: Where the controls' variance is the larger, it counts for so many units in a cohort's (Smyth, 2004). A
#: cohort of one has no
#: other.
_BORROWED = 4.0
#: The influence values of all the cells are held at once, up to so many.
_MOST_VALUES = 5 * 10**8


@dataclass(frozen=True)
class Cell:
    """The change from the period `base` to `period`, for the cohort that starts at `start`."""

    start: int
    period: int
    base: int
    #: On `rows` of the panel.
    weighting: Weighting
    rows: Array


def cells_of(panel: Panel, recipe: Recipe, not_yet: bool, universal: bool) -> Iterator[Cell]:
    """Those that have any controls. Cells with the same controls share their weights."""
    starts, count = panel.starts, len(panel.periods)
    cohorts = np.unique(starts)
    if cohorts[0] == count or len(cohorts) < 2 or not (not_yet or cohorts[-1] == count):
        remedy = (
            'Use control="not_yet_treated".' if len(cohorts) > 1 else "It needs treated and untreated units."
        )
        raise DataError(
            f"The panel has {'no treated' if cohorts[0] == count else 'no never-treated'} units. {remedy}"
        )
    if len(starts) * len(cohorts) * count > _MOST_VALUES:
        raise DataError(
            f"{len(starts):,} units in {len(cohorts) * count:,} cells are above the limit of "
            f"{_MOST_VALUES:,} values. Use longer periods."
        )

    @cache
    def weighted(start: int, earliest: int) -> tuple[Weighting, Array]:
        rows = np.flatnonzero((starts == start) | (starts >= earliest))
        codes, name = (starts[rows] == start).astype(int), f"For the cohort of {panel.periods[start]}"
        if np.count_nonzero(codes == 0) < 2:
            raise DataError(
                f"{name}, one unit is the only control. Leave out the last periods, or that unit."
            )
        sample = panel.sample.take(rows)
        sample = replace(
            sample,
            covariates=sample.covariates.with_treatment(codes),
            treatment=Treatment("The cohort", codes, (0, 1)),
        )
        try:
            return fit_weights(sample, ATT(), recipe), rows
        except BalanceError as error:
            raise BalanceError(f"{name}: {error}", error.covariates, error.attainable_tolerance) from None

    for start in progress(cohorts[:-1].tolist(), "Cohorts"):
        for period in range(count):
            base = start - 1 if universal or period >= start else period - 1
            later = cohorts[(cohorts > max(period, base)) & (cohorts != start)] if not_yet else cohorts[-1:]
            if 0 <= base != period and len(later):
                yield Cell(start, period, base, *weighted(start, int(later[0])))


def estimates_of(panel: Panel, cells: list[Cell], options: Options) -> Estimates:
    """The effect in each cell, and then each cohort's share of the units, in the order of their starts."""
    starts, shares = panel.starts, panel.sample.weights / panel.sample.weights.sum()
    cohorts, trends = np.unique([cell.start for cell in cells]), _trends(panel, options)
    count = len(cells) + len(cohorts)
    (values, bias, bias_variance), columns, dofs = np.zeros((3, count)), np.zeros((count, len(starts))), []
    for at, cell in enumerate(cells):
        (treated, control), rows = cell.weighting.used, cell.rows
        change, expected = (
            each[rows, cell.period] - each[rows, cell.base] for each in (panel.outcomes, trends)
        )
        values[at] = treated.values @ change[treated.rows] - control.values @ change[control.rows]
        residuals = change - expected
        found = linearised(control, Score(residuals[control.rows]), options.take(rows))
        columns[at, rows[control.rows]] = -found.noise
        columns[at, rows[treated.rows]] = (
            treated.values * treated.centred(residuals[treated.rows]) - found.sampling
        )
        bias[at] = (
            treated.values @ expected[treated.rows] - control.values @ expected[control.rows] - found.bias
        )
        bias_variance[at] = found.bias_variance + (1e-15 * np.abs(panel.outcomes[rows[0]]).max()) ** 2
        dofs.append(found.dof)
    for at, start in enumerate(cohorts, len(cells)):
        values[at] = shares[starts == start].sum()
        columns[at] = shares * ((starts == start) - values[at])
    borrowed, parts = np.diag(bias_variance), []
    if options.variance != "sandwich":
        for start in np.unique(starts):
            own, rows = (
                [at for at, cell in enumerate(cells) if cell.start == start],
                np.flatnonzero(starts == start),
            )
            dof = _borrow(columns, borrowed, own, rows, cells, options, shares) if own else min(dofs)
            parts.append(
                Part(
                    int(start),
                    products(list(columns[:, rows]), None if options.codes is None else options.codes[rows]),
                    dof,
                )
            )
    return Estimates.of(
        values, Errors.of(influence_on(panel.sample, list(columns), options), bias, borrowed, parts)
    )


def _borrow(
    columns: Array,
    borrowed: Array,
    own: list[int],
    rows: Array,
    cells: list[Cell],
    options: Options,
    shares: Array,
) -> float:
    """Raises a cohort's variance, in its `own` cells, towards the controls'. Returns its degrees of
    freedom."""
    codes = np.arange(len(shares)) if options.codes is None else options.codes
    units = effective_size(np.bincount(codes[rows], shares[rows]))
    block = np.ix_(np.array(own), rows)
    columns[block] *= np.sqrt(units / (units - 1)) if units > 1 + 1e-6 else 0.0
    # Each control's influence, rescaled to what it would be as the only unit with any weight.
    scaled = []
    for at in own:
        control = cells[at].weighting.used[1]
        where = cells[at].rows[control.rows]
        totals, weights = (
            np.bincount(codes[where], each, codes.max() + 1) for each in (columns[at, where], control.values)
        )
        scaled.append(totals / np.linalg.norm(weights))
    theirs, seen = np.inner(scaled, scaled) / units, np.trace(products(list(columns[block]), codes[rows]))
    shortfall = max(1 - seen / np.trace(theirs), 0.0) if theirs.any() else 0.0
    borrowed[np.ix_(own, own)] += theirs * shortfall * _BORROWED / (units - 1 + _BORROWED)
    return max(units - 1, 1.0) if seen else np.inf


def _trends(panel: Panel, options: Options) -> Array:
    """Each unit's change since the first period, as a cross-fitted model of the untreated predicts it. The
    sandwich has none."""
    sample, trends = panel.sample, np.zeros_like(panel.outcomes)
    if options.variance == "sandwich" or not len((reference := Reference(sample)).distinct()):
        return trends
    for period in progress(range(1, min(panel.starts.max(), len(panel.periods))), "Trends"):
        change, untreated = (
            panel.outcomes[:, period] - panel.outcomes[:, 0],
            replace(sample, responded=panel.starts > period),
        )
        trends[:, period] = spare_model(reference, untreated, change, options).predict(
            0, sample.covariates, sample.rows
        )
    return trends

"""The doubly robust score of each row, and what follows from it: conditional effects and sensitivity."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._types import Array
from ..data import Covariates, Population, Sample
from ..estimands import QuantileEffect
from ..inference.outcome import CrossFitting, OutcomeModel
from ..inference.projection import RowScores
from ..inference.sensitivity import Sensitivity
from ..partitions import assigned
from .estimate import Estimate
from .predict import can_predict, predict_representer
from .weighting import Weighting


def has_row_scores(weighting: Weighting) -> bool:
    return weighting.estimand.varies_by_row


def row_scores(estimate: Estimate) -> RowScores:
    """On the rows of the fit. Their weighted mean is the estimate."""
    weighting, sample = estimate.weighting, estimate.weighting.sample
    shares = sample.weights / sample.weights.sum()
    if not has_row_scores(weighting):
        return RowScores(np.full(len(sample), estimate.value), np.ones(len(sample)))
    population = weighting.arms[0].population
    found = _scores(estimate, sample, estimate.outcome, weighting.representer, population)
    return replace(found, scores=found.scores + found.mass * (estimate.value - shares @ found.scores))


def new_row_scores(estimate: Estimate, X: object, t: object, y: Array) -> RowScores:
    """On rows that neither the weights nor the outcome model have seen."""
    fitted = estimate.weighting.sample
    if not has_row_scores(estimate.weighting):
        raise ValueError(f"The {estimate.weighting.estimand.name} has no score for each row.")
    values = fitted.treatment.encode(t)
    covariates = fitted.covariates.encode(X).with_doses(values)
    if fitted.treatment.doses is None:
        treatment = replace(fitted.treatment, codes=values)
    else:
        treatment = replace(fitted.treatment, codes=np.zeros(len(values), dtype=int), doses=values)
    sample = Sample(covariates, treatment.checked(), np.ones(len(values)))
    return _scores(estimate, sample, y, predict_representer(estimate.weighting, covariates, values)[0], None)


def _scores(
    estimate: Estimate, sample: Sample, y: Array, riesz: Array, population: Population | None
) -> RowScores:
    weighting, everyone = estimate.weighting, np.arange(len(sample))

    # The model of an arm that has no weights, or no part in the estimate, would cancel out.
    modelled = [arm.arm for arm in weighting.reweighted if arm.coefficient]

    def regression(table: Covariates, rows: Array) -> Array:
        own_rows, table = sample is weighting.sample, weighting.as_modelled(table)
        return _regression(weighting, estimate.model, own_rows, table, rows, modelled)

    if weighting.is_slope:
        doses, own = sample.treatment.doses, weighting.sample.treatment
        assert doses is not None and own.doses is not None
        middle, (high, low) = (
            weighting.arms[0].shares @ own.doses[weighting.arms[0].rows],
            own.encode([own.treatment_value, own.control_value]),
        )
        baseline = regression(sample.covariates.with_doses(middle), everyone)
        return RowScores(riesz * (y - baseline), riesz * (doses - middle) / (high - low))

    functional = weighting.estimand.functional(sample)
    mass, scores = np.zeros((2, len(sample)))
    mass[functional.rows] = (
        functional.shares
        if population is None or population.influence_shares is None
        else population.influence_shares
    )
    mass *= sample.weights.sum() / sample.weights
    scores[functional.rows] = functional.apply(regression)
    return RowScores(mass * scores + riesz * (y - regression(sample.covariates, everyone)), mass)


def _regression(
    weighting: Weighting,
    model: OutcomeModel | None,
    own_rows: bool,
    table: Covariates,
    rows: Array,
    arms: Sequence[int | None],
) -> Array:
    """m at each row's treatment in `table`. It is zero outside these arms."""
    values = np.zeros(len(rows))
    if model is None:
        return values
    if weighting.arms[0].arm is None:
        return model.predict(None, table, rows, own_rows)
    assert table.doses is not None
    codes = table.doses[rows]
    for arm in set(np.unique(codes).astype(int).tolist()).intersection(arms):
        values[codes == arm] = model.predict(arm, table, rows[codes == arm], own_rows)
    return values


def sensitivity_of(estimate: Estimate) -> Sensitivity:
    """The residuals are the estimate's own outcome model's or, if it has none, the default model's."""
    weighting, sample, y = estimate.weighting, estimate.weighting.sample, estimate.outcome
    if isinstance(weighting.estimand, QuantileEffect) or estimate.analysis.scale != "difference":
        raise ValueError("Omitted-variable bounds are for differences in means, not for quantiles or ratios.")
    clusters = estimate.analysis.clusters
    model = estimate.model or OutcomeModel(CrossFitting("auto"), weighting.basis.reference, y, clusters)
    shares, riesz, rows = sample.weights / sample.weights.sum(), weighting.representer, sample.respondents()
    arms = range(len(sample.treatment.arms))
    squares = (y[rows] - _regression(weighting, model, True, sample.covariates, rows, arms)) ** 2
    # A row with no outcome counts as the mean, and the others' errors count for more in its place.
    level = np.average(squares, weights=shares[rows])
    squares = assigned(np.full(len(y), level), (rows, level + (squares - level) / shares[rows].sum()))

    riesz_scores = riesz**2
    if can_predict(weighting) and has_row_scores(weighting) and not weighting.is_slope:
        functional = weighting.estimand.functional(sample)

        def representer(table: Covariates, rows: Array) -> Array:
            assert table.doses is not None
            return predict_representer(weighting, table, table.doses)[0][rows]

        # This form of E α² is insensitive to small errors in α.
        orthogonal = -riesz_scores
        orthogonal[functional.rows] += (
            2 * functional.apply(representer) * functional.shares / shares[functional.rows]
        )
        riesz_scores = orthogonal if shares @ orthogonal > 0 else riesz_scores
    uncertainty = estimate.uncertainty
    extra = uncertainty.variance + uncertainty.bias**2 - uncertainty.covariance(uncertainty)
    return Sensitivity.of(
        estimate.value,
        uncertainty.influence,
        squares,
        riesz_scores,
        shares,
        clusters=clusters,
        extra_variance=extra,
    )

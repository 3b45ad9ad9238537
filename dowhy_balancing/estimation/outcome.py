"""Cross-fitted outcome models, for the augmented estimator."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
from joblib import delayed
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import has_fit_parameter

from .._types import Array
from ..data import Covariates, TreatedSample
from ..data.learners import frame_for, takes_labels
from ..errors import DataError
from ..features.reference import Reference
from ..progress import in_parallel
from .boosting import LinearThenBoosted
from .folds import canonical_order, draw_folds
from .options import Options

#: The default model keeps at most this many covariates: those most tied to the outcome or the treatment.
_MOST_COLUMNS = 300


class OutcomeModel:
    """m(t, x), where no row's prediction comes from a model that saw its outcome.

    Each arm has its own model, fitted when first needed. The arm None is one model of all the rows, with
    the treatment among its features.
    """

    def __init__(self, settings: Options, reference: Reference, sample: TreatedSample, y: Array) -> None:
        self.settings, self.reference, self.sample, self.y = settings, reference, sample, y
        self.order, clusters = canonical_order(reference, sample, y), settings.codes
        if np.ndim(settings.folds):
            self.splits, self.folds = [settings.folds], int(settings.folds.max()) + 1
        else:
            rng, self.folds = np.random.default_rng(settings.random_state), int(settings.folds)
            self.splits = [
                draw_folds(self.order, sample.treatment.codes, clusters, self.folds, rng)
                for _ in range(settings.repeats)
            ]
        self._fitted: dict[int | None, list[Callable[[int, Any], Array]]] = {}
        self._own: dict[int, Array] = {}
        # A cluster can span the arms, and a large sample gains too little from averaging the folds.
        self._by_fold = clusters is not None or len(y) > 50_000
        self.classifies = hasattr(settings.outcome_model, "__sklearn_tags__") and is_classifier(
            settings.outcome_model
        )
        if self.classifies and (
            len(np.unique(y)) > 2 or not hasattr(settings.outcome_model, "predict_proba")
        ):
            raise DataError(
                f"{type(settings.outcome_model).__name__} is a classifier, which needs an outcome "
                "with two values "
                "and a predict_proba method. Use a regressor."
            )

    def predict(self, arm: int | None, covariates: Covariates, rows: Array, own_rows: bool = True) -> Array:
        """With `own_rows`, row i of `covariates` stands for row i of the sample. Others average the folds."""
        if arm is not None and own_rows and covariates.values is self.sample.covariates.values:
            if arm not in self._own:
                # No model of this arm has seen another arm's rows, so those take the mean over the folds.
                inside = self.sample.treatment.codes == arm
                values = np.empty(len(self.y))
                for mask, own in ((inside, True), (~inside, False)):
                    values[mask] = self._predict(arm, covariates, np.flatnonzero(mask), own or self._by_fold)
                self._own[arm] = values
            return self._own[arm][rows]
        return self._predict(arm, covariates, rows, own_rows)

    def _predict(self, arm: int | None, covariates: Covariates, rows: Array, own_rows: bool) -> Array:
        if arm not in self._fitted:
            self._fitted[arm] = self._fit(arm)
        features, values = self._features(arm, covariates, rows), np.zeros(len(rows))
        for split, model in zip(self.splits, self._fitted[arm], strict=True):
            for fold in range(self.folds):
                if not own_rows:
                    values += model(fold, features) / self.folds
                elif (held := split[rows] == fold).any():
                    values[held] += model(fold, features[held])
        if not np.isfinite(values).all():
            raise DataError("The outcome model predicted values that are missing or infinite. Use another.")
        return values / len(self.splits)

    def _fit(self, arm: int | None) -> list[Callable[[int, Any], Array]]:
        sample, settings = self.sample, self.settings
        rows = self.order if arm is None else self.order[sample.treatment.codes[self.order] == arm]
        rows = rows if sample.responded is None else rows[sample.responded[rows]]
        features, y, weights = (
            self._features(arm, sample.covariates, rows),
            self.y[rows],
            sample.weights[rows],
        )
        if any(len(np.unique(split[rows])) < 2 for split in self.splits):
            raise DataError(
                "An arm lies within a single cluster, so no outcome model can be cross-fitted for it."
            )
        if settings.has_default_model:
            trees = len(self._standardiser.columns) + (arm is None)
            return [
                LinearThenBoosted(
                    features, y, weights, split[rows], self.folds, trees, settings.n_jobs
                ).predict
                for split in self.splits
            ]
        masks = [split[rows] != fold for split in self.splits for fold in range(self.folds)]
        jobs = [
            delayed(_fit_one)(settings, self.classifies, features[mask], y[mask], weights[mask])
            for mask in masks
        ]
        models = in_parallel(jobs, settings.n_jobs, "Cross-fitting")
        return [
            partial(_predict_one, models[start : start + self.folds])
            for start in range(0, len(models), self.folds)
        ]

    def _features(self, arm: int | None, covariates: Covariates, rows: Array) -> Any:
        doses = None if arm is not None or covariates.treatment is None else covariates.treatment[rows]
        if not self.settings.has_default_model:
            frame = frame_for(
                takes_labels(self.settings.outcome_model),
                None,
                self.reference.named(None),
                covariates.take(rows),
            )
            if doses is not None:
                frame["treatment" + "_" * ("treatment" in frame)] = doses
            return frame if frame.shape[1] else frame.assign(constant=1.0)
        block = self._standardiser.read(covariates, rows)[:, self._layout[0]] * self._layout[1]
        if doses is None:
            return block
        seen = self.sample.covariates.treatment
        assert seen is not None
        dose = ((doses - seen.mean()) / seen.std())[:, None]
        return np.hstack([block, dose, dose**2, dose * block])

    @cached_property
    def _standardiser(self) -> Any:
        reference, sample = self.reference, self.sample
        columns = reference.distinct()
        if len(columns) > _MOST_COLUMNS:
            # Screening looks at every outcome, but choosing so many columns leaks little of any one.
            centred = np.zeros(len(sample))
            for rows in filter(len, map(sample.respondents, range(len(sample.treatment.arms)))):
                centred[rows] = self.y[rows] - self.y[rows].mean()
            ties = np.abs(centred @ sample.covariates.values / sample.moments.overall_unit)[columns]
            most = min(_MOST_COLUMNS, len(sample) // 10) // 2
            columns = np.union1d(columns[np.argsort(-ties)[:most]], reference.most_different(columns, most))
        return reference.standardiser(columns)

    @cached_property
    def _layout(self) -> tuple[Array, Array]:
        """An order and a sign for each column, so that how the table was laid out changes no tree."""
        contrast = self.reference.contrast[self._standardiser.columns].round(12)  # Ties stay ties.
        order = np.argsort(-np.abs(contrast), kind="stable")
        return order, np.where(contrast[order] < 0, -1.0, 1.0)


def _fit_one(settings: Options, classifies: bool, features: Any, y: Array, weights: Array) -> Any:
    if np.ptp(y) == 0:
        return float(y[0]), None
    model = clone(settings.outcome_model, safe=False)
    if hasattr(model, "get_params"):
        # An unseeded model would read the global random state, and give another answer each time.
        unseeded = [k for k, v in model.get_params().items() if k.endswith("random_state") and v is None]
        model.set_params(**dict.fromkeys(unseeded, settings.random_state))
    # Sampling weights only say where accuracy matters, so a model that takes none is still valid.
    extra = (
        {"sample_weight": weights / weights.mean()}
        if np.ptp(weights) and has_fit_parameter(model, "sample_weight")
        else {}
    )
    with config_context(enable_metadata_routing=False):  # The weights are passed by name.
        model.fit(features, (y == y.max()).astype(int) if classifies else y, **extra)
    return model, (y.min(), y.max()) if classifies else None


def _predict_one(models: list[Any], fold: int, features: Any) -> Array:
    model, ends = models[fold]
    if isinstance(model, float):
        return np.full(len(features), model)
    if ends is None:
        return np.ravel(model.predict(features))
    return ends[0] + (ends[1] - ends[0]) * model.predict_proba(features)[:, 1]

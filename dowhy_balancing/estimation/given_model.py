"""A user's own outcome model. Each arm gets a copy, and a dose gets one with the dose among its features."""

from functools import cached_property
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
from .folds import canonical_order
from .options import Options
from .outcome import OutcomeModel, check_split

#: With more rows than this, averaging the folds' predictions gains too little to be worth its time.
_MOST_TO_AVERAGE = 50_000


class GivenModel(OutcomeModel):
    def __init__(self, options: Options, reference: Reference, sample: TreatedSample, y: Array) -> None:
        super().__init__(options, reference, sample, y, len(y))
        model = options.outcome_model
        self._fitted: dict[int | None, list[Any]] = {}
        self.classifies = hasattr(model, "__sklearn_tags__") and is_classifier(model)
        if self.classifies and (len(np.unique(y)) > 2 or not hasattr(model, "predict_proba")):
            raise DataError(
                f"{type(model).__name__} is a classifier, which needs an outcome with two values and a "
                "predict_proba method. Use a regressor."
            )

    def _predict_all(self, arm: int) -> Array:
        """No model of this arm has seen another arm's rows, so those take the mean over the folds."""
        if self.options.cluster is not None or len(self.y) > _MOST_TO_AVERAGE:  # A cluster can span the arms.
            return super()._predict_all(arm)
        inside, values = self.sample.treatment.codes == arm, np.empty(len(self.y))
        for mask, own in ((inside, True), (~inside, False)):
            values[mask] = self._predict(arm, self.sample.covariates, np.flatnonzero(mask), own)
        return values

    def _predict(self, arm: int | None, covariates: Covariates, rows: Array, own_rows: bool) -> Array:
        if arm not in self._fitted:
            self._fitted[arm] = self._fit(arm)
        features, values, models = (
            self._features(arm, covariates, rows),
            np.zeros(len(rows)),
            iter(self._fitted[arm]),
        )
        for split in self.splits:
            for fold, model in zip(range(self.folds), models, strict=False):
                if not own_rows:
                    values += _predict_one(model, features) / self.folds
                elif (held := split[rows] == fold).any():
                    values[held] += _predict_one(model, features[held])
        if not np.isfinite(values).all():
            raise DataError("The outcome model predicted values that are missing or infinite. Use another.")
        return values / len(self.splits)

    @cached_property
    def _order(self) -> Array:
        return canonical_order(self.reference, self.sample, self.y)

    def _fit(self, arm: int | None) -> list[Any]:
        sample, rows = self.sample, self._order
        rows = rows if arm is None else rows[sample.treatment.codes[rows] == arm]
        rows = rows if sample.responded is None else rows[sample.responded[rows]]
        features, y, weights = (
            self._features(arm, sample.covariates, rows),
            self.y[rows],
            sample.weights[rows],
        )
        for split in self.splits:
            check_split(split[rows])
        masks = [split[rows] != fold for split in self.splits for fold in range(self.folds)]
        jobs = [
            delayed(_fit_one)(self.options, self.classifies, features[mask], y[mask], weights[mask])
            for mask in masks
        ]
        return in_parallel(jobs, self.options.n_jobs, "Cross-fitting")

    def _features(self, arm: int | None, covariates: Covariates, rows: Array) -> Any:
        frame = frame_for(
            takes_labels(self.options.outcome_model), None, self.reference.named(None), covariates.take(rows)
        )
        if arm is None and covariates.treatment is not None:
            frame["treatment" + "_" * ("treatment" in frame)] = covariates.treatment[rows]
        return frame if frame.shape[1] else frame.assign(constant=1.0)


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


def _predict_one(fitted: tuple[Any, Any], features: Any) -> Array:
    model, ends = fitted
    if isinstance(model, float):
        return np.full(len(features), model)
    if ends is None:
        return np.ravel(model.predict(features))
    return ends[0] + (ends[1] - ends[0]) * model.predict_proba(features)[:, 1]

"""What `model_riesz` may be."""

from typing import Any

import numpy as np
from sklearn.base import clone

from .._types import Array
from ..data import Treatment
from ..estimands import ATE, resolve_target
from ..weights import METHOD_NAMES, BalancingWeights
from .names import registered


def representer(
    given: Any, confounders: Any, T: Any, arms: Treatment, target: Any
) -> tuple[BalancingWeights, Array | None]:
    """The settings of the weights, and any base weights.

    Another package's representer gives those. They are then calibrated to balance the means, which the
    interval needs.
    """
    model = registered(given, "model_riesz", METHOD_NAMES)
    if isinstance(model, str | BalancingWeights):
        return BalancingWeights(model) if isinstance(model, str) else model, None
    if not hasattr(model, "predict") or hasattr(model, "predict_proba") or hasattr(model, "transform"):
        raise ValueError(
            "model_riesz must be the name of a method, a BalancingRiesz or another Riesz "
            f"representer, not {given!r}."
        )
    if len(arms.labels) != 2 or resolve_target(target) != ATE():
        raise ValueError("A representer from another package is taken to be that of the ATE of two arms.")
    model = clone(model, safe=False)
    model.fit(confounders, arms.codes)
    return BalancingWeights("entropy"), np.abs(np.ravel(model.predict(confounders, arms.codes)))

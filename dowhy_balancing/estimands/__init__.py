"""Estimands: for whom an effect is wanted, and which contrast. Give one as `target`."""

from typing import Any

import pandas as pd

from ..data.frames import as_pandas
from ..errors import unknown_name
from .average import ATC, ATE, ATO, ATT, NAMED, Contrast, QuantileEffect
from .base import ArmMean, Estimand, Evaluation
from .functionals import (
    AverageDerivative,
    DoseResponse,
    DoseShift,
    LinearFunctional,
    PolicyValue,
    TreatmentMean,
)
from .populations import EffectAt, TargetPopulation

__all__ = [
    "ATC",
    "ATE",
    "ATO",
    "ATT",
    "ArmMean",
    "AverageDerivative",
    "Contrast",
    "DoseResponse",
    "DoseShift",
    "EffectAt",
    "Estimand",
    "Evaluation",
    "LinearFunctional",
    "PolicyValue",
    "QuantileEffect",
    "TargetPopulation",
    "TreatmentMean",
    "resolve_target",
]


def resolve_target(target: Any) -> Estimand:
    """Turn whatever may be given as `target` into an estimand.

    Parameters
    ----------
    target
        "ate", "att", "atc" or "ato"; an `Estimand`; or a frame, which stands for a
        `TargetPopulation`.

    Returns
    -------
    Estimand
        One that no later change to the user's data can reach.

    Examples
    --------
    >>> from dowhy_balancing.estimands import resolve_target
    >>> resolve_target("att")
    ATT()
    """
    if isinstance(target, Estimand):
        return target.snapshot()
    if isinstance(target := as_pandas(target), pd.DataFrame):
        return TargetPopulation(target).snapshot()
    if not isinstance(target, str) or target.lower() not in NAMED:
        raise ValueError(unknown_name("target", target, NAMED))
    return NAMED[target.lower()]

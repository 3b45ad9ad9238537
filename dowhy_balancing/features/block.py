"""What a feature block is, before and after it has seen the data."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

from .._types import Array
from ..data import Covariates
from .reference import Reference

#: One number for every feature, or a mapping by covariate or by feature name.
PerFeature = float | Mapping[Any, float]


class Expansion(ABC):
    """A fitted block: a fixed list of functions of the covariates."""

    width: int
    #: Whether imbalance is measured in SMDs. Otherwise the features' own scale is part of the model.
    standardised: bool = False
    #: The block's own scale factor for each feature.
    scales: Array | float = 1.0

    @abstractmethod
    def read(self, covariates: Covariates, rows: Array) -> Array:
        """The features of these rows, as a new array."""

    @abstractmethod
    def labels(self) -> list[tuple[Hashable, tuple[Hashable, ...]]]:
        """The name of each feature, and the covariates that it is made from."""


@dataclass(frozen=True, kw_only=True)
class FeatureBlock(ABC):
    """A family of features, and how closely to balance them.

    Parameters
    ----------
    tolerance
        The imbalance that each feature may keep.
    penalty
        σ² of equation 11: imbalance is traded against the spread of the weights, and a larger value
        allows more. With neither this nor `tolerance`, the block takes the estimator's.
    """

    tolerance: PerFeature | None = None
    penalty: float | None = None

    @abstractmethod
    def fit(self, reference: Reference) -> Expansion:
        """Choose knots, landmarks and scales from the data."""

"""Kernel features, which stand for smooth functions of all the covariates together."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from .._types import Array
from ..data import Covariates, chunks
from .block import Expansion, FeatureBlock
from .reference import Reference, Standardiser


@dataclass(frozen=True, kw_only=True)
class Kernel(FeatureBlock):
    """`rank` Nyström features of exp(−‖x − x'‖² / 2p), on the standardised ranks of p covariates."""

    rank: int = 100

    def fit(self, reference: Reference) -> Expansion:
        return Nystroem(reference.ranks, _landmarks(reference, reference.ranks, self.rank))


def _landmarks(reference: Reference, standardiser: Standardiser, count: int) -> Array:
    """Rows spread evenly over their distance from the centre.

    A random draw would do as well, but this one ignores the order of rows and columns and their units.
    """
    sample = reference.sample
    tie_breaker = 1e-3 * reference.contrast[standardiser.columns]
    rows, key = np.arange(len(sample)), np.empty(len(sample))
    for part in chunks(len(key), len(standardiser.columns)):
        block = standardiser.read(sample.covariates, rows[part])
        key[part] = np.einsum("ij,ij->i", block, block) + block @ tie_breaker
    order = np.argsort(key)
    reached = np.cumsum(sample.weights[order])
    chosen = order[np.searchsorted(reached, (np.arange(count) + 0.5 - 1e-6) / count * reached[-1])]
    return standardiser.read(sample.covariates, np.unique(chosen))


class Nystroem(Expansion):
    def __init__(self, standardiser: Standardiser, landmarks: Array) -> None:
        self.standardiser = standardiser
        self.landmarks = landmarks
        values, vectors = np.linalg.eigh(self._kernel(landmarks))
        keep = values > 1e-9 * values[-1]
        self.projection = (vectors[:, keep] / np.sqrt(values[keep]))[:, ::-1].copy()
        self.width = self.projection.shape[1]

    def _kernel(self, points: Array) -> Array:
        width = max(points.shape[1], 1)
        exponent = points @ (self.landmarks.T / width)
        exponent -= np.einsum("ij,ij->i", points, points)[:, None] / (2 * width)
        exponent -= np.einsum("ij,ij->i", self.landmarks, self.landmarks) / (2 * width)
        return np.exp(exponent, out=exponent)

    def read(self, covariates: Covariates, rows: Array) -> Array:
        return self._kernel(self.standardiser.read(covariates, rows)) @ self.projection

    def labels(self) -> list[tuple[Hashable, tuple[Hashable, ...]]]:
        return [(f"kernel {j + 1}", ()) for j in range(self.width)]

"""The named kernels. Each maps two sets of standardised points to the matrix of their similarities."""

import numpy as np
from scipy.spatial.distance import cdist

from .._types import Array


def gaussian(a: Array, b: Array, bandwidth: float) -> Array:
    """exp(−‖x − x'‖² / (2 p bandwidth²))."""
    rate = 1 / (max(a.shape[1], 1) * bandwidth**2)
    # With two more columns, one product gives the whole exponent.
    left, right = (np.empty((a.shape[1] + 2, len(each))) for each in (a, b))
    left[2:], left[0], left[1] = a.T, 1.0, np.einsum("ij,ij->i", a, a)
    right[2:], right[0], right[1] = b.T, -0.5 * np.einsum("ij,ij->i", b, b), -0.5
    shorter = left if len(a) < len(b) else right
    shorter *= rate
    exponent = left.T @ right
    return np.exp(exponent, out=exponent)


def matern(a: Array, b: Array, bandwidth: float, smoothness: float) -> Array:
    """Matérn's kernel with ν = `smoothness` and length scale √p × bandwidth."""
    from sklearn.gaussian_process.kernels import Matern

    return Matern(np.sqrt(max(a.shape[1], 1)) * bandwidth, nu=smoothness)(a, b)


def sobolev(a: Array, b: Array) -> Array:
    """The kernel of the mixed Sobolev norm, for points in the unit cube."""
    product = np.ones((len(a), len(b)))
    for x, z in zip(np.pi * a.T.clip(0, 1), np.pi * b.T.clip(0, 1), strict=True):
        lower, upper = (
            np.minimum.outer(np.cosh(x), np.cosh(z)),
            np.minimum.outer(np.cosh(np.pi - x), np.cosh(np.pi - z)),
        )
        product *= lower * upper * (np.pi / np.sinh(np.pi))
    return product


def polynomial(a: Array, b: Array, degree: int) -> Array:
    """(1 + x·x' / p) to the power `degree`."""
    return (1 + a @ b.T / max(a.shape[1], 1)) ** degree


def linear(a: Array, b: Array) -> Array:
    return a @ b.T


def energy(a: Array, b: Array) -> Array:
    """‖x‖ + ‖x'‖ − ‖x − x'‖, whose squared imbalance is the energy distance."""
    similarity = cdist(a, b)
    np.subtract(np.linalg.norm(a, axis=1)[:, None], similarity, out=similarity)
    similarity += np.linalg.norm(b, axis=1)
    return similarity

"""Finds steps and bends that run at a slant across two columns, which products can only follow as a
staircase."""

from collections import Counter
from itertools import combinations

import numpy as np

from .._types import Array
from .search import beyond_chance
from .terms import Term, best_knots

#: How many pairs of columns are tried, and how many of their directions are kept.
_PAIRS, _KEPT = 6, 3
#: The angles that are tried, and then the turns from the best of them.
_ANGLES, _TURNS = np.radians(np.r_[15:90:15, 105:180:15]), np.radians(np.arange(-7.5, 8, 2.5))
#: Each direction has variance near one, so one set of knots serves them all.
_KNOTS = np.linspace(-2.5, 2.5, 101)
_FEWEST_ROWS = 20


def slants(columns: Array, terms: list[Term], residuals: Array, weights: Array, first: int) -> Array:
    """Combinations of two `columns` from `first` on, along which the residuals step or bend beyond chance."""
    used = (sorted({at for at, _, _ in term if at >= first}) for term in terms)
    counts, found = Counter(pair for each in used for pair in combinations(each, 2)), []
    noise = weights @ residuals**2 / len(residuals) + 1e-300
    # A staircase takes several terms in the same two columns.
    for pair in (list(pair) for pair, count in counts.most_common(_PAIRS) if count > 1):
        best = _ANGLES[_gains(columns[pair], _ANGLES, residuals, weights).argmax()]
        gains = _gains(columns[pair], best + _TURNS, residuals, weights) / noise
        direction, angle = np.zeros(len(columns)), best + _TURNS[gains.argmax()]
        direction[pair] = np.cos(angle), np.sin(angle)
        found.append((gains.max(), direction))
    kept = [
        direction
        for gain, direction in sorted(found, key=lambda each: -each[0])
        if gain > 2 * beyond_chance(_PAIRS)
    ]
    return np.reshape(kept[:_KEPT], (-1, len(columns)))


def _gains(pair: Array, angles: Array, residuals: Array, weights: Array) -> Array:
    values = (np.c_[np.cos(angles), np.sin(angles)] @ pair).astype(np.float32)
    bins = np.ceil((values - _KNOTS[0]) / (_KNOTS[1] - _KNOTS[0])).clip(0, len(_KNOTS)).astype(np.uint8)
    constant, pairs = (
        np.ones((1, len(residuals)), np.float32),
        np.c_[np.zeros(len(angles), dtype=int), : len(angles)],
    )
    knots = np.tile(_KNOTS, (len(angles), 1))
    return best_knots(constant, pairs, values, bins, knots, residuals, weights, _FEWEST_ROWS)[0].max(axis=1)

"""Picks the columns for an outcome regression, when there are too many to use them all."""

from collections.abc import Callable

import numpy as np

from .._types import Array
from ..features.adaptive import TermExpansion
from ..features.design import CentredDesign
from ..features.means import Identity
from ..partitions import is_partitioned, refusal
from ..solver import Design
from ..solver.concentration import effective_size

#: The most columns that a regression takes from one block, and from a block of kernel features.
_MOST, _MOST_ORDERED = 1200, 400
#: How many of the most promising columns one round of selection looks at closely.
_SHORTLIST = 16


def regression_columns(
    design: CentredDesign, y: Array, weights: Array, imbalances: Callable[[], Array], by_arm: bool
) -> list[Array]:
    """The columns to leave unpenalised, followed by the groups whose coefficients need a prior.

    They are the means, the terms that predict the treatment, and whatever is balanced exactly. Curves that
    are balanced loosely are left to the outcome model, unless there are no arms: then the dose has its part
    in every feature.
    """
    basis, room = design.basis, len(y) // 2
    free, groups, wide = [np.zeros(1, dtype=int)], [], []
    for part in basis.parts:
        columns = np.flatnonzero(basis.factor[part.span]) + part.span.start
        loose, linear = basis.limits.loose[columns], isinstance(part.expansion, Identity | TermExpansion)
        if len(exact := columns[~loose]) <= room:
            free.append(exact)
            columns, room = columns[loose], room - len(exact)
        if not linear and by_arm:
            continue
        if len(columns) <= linear * min(room // 2, _MOST):
            free.append(columns)
            room -= len(columns)
        elif part.expansion.ordered:
            groups.append(columns[:_MOST_ORDERED])
        elif linear or len(columns) > _MOST:
            wide.append(columns)
        else:
            groups.append(columns)

    chosen = np.concatenate(free)
    if wide:
        if is_partitioned(y):
            raise refusal("An interval with so many features for its rows")
        chosen = forward_select(design, y, weights, np.sort(chosen), np.concatenate(wide))
        priority = imbalances()
        for columns in wide:
            rest = np.setdiff1d(columns, chosen)
            groups.append(rest[np.argsort(-priority[rest], kind="stable")[: _MOST // 2]])
    return [chosen, *(group for group in groups if len(group))]


def forward_select(design: Design, y: Array, weights: Array, start: Array, candidates: Array) -> Array:
    """Add to the columns `start` while the best of `candidates` has t² above 2 log(their number)."""
    size = effective_size(weights)
    roots = np.sqrt(weights / weights.sum())
    left, values, _ = np.linalg.svd(design.take(start) * roots[:, None], full_matrices=False)
    span = left[:, values > 1e-9 * values[0]]
    residuals = roots * y - span @ (roots * y @ span)
    floor = 1e-20 * (roots * y) @ (roots * y)
    threshold, chosen = 2 * np.log(max(len(candidates), 2)), list(start)
    candidates = np.setdiff1d(candidates, start)
    found = True
    while found and len(candidates) and span.shape[1] < size / 2 and residuals @ residuals > floor:
        scores = np.abs(design.sums(roots * residuals))[candidates]
        shortlist = np.sort(candidates[np.argsort(-scores, kind="stable")[:_SHORTLIST]])
        block = design.take(shortlist) * roots[:, None]
        block -= span @ (span.T @ block)
        found = False
        while span.shape[1] < size / 2:
            lengths = np.einsum("ij,ij->j", block, block)
            gains = np.where(lengths > 1e-12, (residuals @ block) ** 2 / np.maximum(lengths, 1e-12), 0.0)
            best = gains.argmax()
            if gains[best] * (size - span.shape[1] - 1) <= threshold * max(
                residuals @ residuals - gains[best], floor
            ):
                break
            direction = block[:, best] / np.sqrt(lengths[best])
            span, residuals = np.c_[span, direction], residuals - direction * (direction @ residuals)
            block -= np.outer(direction, direction @ block)
            chosen.append(shortlist[best])
            found = True
        candidates = np.setdiff1d(candidates, chosen)
    return np.array(chosen)

"""Rubin's rules, for the results of one analysis on several imputed data sets."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..diagnostics.evidence import Evidence
from ..inference.arithmetic import Ratio, bounded
from ..inference.effect import Effect
from ..inference.effects import Effects
from ..inference.estimates import Errors, Estimates


def pool(effects: Iterable[Any], dof: float | None = None) -> Any:
    """Combine the results of one analysis on several imputed data sets, by Rubin's rules.

    Fit the weights afresh on each data set, and impute with the treatment and the outcome among the
    predictors. Ratios are pooled on the log scale.

    Parameters
    ----------
    effects
        Two or more of `Effect`, of `Effects` with the same labels, or of our DoWhy estimates.
    dof
        The degrees of freedom that complete data would have. By default, the effects' own.

    Returns
    -------
    Effect or Effects
        With Barnard and Rubin's degrees of freedom. The summary has the fraction of missing
        information.

    References
    ----------
    Rubin (1987). Barnard and Rubin (1999).

    Examples
    --------
    >>> import numpy as np
    >>> from dowhy_balancing import BalancingWeights, pool
    >>> rng = np.random.default_rng(0)
    >>> X, t = rng.normal(size=(400, 2)), rng.integers(2, size=400)
    >>> y, gaps = 2 * t + rng.normal(size=400), rng.random((400, 2)) < 0.1
    >>> filled = [np.where(gaps, rng.normal(size=X.shape), X) for _ in range(5)]
    >>> round(pool(BalancingWeights("entropy").fit(each, t).effect(y) for each in filled).value)
    2
    """
    results = (
        []
        if isinstance(effects, Effects)
        else [getattr(each, "effects", getattr(each, "effect", each)) for each in effects]
    )
    if len(results) < 2 or not any(
        all(isinstance(each, kind) for each in results) for kind in (Effect, Effects)
    ):
        raise ValueError(
            "pool needs a list with one result for each of two or more imputations: all Effect, or "
            "all Effects."
        )
    if dof is not None and not dof > 0:
        raise ValueError(f"dof must be above zero, not {dof!r}.")
    return _pool_each(results, dof) if isinstance(results[0], Effects) else _pool_one(results, dof)


def _pool_one(effects: Sequence[Effect], dof: float | None) -> Effect:
    first = effects[0]
    for each in effects:
        if (type(each), each.title, each._details.get("Treatment")) != (
            type(first),
            first.title,
            first._details.get("Treatment"),
        ):
            raise ValueError(
                f"These are not the same analysis: {first.title}, and {each.title}. Run one analysis "
                "on every imputation."
            )
    is_ratio = isinstance(first, Ratio)
    found = _rubin([each.estimates if is_ratio else bounded(each).natural for each in effects], dof)
    between = (1 + 1 / len(effects)) * np.var(
        [(each.estimates if is_ratio else each.natural).values[0] for each in effects], ddof=1
    )
    share, extra = between / (found.variance[0] or 1.0), 2 / (found.dof[0] + 3)
    lines = {"Imputations": f"{len(effects):,}", "Missing information": f"{share + (1 - share) * extra:.1%}"}
    pooled = (Ratio if is_ratio else Effect)(found, f"{first.title}, pooled over imputations", lines)
    pooled.null, pooled.bounds, pooled.is_level = first.null, first.bounds, first.is_level
    pooled.scale = first.scale
    if isinstance(first.evidence, Evidence):
        pooled.evidence = replace(first.evidence, designs=(*first.evidence.designs, "imputation"), figures={})
    if all("arms" in vars(each) or (each.source and each.source.has_arms) for each in effects):
        pooled.arms = _pool_each([each.arms for each in effects], dof)
    return pooled


def _pool_each(tables: Sequence[Effects], dof: float | None) -> Effects:
    first = tables[0]
    if any(set(each.index) != set(first.index) for each in tables):
        raise ValueError(
            "The imputations' results have different labels. Make any subgroups or bins the same in each."
        )
    results: dict[Hashable, Effect | str] = {}
    for label in first.index:
        reasons = [each.failures[label] for each in tables if label in each.failures]
        results[label] = (
            f"In {len(reasons)} imputations: {reasons[0]}"
            if reasons
            else _pool_one([each[label] for each in tables], dof)
        )
    pooled = Effects(f"{first.title}, pooled over imputations", first.names, results)
    if len(pooled):
        picks = [
            np.array([[one == other for one in each] for other in pooled], dtype=float) for each in tables
        ]
        pooled._joint = _rubin(
            [each._joint.contrast(pick) for each, pick in zip(tables, picks, strict=True)], dof
        )
    return pooled


def _rubin(several: Sequence[Estimates], dof: float | None) -> Estimates:
    """Several estimates together have the fewest degrees of freedom that any of them has."""
    count, errors, values = (
        len(several),
        [each.errors for each in several],
        np.array([each.values for each in several]),
    )
    between = (1 + 1 / count) * np.atleast_2d(np.cov(values.T))
    total = np.mean([each.covariance for each in errors], axis=0) + between
    share = between.diagonal() / total.diagonal().clip(min=1e-300)
    inverse = np.mean([1 / each.dof for each in several], axis=0) if dof is None else 1 / dof
    with np.errstate(divide="ignore"):
        observed = (1 + 3 * inverse) / (1 + inverse) * inverse / (1 - share).clip(min=1e-12)
        most_dof = float(np.min(1 / (share**2 / (count - 1) + observed)))
    sides = [each.sides for each in errors if each.sides is not None]
    bias = np.mean([each.bias for each in errors], axis=0)
    return Estimates.of(
        values.mean(axis=0),
        Errors(None, total, bias, 0 * total, (), most_dof, np.sum(sides, axis=0) / count if sides else None),
    )

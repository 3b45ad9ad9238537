"""Regions of the covariates that a reader can take in, such as `age > 60 and nodes <= 0`."""

from ..data import Covariates
from .training import Layout

#: A position in a layout, a threshold, and whether the region lies above it.
Condition = tuple[int, float, bool]


def describe(rule: tuple[Condition, ...], layout: Layout, covariates: Covariates) -> str:
    """In the covariates' own units. Of two conditions on the same side of one column, the later is the
    tighter."""
    texts = {}
    for at, threshold, above in rule:
        column, is_above = layout.columns[at], above == (layout.signs[at] > 0)
        name, value = covariates.names[column], layout.raw(at, threshold) + covariates.origin[column]
        if layout.two_valued[at] and 0 < value < 1:
            texts[at, above] = f"{name} = {is_above:d}"
        else:
            texts[at, above] = f"{name} {'>' if is_above else '<='} {value:.6g}"
    return " and ".join(texts.values())

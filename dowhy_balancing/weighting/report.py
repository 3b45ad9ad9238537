"""What a user is told about a set of weights."""

import numpy as np
import pandas as pd

from ..diagnostics.balance import arm_means, standardised_differences
from ..inference.concentration import effective_size
from .weighting import Weighting


def title(weighting: Weighting) -> str:
    return f"{weighting.estimand.name} by balancing weights (method={weighting.recipe.name!r})"


def details(weighting: Weighting) -> dict[str, str]:
    """The lines of a summary that describe the weights."""
    sample = weighting.sample
    sizes = [
        f"{effective_size(arm.shares):,.1f} of {len(arm.rows):,} {sample.treatment.describe(arm.arm)}"
        for arm in weighting.arms
    ]
    lines = {"Effective sample": ", ".join(sizes)}
    if names := sample.covariates.names:
        before, after = (
            np.abs(standardised_differences(sample, means, weighting.focal))
            for means in (sample.moments.mean, arm_means(sample, weighting.weights))
        )
        now = f"{after.max():.2g} ({names[after.argmax()]})" if after.max() >= 1e-7 else "0 (exact balance)"
        lines["Worst SMD"] = f"{now}, from {before.max():.2g} ({names[before.argmax()]}) before weighting"
    if negative := np.count_nonzero(weighting.weights < 0):
        lines["Negative weights"] = f"{negative:,} rows, so the estimate extrapolates"
    for part in (
        weighting.basis.parts
        if weighting.recipe.name != "auto" and not weighting.recipe.method.transport
        else ()
    ):
        if note := part.expansion.note:
            lines[type(part.block).__name__] = note
    return lines


def dual_table(weighting: Weighting) -> pd.DataFrame:
    basis, treatment = weighting.basis, weighting.sample.treatment
    found = {treatment.describe(arm.arm): arm.dual.solution for arm in weighting.arms if arm.dual}
    if weighting.joint and len(weighting.joint.solution.theta) == basis.width:
        found = {"both": weighting.joint.solution}
    if not found:
        raise AttributeError(f"method={weighting.recipe.name!r} has no dual variable for each feature here.")
    names = [name for name, _ in basis.labels[1:]]
    tables = [
        pd.DataFrame({"feature": names, "arm": arm, "dual": each.theta[1:], "imbalance": each.imbalance[1:]})
        for arm, each in found.items()
    ]
    return pd.concat(tables).sort_values(
        "dual", key=np.abs, ascending=False, kind="stable", ignore_index=True
    )

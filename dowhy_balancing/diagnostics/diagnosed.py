"""The diagnostics that every fitted estimator has."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import pandas as pd

from ..errors import listing
from ..solver.concentration import effective_size
from ..weighting.weighting import Weighting
from .report import dual_table
from .table import full_table, read_other_weights


class Diagnosed(ABC):
    @abstractmethod
    def _weighting(self) -> Weighting:
        """The weights to diagnose."""

    def _single(self, purpose: str = "This") -> Weighting:
        """The same, for a use that needs them in memory."""
        return self._weighting().in_memory(purpose)

    def balance_table(self, extra: Any = None, by: Any = None, compare: Any = None) -> pd.DataFrame:
        """One row for each covariate or level: SMD, variance ratio, KS distance and means, before and after.

        For a dose it has correlations. For a target that compares no two arms, it has the SMD between the
        weighted rows and their target.

        Parameters
        ----------
        extra
            More rows: a frame of columns that were not balanced, or a formula or feature blocks.
        by
            A column or frame, to get the table within each of its subgroups under these same weights.
        compare
            Weights from elsewhere, or a mapping of several by name, to show beside these.
        """
        weighting = self._weighting()
        sample = weighting.sample
        if weighting.compares:
            others = {} if compare is None else read_other_weights(sample, compare)
            if "after" in others:
                raise ValueError("The name 'after' is taken by this fit's weights. Choose another.")
            return full_table(sample, {"after": weighting.weights, **others}, weighting.focal, extra, by)
        if not (extra is None and by is None and compare is None):
            raise ValueError(
                f"extra, by and compare need two arms to compare, which the {weighting.estimand.name} lacks."
            )
        index = pd.Index(sample.covariates.names, name="covariate", tupleize_cols=False)
        return pd.DataFrame(
            {"smd_before": weighting.gaps(weighted=False), "smd_after": weighting.gaps()}, index
        )

    def weights_summary(self) -> pd.DataFrame:
        """For each arm: its effective size, its largest weights, and the constraints that cost it the most.

        `overlap_divergence` is the mean square of the density ratio that the weights estimate.
        """
        weighting, rows = self._single("weights_summary"), {}
        sample = weighting.sample
        duals = dual_table(weighting) if any(arm.dual for arm in weighting.arms) else None
        for arm in weighting.arms:
            name = sample.describe(arm.arm)
            shares = arm.values if arm.is_normalised else np.abs(arm.values) / np.abs(arm.values).sum()
            before = sample.weights[arm.rows] / sample.weights[arm.rows].sum()
            costly = (
                []
                if duals is None or arm.dual is None
                else duals[(duals["dual"] != 0) & ((duals["arm"] == name) | (arm.arm is None))]["feature"]
            )
            rows[name] = {
                "rows": len(shares),
                "effective_size": effective_size(shares),
                "largest_weight": shares.max() * len(shares),
                "share_of_top_1%": np.sort(shares)[-max(len(shares) // 100, 1) :].sum(),
                "zero_or_negative": np.count_nonzero(arm.values <= 0),
                "overlap_divergence": shares @ (shares / before),
                "costliest": listing([each for each in costly if not str(each).startswith("kernel ")][:3]),
            }
        return pd.DataFrame.from_dict(rows, "index").rename_axis("arm")

"""The diagnostics that every fitted estimator has."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..errors import listing
from ..solver.concentration import effective_size
from ..weighting.weighting import Weighting
from .summaries import dual_table
from .table import read_other_weights, stage_table, table_of
from .table_one import table_one


class Diagnosed(ABC):
    @abstractmethod
    def _weighting(self) -> Weighting:
        """The weights to diagnose."""

    def _single(self, purpose: str = "This") -> Weighting:
        """The same, for a use that needs them in memory."""
        return self._weighting().in_memory(purpose)

    def balance_table(self, extra: Any = None, by: Any = None, compare: Any = None) -> pd.DataFrame:
        """Tabulate each covariate's balance, before and after weighting.

        Parameters
        ----------
        extra
            More rows: a frame of columns that were not balanced, or a formula or feature blocks.
        by
            A column or frame, to get the table within each of its subgroups under these same
            weights.
        compare
            Weights from elsewhere, or a mapping of several by name, to show beside these.

        Returns
        -------
        DataFrame
            A row for each covariate or level, with its SMD, variance ratio, KS distance and means.
            For a dose it has correlations. For a target that compares no two arms, it has the SMD
            between the weighted rows and their target. With several arms, or another population as the
            target, each measure is for the two that are furthest apart.

        Examples
        --------
        >>> import numpy as np
        >>> from dowhy_balancing import BalancingWeights
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> fit = BalancingWeights("entropy").fit(X, t)
        >>> fit.balance_table()["smd_after"].abs().round(3).tolist()
        [0.0, 0.0, 0.0]
        """
        weighting = self._weighting()
        sample = weighting.sample
        if weighting.compares:
            others = {} if compare is None else read_other_weights(sample, compare)
            if "after" in others:
                raise ValueError("The name 'after' is taken by this fit's weights. Choose another.")
            return table_of(weighting, others, extra, by)
        if not (extra is None and by is None and compare is None):
            raise ValueError(
                f"extra, by and compare need two arms to compare, which the {weighting.estimand.name} lacks."
            )
        return stage_table(weighting)

    def table_one(
        self, labels: Mapping[Hashable, str] | None = None, median: Sequence[Hashable] | bool = ()
    ) -> pd.DataFrame:
        """Describe each arm before and after weighting, as a paper's first table does.

        Parameters
        ----------
        labels
            What to call each covariate or arm, by its name or value.
        median
            The covariates to give as median [IQR], in place of mean (SD); or True for all.

        Returns
        -------
        DataFrame
            Of text. Its `to_latex`, `to_excel` and `to_html` keep every name as plain text.

        Examples
        --------
        >>> import numpy as np
        >>> from dowhy_balancing import BalancingWeights
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
        >>> fit = BalancingWeights("entropy").fit(X, t)
        >>> fit.table_one({"x0": "Age"}).index[2]
        ('Age', 'mean (SD)')
        """
        return table_one(self._single("Table 1"), labels or {}, median)

    def weights_summary(self) -> pd.DataFrame:
        """Tabulate each arm's effective size, largest weights and costliest constraints.

        Returns
        -------
        DataFrame
            A row for each arm. `overlap_divergence` is the mean square of the density ratio that
            the weights estimate.

        Examples
        --------
        >>> import numpy as np
        >>> from dowhy_balancing import BalancingWeights
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> fit = BalancingWeights("entropy").fit(X, t)
        >>> table = fit.weights_summary()
        >>> bool((table["effective_size"] < table["rows"]).all())
        True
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

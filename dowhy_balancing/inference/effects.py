"""Several effects side by side: by subgroup, by outcome, or along a curve."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from html import escape
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc, fdtrc, ndtr, ndtri

from .._types import Array
from ..errors import check_names, listing
from .arithmetic import Ratio, bounded
from .effect import NORMAL_DOF, Effect, on_its_scale
from .estimates import Estimates
from .reportable import Reportable, Writer
from .summary import Report, Summary

#: So many draws give a critical value to about half a percent.
_DRAWS = 40_000
#: A direction with less than this share of the largest variance has none but for rounding.
_RANK_TOLERANCE = 1e-10


def simultaneous_level(covariance: Array, level: float) -> tuple[float, Array]:
    """The level at which normal intervals all cover at once with probability `level`; and draws of the
    largest standardised error, in order (Montiel Olea and Plagborg-Møller, 2019)."""
    spread = np.sqrt(covariance.diagonal().clip(min=1e-300))
    variances, directions = np.linalg.eigh(covariance / np.outer(spread, spread))
    root = (directions * np.sqrt(variances.clip(min=0))) @ directions.T
    largest = np.sort(np.abs(np.random.default_rng(0).normal(size=(_DRAWS, len(root))) @ root).max(axis=1))
    return float(
        np.clip(2 * ndtr(np.quantile(largest, level)) - 1, level, 1 - (1 - level) / len(root))
    ), largest


@dataclass(frozen=True, repr=False)
class EqualityTest(Report):
    """A Wald test that several effects are equal, as `Effects.equality_test` returns it.

    Attributes
    ----------
    statistic : float
        Wald's statistic.
    rank : int
        Its degrees of freedom.
    p_value : float
        For the hypothesis that the effects are equal.
    left_out : int
        How many effects had no estimate, and so no part in the test.

    Examples
    --------
    >>> import numpy as np
    >>> from dowhy_balancing import BalancingWeights
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(400, 3))
    >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
    >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
    >>> fit = BalancingWeights("entropy").fit(X, t)
    >>> effects = fit.effect_by(y, np.where(X[:, 1] > 0, "high", "low"), variance="sandwich")
    >>> effects.equality_test().rank
    1
    """

    statistic: float
    #: Its degrees of freedom.
    rank: int
    p_value: float
    #: How many effects had no estimate, and so no part in it.
    left_out: int = 0
    #: The degrees of freedom of its covariance.
    dof: float = np.inf
    title: str = "Test that the effects are equal"

    def summary(self) -> Summary:
        """Report the statistic, its rank and the p-value.

        Returns
        -------
        Summary
            A string, which shows as a table in a notebook.

        Examples
        --------
        >>> import numpy as np
        >>> from dowhy_balancing import BalancingWeights
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
        >>> fit = BalancingWeights("entropy").fit(X, t)
        >>> effects = fit.effect_by(y, np.where(X[:, 1] > 0, "high", "low"), variance="sandwich")
        >>> effects.equality_test().summary().splitlines()[0]
        'Test that the effects are equal'
        """
        lines = {
            "Wald statistic": f"{self.statistic:.3g}, of rank {self.rank}",
            "p-value": f"{self.p_value:.2g}"
            + f", by an F test with {self.dof:,.1f} degrees of freedom" * (self.dof < NORMAL_DOF),
        }
        left_out = {"Left out": f"{self.left_out} with no estimate"} if self.left_out else {}
        return Summary.of(self.title, lines | left_out)


class Effects(Reportable, Mapping[Hashable, Effect]):
    """A mapping of labels to `Effect`s: by subgroup, outcome, arm, term or dose.

    It iterates over the labels that have an estimate, and knows their joint covariance.

    Attributes
    ----------
    failures : dict
        The reason, for each label that has no estimate.
    index : Index
        Every label, with or without an estimate.
    names : list
        What the labels are labels of.
    title : str
        What was estimated.

    Examples
    --------
    >>> import numpy as np
    >>> from dowhy_balancing import BalancingWeights
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(400, 3))
    >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
    >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
    >>> fit = BalancingWeights("entropy").fit(X, t)
    >>> effects = fit.effect_by(y, np.where(X[:, 1] > 0, "high", "low"), variance="sandwich")
    >>> {label: round(effects[label].value) for label in sorted(effects)}, effects.failures
    ({'high': 2, 'low': 2}, {})
    """

    def __init__(
        self, title: str, names: Sequence[Hashable], results: Mapping[Hashable, Effect | str]
    ) -> None:
        self.title = title
        self.names = list(names)
        self._results = dict(results)
        self.failures = {label: each for label, each in results.items() if isinstance(each, str)}

    def __getitem__(self, label: Hashable) -> Effect:
        result = self._results[label]
        if isinstance(result, str):
            raise KeyError(f"{label!r} has no estimate. {result}")
        return result

    def __iter__(self) -> Iterator[Hashable]:
        return (label for label in self._results if label not in self.failures)

    def __len__(self) -> int:
        return len(self._results) - len(self.failures)

    @property
    def index(self) -> pd.Index:
        """Every label, with or without an estimate."""
        if len(self.names) > 1:
            return pd.MultiIndex.from_tuples(list(self._results), names=self.names)
        return pd.Index(list(self._results), name=self.names[0], tupleize_cols=False)

    @property
    def scale(self) -> str:
        """What kind of number they are, such as "difference" or "odds ratio"."""
        scales = {each.scale for each in self.values()}
        return scales.pop() if len(scales) == 1 else "estimate"

    def _evidence(self) -> Writer:
        if self.evidence is None and len(self) and all(each.evidence for each in self.values()):
            first = next(iter(self.values()))._evidence()
            return first.beside(
                {f"{listing(self.names)} = {label}": each._evidence() for label, each in self.items()}
            )
        return super()._evidence()

    @cached_property
    def _joint(self) -> Estimates:
        """On the scale where their intervals are symmetric."""
        if not len(self):
            raise ValueError("None of these effects has an estimate.")
        return Estimates.join(
            [bounded(each).estimates if self._are_ratios else bounded(each).natural for each in self.values()]
        )

    @property
    def _are_ratios(self) -> bool:
        return all(isinstance(each, Ratio) for each in self.values())

    def cov(self) -> pd.DataFrame:
        """Compute the joint covariance of the estimates, with any estimated bias included.

        Returns
        -------
        DataFrame
            A row and a column for each label that has an estimate. The diagonal holds the squared
            standard errors. Ratios are on their own scale, and not on that of their logarithms.

        Examples
        --------
        >>> import numpy as np
        >>> from dowhy_balancing import BalancingWeights
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
        >>> fit = BalancingWeights("entropy").fit(X, t)
        >>> effects = fit.effect_by(y, np.where(X[:, 1] > 0, "high", "low"), variance="sandwich")
        >>> effects.cov().shape
        (2, 2)
        """
        joint, index = self._joint, self.index[[label in self for label in self._results]]
        return pd.DataFrame((joint.each(np.exp, np.exp) if self._are_ratios else joint).cov(), index, index)

    def contrast(self, weights: Mapping[Hashable, float]) -> Effect:
        """Estimate a linear combination of the effects, allowing for their covariance.

        Parameters
        ----------
        weights
            The coefficient of each label. Those left out have zero.

        Returns
        -------
        Effect
            The combination. For ratios it is taken of their logarithms, and is itself a `Ratio`.

        Examples
        --------
        >>> import numpy as np
        >>> from dowhy_balancing import BalancingWeights
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
        >>> fit = BalancingWeights("entropy").fit(X, t)
        >>> effects = fit.effect_by(y, np.where(X[:, 1] > 0, "high", "low"), variance="sandwich")
        >>> round(effects.contrast({"high": 1, "low": -1}).value)
        0
        """
        check_names("label", weights.keys(), self._results)
        for label in self.failures.keys() & weights.keys():
            raise ValueError(f"{label!r} has no estimate. {self.failures[label]}")
        estimates = self._joint.contrast([float(weights.get(label, 0.0)) for label in self])
        terms = listing(f"{weight:+g} × {label}" for label, weight in weights.items())
        return (Ratio if self._are_ratios else Effect)(estimates, f"{self.title}: {terms}")

    def equality_test(self) -> "EqualityTest":
        """Test that all the effects are equal, by Wald's statistic with a small-sample F reference.

        Ratios are compared by their logarithms. Labels with no estimate are left out.

        Returns
        -------
        EqualityTest
            With `statistic`, `rank` and `p_value`.

        References
        ----------
        Tipton and Pustejovsky (2015).

        Examples
        --------
        >>> import numpy as np
        >>> from dowhy_balancing import BalancingWeights
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
        >>> fit = BalancingWeights("entropy").fit(X, t)
        >>> effects = fit.effect_by(y, np.where(X[:, 1] > 0, "high", "low"), variance="sandwich")
        >>> effects.equality_test().p_value > 0.01
        True
        """
        if len(self) < 2:
            raise ValueError("A test of equality needs two or more estimates.")
        # Each against the mean, so that their order has no say.
        differences = self._joint.contrast(np.eye(len(self)) - 1 / len(self))
        variances, directions = np.linalg.eigh(differences.cov())
        varies = variances > _RANK_TOLERANCE * max(variances[-1], 0.0)
        rank, dof = max(int(varies.sum()), 1), min(float(differences.dof.min()), NORMAL_DOF)
        wald = float(((differences.values @ directions[:, varies]) ** 2 / variances[varies]).sum())
        # Hotelling's scaling, as the covariance is itself an estimate (Tipton and Pustejovsky, 2015).
        left = max(dof - rank + 1, 1.0)
        p_value = chdtrc(rank, wald) if dof == NORMAL_DOF else fdtrc(rank, left, wald / rank * left / dof)
        return EqualityTest(wald, rank, float(p_value), len(self.failures), dof)

    def to_frame(self, level: float = 0.95, simultaneous: bool = False) -> pd.DataFrame:
        """Tabulate the estimates, with their intervals and p-values.

        Parameters
        ----------
        level
            The coverage of the intervals.
        simultaneous
            Whether the intervals cover all the effects at once, as a sup-t band. The p-values are
            then adjusted to match.

        Returns
        -------
        DataFrame
            A row for each label. One with no estimate is blank, and has the reason under `note`.

        References
        ----------
        Montiel Olea and Plagborg-Møller (2019).

        Examples
        --------
        >>> import numpy as np
        >>> from dowhy_balancing import BalancingWeights
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(400, 3))
        >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
        >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
        >>> fit = BalancingWeights("entropy").fit(X, t)
        >>> effects = fit.effect_by(y, np.where(X[:, 1] > 0, "high", "low"), variance="sandwich")
        >>> list(effects.to_frame(simultaneous=True))
        ['estimate', 'std_error', 'lower', 'upper', 'p_value']
        """
        adjusts = simultaneous and len(self) > 1 and 0 < level < 1
        if adjusts:
            level, largest = simultaneous_level(self._joint.errors.covariance, level)
        rows = [{} if isinstance(each, str) else each._row(level) for each in self._results.values()]
        columns = dict.fromkeys(
            ["estimate", "std_error", "lower", "upper", "p_value", *(name for row in rows for name in row)]
        )
        frame = pd.DataFrame(rows, index=self.index, columns=list(columns), dtype=float)
        if adjusts:
            own = frame["p_value"]
            frame["p_value"] = np.clip(
                1 - np.searchsorted(largest, -ndtri(own / 2)) / _DRAWS, own, len(self) * own
            )
        if self.failures:
            frame["note"] = [self.failures.get(label, "") for label in self._results]
        return on_its_scale(frame, self.scale)

    def __getstate__(self) -> dict[str, Any]:
        """With their covariance, which could not be worked out later."""
        state = dict(vars(self))
        state.pop("_joint", None)
        state.pop("evidence", None)
        with suppress(ValueError):  # They may have none.
            _ = self._joint.errors
            state["_joint"] = self._joint
        # A reason can name the values that a small subgroup has.
        failures = dict.fromkeys(self.failures, "The reason is not saved.")
        return {**state, "failures": failures, "_results": self._results | failures}

    def __repr__(self) -> str:
        return f"{self.title}\n{self.to_frame().to_string(float_format='{:.4g}'.format, na_rep='')}"

    def _repr_html_(self) -> str:
        table = self.to_frame().to_html(float_format="{:.4g}".format, na_rep="", escape=True)
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(self.title)}</p>{table}</div>'

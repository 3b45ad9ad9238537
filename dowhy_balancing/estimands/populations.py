"""Contrasts averaged over a population other than the sample (Ben-Michael and others, 2021)."""

import copy
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import resample

from ..data import Population, TreatedSample
from ..data.frames import as_pandas
from ..data.vectors import aligned, describe, read_weights
from ..errors import DataError, listing
from .average import Contrast
from .descriptions import descriptions, named_in
from .tilting import tilted_to_means, tilted_to_rows

#: A bandwidth so narrow that only equal values are near.
_EXACT = 1e-6


@dataclass(frozen=True, eq=False)
class TargetPopulation(Contrast):
    """The average effect in another population, given by its rows or by published means.

    Parameters
    ----------
    data, weights
        Its covariates, and their sampling weights if any.
    means
        Its means by covariate. A category takes a mapping of levels to shares. The population is then the
        sample, tilted as little as possible to have these means, which are taken as exact.
    sampled
        Whether `data` is a sample from the population, whose sampling error the interval should include.
    on
        The covariates that `data` describes, if it lacks the others. The population is then the sample,
        tilted to have their distribution in `data`.

    References
    ----------
    Ben-Michael, Feller, Hirshberg and Zubizarreta (2021), equation 29. Signorovitch and others
    (2010), for published means.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from dowhy_balancing import BalancingWeights
    >>> from dowhy_balancing.estimands import TargetPopulation
    >>> rng = np.random.default_rng(0)
    >>> X = pd.DataFrame({"age": rng.normal(40, 10, 400), "income": rng.normal(size=400)})
    >>> t = (X["income"] + rng.logistic(size=400) > 0).astype(int)
    >>> fit = BalancingWeights("entropy", TargetPopulation(means={"age": 45})).fit(X, t)
    >>> round(float(np.average(X["age"], weights=fit.weights_)))
    45
    """

    data: Any = None
    means: Mapping[Hashable, Any] | pd.Series | None = None
    weights: Any = None
    sampled: bool = True
    on: Sequence[Hashable] | None = None

    def __post_init__(self) -> None:
        if (self.data is None) == (self.means is None):
            raise ValueError("Give a TargetPopulation either data or means.")

    @property
    def name(self) -> str:
        return "effect in the target population" + (f" (matched on {listing(self.on)})" if self.on else "")

    @property
    def varies_by_row(self) -> bool:
        return self.data is None

    def reads(self, names: Sequence[Hashable]) -> list[Hashable]:
        if self.means is not None:
            return named_in(self.means.keys(), names)
        described = self.on or getattr(as_pandas(self.data), "columns", ())
        return [name for name in names if name in described]

    def snapshot(self) -> "TargetPopulation":
        return copy.deepcopy(self)

    def resampled(self) -> "TargetPopulation":
        if self.data is None or not self.sampled:
            return self
        data = as_pandas(self.data)
        drawn = resample(np.arange(np.shape(data)[0]))
        weights = None if self.weights is None else np.asarray(self.weights)[drawn]
        return replace(
            self, data=data.iloc[drawn] if hasattr(data, "iloc") else np.asarray(data)[drawn], weights=weights
        )

    def population(self, sample: TreatedSample) -> Population:
        if self.means is not None:
            return tilted_to_means(sample, dict(self.means))
        own = sample.covariates if self.on is None else sample.covariates.only(self.on)
        covariates = own.encode(
            self.data, "If that is intended, name the others in TargetPopulation(on=...)."
        )
        weights = np.ones(len(covariates))
        if self.weights is not None:
            vector = aligned(self.weights, "target's weight", len(covariates), covariates.index)
            weights = read_weights(vector, describe("target's weight", vector))
        if not weights.sum() > 0:
            raise DataError("The target population has no rows with any weight.")
        rows = np.arange(len(covariates))
        given = Population(covariates, rows, weights / weights.sum(), internal=False, sampled=self.sampled)
        return given if own.width == sample.covariates.width else tilted_to_rows(sample, own, given)


@dataclass(frozen=True, eq=False)
class EffectAt(Contrast):
    """The effect near a point, averaged over the covariates that the point leaves out.

    Parameters
    ----------
    point
        A value for each of some covariates. A category's level and a two-valued covariate are
        matched exactly. Rows where a named covariate is missing do not count.
    bandwidth
        Of the Gaussian kernel by which rows count, in SDs of each covariate.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from dowhy_balancing import BalancingWeights
    >>> from dowhy_balancing.estimands import EffectAt
    >>> rng = np.random.default_rng(0)
    >>> X = pd.DataFrame({"age": rng.normal(40, 10, 400), "income": rng.normal(size=400)})
    >>> t = (X["income"] + rng.logistic(size=400) > 0).astype(int)
    >>> y = t * X["age"] / 10 + X["income"] + rng.normal(size=400)
    >>> fit = BalancingWeights("entropy", EffectAt({"age": 50})).fit(X, t)
    >>> round(fit.effect(y, variance="sandwich").value)
    5
    """

    point: Mapping[Hashable, Any]
    bandwidth: float = 0.3

    @property
    def name(self) -> str:
        return f"effect near {listing(f'{name}={value!r}' for name, value in self.point.items())}"

    def reads(self, names: Sequence[Hashable]) -> list[Hashable]:
        return named_in(self.point, names)

    def snapshot(self) -> "EffectAt":
        return copy.deepcopy(self)

    def population(self, sample: TreatedSample) -> Population:
        if not self.bandwidth > 0:
            raise ValueError(f"bandwidth must be positive, not {self.bandwidth!r}.")
        distances = np.zeros(len(sample))
        for each in descriptions(sample, self.point):
            # A row whose value is unknown is not known to be near.
            distances += np.nan_to_num(
                (each.gaps / (_EXACT if each.two_valued else self.bandwidth)) ** 2, nan=np.inf
            )
        shares = sample.weights * np.exp(-0.5 * distances)
        if distances.min() > 9 or shares.sum() ** 2 < 4 * (shares @ shares):
            raise DataError(
                f"Almost no rows lie near the point of the {self.name}. Move it, or widen the bandwidth."
            )
        return Population(sample.covariates, np.arange(len(sample)), shares / shares.sum())

"""`Calibration`: weights that give one sample a population's margins."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from .data.columns import Numeric
from .data.frames import as_pandas, is_dask
from .data.learners import note_features
from .data.margins import read_margins
from .data.vectors import columns_of, describe, refuse_gaps
from .diagnostics.evidence import Evidence
from .errors import DataError, check_names
from .estimation.equations import errors_of
from .estimation.moments import ArmMeans
from .estimation.options import Options
from .inference.effect import Effect
from .inference.estimates import Errors, Estimates
from .inference.summary import Summary
from .methods import resolve_method
from .solver.concentration import effective_size
from .studies.raking import means_of, rake, read_survey, size_influence

#: The survey names of the methods, beside our own.
_METHODS = {
    "entropy": "entropy",
    "raking": "entropy",
    "regression": "regression",
    "linear": "regression",
    "stable": "stable",
}


class Calibration(BaseEstimator):
    """Weights that give one sample a population's margins: raking, and matching-adjusted comparison.

    Parameters
    ----------
    margins
        A frame of the whole population, or a mapping by column. A category takes its levels' shares
        or totals. A number takes its mean, ``{"mean": m, "sd": s}`` or ``{"total": t}``. They are
        taken as known.
    method
        "entropy" or "raking"; "regression" or "linear", whose weights may be negative; or "stable",
        which is linear with none negative.
    bounds
        The least and the most by which a sampling weight may be multiplied, after those have been
        scaled to the population's size.
    population_size
        What the weights add up to. By default it comes from the margins' totals, or else from the
        sampling weights.

    Attributes
    ----------
    weights_
        One for each row, including the sampling weights. It is lazy when X is from Dask.
    population_size_
        Their sum.

    References
    ----------
    Deville and Särndal (1992). Signorovitch and others (2010), for matching-adjusted comparison.

    Examples
    --------
    >>> import pandas as pd
    >>> from dowhy_balancing import Calibration
    >>> data = pd.DataFrame({"sex": list("ffffffmm"), "y": [1, 2, 3, 1, 2, 3, 5, 7]})
    >>> fit = Calibration({"sex": {"f": 500, "m": 500}}).fit(data)
    >>> round(fit.mean(data["y"]).value, 6)
    4.0
    """

    def __init__(
        self,
        margins: Any,
        method: str = "entropy",
        bounds: tuple[float, float] | None = None,
        population_size: float | None = None,
    ) -> None:
        self.margins = margins
        self.method = method
        self.bounds = bounds
        self.population_size = population_size

    def fit(self, X: Any, sample_weight: Any = None) -> "Calibration":
        """Find the weights.

        Parameters
        ----------
        X
            A frame, in memory or from Dask. Under a mapping of margins it may have other columns.
            Under a population's frame every column is calibrated: numbers on their means, and text
            and categories on their shares.
        sample_weight
            The design's weights, which the new ones stay close to.

        Returns
        -------
        Calibration
            This estimator, fitted.

        Raises
        ------
        BalanceError
            If no weights meet the margins.

        Examples
        --------
        >>> import pandas as pd
        >>> from dowhy_balancing import Calibration
        >>> data = pd.DataFrame({"sex": list("ffffffmm"), "y": [1, 2, 3, 1, 2, 3, 5, 7]})
        >>> fit = Calibration({"sex": {"f": 500, "m": 500}}).fit(data)
        >>> round(float(fit.weights_.iloc[-1]))
        250
        """
        self.__dict__.pop("weights_", None)
        check_names("method", [self.method], _METHODS)
        bounds = (-np.inf, np.inf) if self.bounds is None else self.bounds
        if np.shape(bounds) != (2,) or None in bounds or not bounds[0] < 1 < bounds[1]:
            raise ValueError(
                f"bounds must be two factors, below and above 1, such as (0.3, 3), not {bounds!r}."
            )
        frame = X if is_dask(X) else as_pandas(X)
        if not hasattr(frame, "columns"):
            raise DataError("X must be a frame, whose columns the margins name.")
        margins = read_margins(
            self.margins,
            list(frame.columns if is_dask(X) else columns_of(frame, "column")),
            self.population_size,
        )
        sample = read_survey(frame, sample_weight, margins, frame is X)
        self._weighting, self._margins = (
            rake(sample, margins, resolve_method(_METHODS[self.method]), bounds),
            margins,
        )
        given = (
            sample.weights
            if sample_weight is None or margins.size
            else sample.measured(sample_weight, "sampling weight")
        )
        self.population_size_ = float(margins.size or given.sum())
        self.weights_ = sample.expand(self.population_size_ * self._weighting.arms[0].values, "weight")
        note_features(self, X)
        return self

    def mean(self, y: Any, cluster: Any = None, strata: Any = None, variance: str = "auto") -> Effect:
        """Estimate the population's mean of `y`, with an error that allows for the calibration.

        Parameters
        ----------
        y
            A number, or yes or no, for each row of the fit.
        cluster, strata
            Each row's primary sampling unit and its stratum.
        variance
            "auto" corrects for a small effective sample. "sandwich" is plain linearisation.

        Returns
        -------
        Effect
            The mean.

        Examples
        --------
        >>> import pandas as pd
        >>> from dowhy_balancing import Calibration
        >>> data = pd.DataFrame({"sex": list("ffffffmm"), "y": [1, 2, 3, 1, 2, 3, 5, 7]})
        >>> round(Calibration({"sex": {"f": 0.5, "m": 0.5}}).fit(data).mean(data["y"]).value)
        4
        """
        check_is_fitted(self, "weights_")
        check_names("variance", [variance], ("auto", "sandwich"))
        weighting, sample = self._weighting, self._weighting.sample
        options = Options.of(sample, {"cluster": cluster, "strata": strata, "variance": variance})
        if options.cluster is not None:
            sample.check_clusters(options.cluster)
        values, subject = sample.measured(y, "outcome"), describe("outcome", y)
        refuse_gaps(np.isnan(values), subject, "Fit again, with a sampling weight of zero for those rows.")
        moment = ArmMeans(weighting, values)
        theta = moment.solve(weighting.arms)
        found = Estimates.of(theta, errors_of(moment, theta, weighting.arms, sample, options))
        effect = Effect(found, f"Calibrated mean of t{subject[1:]}", self._details())
        effect.is_level, effect.scale = True, "mean"
        named = replace(sample.covariates, learned=tuple(map(Numeric, self._margins.targets.index)))
        effect.evidence = Evidence.of(
            replace(weighting, sample=replace(sample, covariates=named)), options, "calibration"
        )
        if variance == "auto" and not np.count_nonzero((values != 0) & (values != 1)):
            effect.bounds = (0.0, 1.0)
        return effect

    def total(self, y: Any, cluster: Any = None, strata: Any = None, variance: str = "auto") -> Effect:
        """Estimate the population's total of `y`.

        Where the population's size comes from the sampling weights, the interval allows for that.

        Parameters
        ----------
        y, cluster, strata, variance
            As in `mean`.

        Returns
        -------
        Effect
            The total.

        Examples
        --------
        >>> import pandas as pd
        >>> from dowhy_balancing import Calibration
        >>> data = pd.DataFrame({"sex": list("ffffffmm"), "y": [1, 2, 3, 1, 2, 3, 5, 7]})
        >>> round(Calibration({"sex": {"f": 500, "m": 500}}).fit(data).total(data["y"]).value)
        4000
        """
        mean, sample, size = (
            self.mean(y, cluster, strata, variance),
            self._weighting.sample,
            self.population_size_,
        )
        if self._margins.size:
            total = size * mean
        else:
            options = Options.of(sample, {"cluster": cluster, "strata": strata, "variance": "sandwich"})
            errors = Errors.of(size_influence(sample, size, options))
            total = Effect(Estimates.of(np.array([size]), errors)) * mean
        effect = Effect(total.estimates, mean.title.replace("mean", "total", 1), self._details())
        effect.scale, effect.evidence = "total", mean.evidence
        return effect

    def balance_table(self) -> pd.DataFrame:
        """Tabulate each margin in the sample, before and after weighting, beside the population's.

        Returns
        -------
        DataFrame
            `smd_before` and `smd_after`, in SDs of the sample; then `before`, `after` and `target`.

        Examples
        --------
        >>> import pandas as pd
        >>> from dowhy_balancing import Calibration
        >>> data = pd.DataFrame({"sex": list("ffffffmm"), "y": [1, 2, 3, 1, 2, 3, 5, 7]})
        >>> fit = Calibration({"sex": {"f": 500, "m": 500}}).fit(data)
        >>> fit.balance_table()["before"].tolist()
        [0.75, 0.25]
        """
        check_is_fitted(self, "weights_")
        sample, targets = self._weighting.sample, self._margins.targets
        means = {"before": means_of(sample), "after": means_of(sample, self._weighting.arms[0].values)}
        gaps = {
            f"smd_{name}": (each - targets.to_numpy()) / sample.unit(None) for name, each in means.items()
        }
        table = pd.DataFrame(
            {**gaps, **means, "target": targets.to_numpy()}, targets.index.rename("covariate")
        )
        return table[(table["before"] != 0) | (table["target"] != 0)]

    def _details(self) -> dict[str, str]:
        (arm,) = self._weighting.arms
        factors = arm.values / self._weighting.sample.base(arm.rows)
        return {
            "Effective sample": f"{effective_size(arm.values):,.1f} of {len(arm.values):,} rows",
            "Factors on the weights": f"{factors.min():.3g} to {factors.max():.3g}",
        }

    def summary(self) -> Summary:
        """Report the effective sample size, and how far the weights were moved.

        Returns
        -------
        Summary
            A string, which shows as a table in a notebook.

        Examples
        --------
        >>> import pandas as pd
        >>> from dowhy_balancing import Calibration
        >>> data = pd.DataFrame({"sex": list("ffffffmm"), "y": [1, 2, 3, 1, 2, 3, 5, 7]})
        >>> fit = Calibration({"sex": {"f": 500, "m": 500}}).fit(data)
        >>> "0.667 to 2" in fit.summary()
        True
        """
        check_is_fitted(self, "weights_")
        return Summary.of(f"Calibration (method={self._weighting.recipe.name!r})", self._details())

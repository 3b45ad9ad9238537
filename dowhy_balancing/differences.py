"""`DifferenceInDifferences`: staggered adoption, with controls that are balanced on baseline covariates."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from .data.panel import read_panel
from .diagnostics.evidence import Evidence
from .diagnostics.table import table_of
from .errors import check_names, listing
from .estimation.options import Options
from .features.block import PerFeature
from .inference.effect import Effect
from .inference.effects import Effects, EqualityTest
from .inference.estimates import Estimates
from .methods import resolve_method
from .plots import event_study_plot
from .studies.differences import Cell, cells_of, estimates_of


class DifferenceInDifferences(BaseEstimator):
    """Difference in differences with staggered adoption, balanced on baseline covariates.

    Each cohort is compared with controls that are weighted to resemble it. Given the covariates,
    their trends must be parallel. Once treated, a unit stays treated.

    Parameters
    ----------
    method, tolerance, penalty
        As in `BalancingWeights`.
    control
        "never_treated", or "not_yet_treated", which also uses later cohorts until they start.
    base_period
        Before treatment, "varying" compares each period with the last, and "universal" with the one
        before treatment. After it, both use that one.

    Attributes
    ----------
    cohorts_
        The number of units that start in each period.

    References
    ----------
    Callaway and Sant'Anna (2021). Sant'Anna and Zhao (2020).

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from dowhy_balancing import DifferenceInDifferences
    >>> unit, year = np.divmod(np.arange(1500), 5)
    >>> data = pd.DataFrame({"unit": unit, "year": 2000 + year})
    >>> data["first"] = np.choose(unit % 3, [0, 2002, 2003])
    >>> noise = np.random.default_rng(0).normal(size=1500)
    >>> data["y"] = year + 2 * data.eval("0 < first <= year") + noise
    >>> did = DifferenceInDifferences().fit(data, outcome="y", unit="unit", time="year", cohort="first")
    >>> round(did.effect().value)
    2
    """

    def __init__(
        self,
        method: str = "auto",
        control: str = "never_treated",
        base_period: str = "varying",
        tolerance: PerFeature | None = None,
        penalty: float | None = None,
    ) -> None:
        self.method = method
        self.control = control
        self.base_period = base_period
        self.tolerance = tolerance
        self.penalty = penalty

    def fit(
        self,
        data: Any,
        *,
        outcome: Hashable,
        unit: Hashable,
        time: Hashable,
        cohort: Hashable,
        covariates: Sequence[Hashable] | None = (),
        sample_weight: Any = None,
    ) -> "DifferenceInDifferences":
        """Read the panel, and find each cohort's weights.

        Parameters
        ----------
        data
            A frame with one row for each unit in each period.
        outcome, unit, time
            The names of those columns. Time is numbers or dates.
        cohort
            The column with the time at which each unit is first treated: 0, NaN or inf for never.
        covariates
            The columns to balance, on their values in the first period.
        sample_weight
            Each unit's sampling weight, as a column's name or a value for each row.

        Returns
        -------
        DifferenceInDifferences
            This estimator, fitted.

        Examples
        --------
        >>> import numpy as np
        >>> import pandas as pd
        >>> from dowhy_balancing import DifferenceInDifferences
        >>> unit, year = np.divmod(np.arange(1500), 5)
        >>> data = pd.DataFrame({"unit": unit, "year": 2000 + year})
        >>> data["first"] = np.choose(unit % 3, [0, 2002, 2003])
        >>> noise = np.random.default_rng(0).normal(size=1500)
        >>> data["y"] = year + 2 * data.eval("0 < first <= year") + noise
        >>> did = DifferenceInDifferences().fit(data, outcome="y", unit="unit", time="year", cohort="first")
        >>> did.cohorts_.to_dict()
        {2002: 100, 2003: 100}
        """
        self.__dict__.pop("cohorts_", None)
        check_names("control", [self.control], ("never_treated", "not_yet_treated"))
        check_names("base_period", [self.base_period], ("varying", "universal"))
        recipe = resolve_method(self.method, tolerance=self.tolerance, penalty=self.penalty)
        names = (
            [] if covariates is None else [covariates] if isinstance(covariates, str) else list(covariates)
        )
        self._panel = panel = read_panel(data, outcome, unit, time, cohort, names, sample_weight)
        self._cells = list(
            cells_of(panel, recipe, self.control == "not_yet_treated", self.base_period == "universal")
        )
        self._known: dict[str, Estimates] = {}
        starts, counts = np.unique(panel.starts[panel.starts < panel.starts.max()], return_counts=True)
        self._about = f"by difference in differences (method={recipe.name!r})"
        self._details = {
            "Units": f"{counts.sum():,} treated in {len(starts)} cohorts, of {len(panel.starts):,}",
            "Controls": self.control.replace("_", " "),
            "Balanced on": f"{listing(names)}, in {panel.periods[0]}" if names else "nothing",
        }
        if (last := panel.starts.max()) < len(panel.periods):
            self._details["Left out"] = (
                f"the periods from {panel.periods[last]}, when no untreated unit is left"
            )
        self.cohorts_ = pd.Series(counts, panel.periods[starts].rename("cohort"), name="units")
        return self

    def _options(self, variance: str, cluster: Any) -> Options:
        return Options.of(
            self._panel.sample, {"variance": variance, "cluster": self._panel.by_unit(cluster, "cluster")}
        )

    def _estimates(self, variance: str, cluster: Any) -> Estimates:
        check_is_fitted(self, "cohorts_")
        check_names("variance", [variance], ("auto", "sandwich"))
        if cluster is None and variance in self._known:
            return self._known[variance]
        options = self._options(variance, cluster)
        for cell in self._cells if options.cluster else ():
            cell.weighting.sample.check_clusters(options.take(cell.rows).cluster, [0])  # type: ignore[arg-type]
        found = estimates_of(self._panel, self._cells, options)
        return found if cluster is not None else self._known.setdefault(variance, found)

    def _averaged(self, found: Estimates, chosen: Sequence[int]) -> Estimates:
        """Each cell counts by its cohort's share of the units, which is itself an estimate."""
        starts = np.array([cell.start for cell in self._cells])
        shares = len(starts) + np.unique(starts, return_inverse=True)[1][list(chosen)]
        weights, effects, slopes = found.values[shares], found.values[list(chosen)], np.zeros(len(found))
        mean = weights @ effects / weights.sum()
        slopes[list(chosen)] = weights / weights.sum()
        np.add.at(slopes, shares, (effects - mean) / weights.sum())
        return found.transform(mean, slopes)

    def _grouped(
        self, variance: str, cluster: Any, title: str, names: list[str], key: Callable[[Cell], Any]
    ) -> Effects:
        found = self._estimates(variance, cluster)
        groups: dict[Any, list[int]] = {}
        for at, cell in enumerate(self._cells):
            if (label := key(cell)) is not None:
                groups.setdefault(label, []).append(at)
        effects = {
            label: Effect(self._averaged(found, groups[label]), f"{title}, at {label}")
            for label in sorted(groups)
        }
        result = Effects(f"{title} {self._about}", names, effects)
        result.evidence = self._evidence(variance, cluster)
        return result

    def effect(self, variance: str = "auto", cluster: Any = None) -> Effect:
        """Estimate the average effect over all the treated units, in all their treated periods.

        Parameters
        ----------
        variance
            "auto" corrects for small cohorts and for remaining imbalance. "sandwich" is the analytic
            variance of R's did.
        cluster
            A column's name, or a label for each row, where units are not independent.

        Returns
        -------
        Effect
            R's did calls it the simple aggregate.

        Examples
        --------
        >>> import numpy as np
        >>> import pandas as pd
        >>> from dowhy_balancing import DifferenceInDifferences
        >>> unit, year = np.divmod(np.arange(1500), 5)
        >>> data = pd.DataFrame({"unit": unit, "year": 2000 + year})
        >>> data["first"] = np.choose(unit % 3, [0, 2002, 2003])
        >>> noise = np.random.default_rng(0).normal(size=1500)
        >>> data["y"] = year + 2 * data.eval("0 < first <= year") + noise
        >>> did = DifferenceInDifferences().fit(data, outcome="y", unit="unit", time="year", cohort="first")
        >>> did.effect().p_value < 0.05
        True
        """
        found = self._estimates(variance, cluster)
        after = [at for at, cell in enumerate(self._cells) if cell.period >= cell.start]
        effect = Effect(self._averaged(found, after), f"ATT {self._about}", self._details)
        effect.evidence = self._evidence(variance, cluster)
        return effect

    def _evidence(self, variance: str, cluster: Any) -> Evidence:
        figures = {"The effect at each time since treatment began.": partial(self._plot, variance, cluster)}
        weightings: dict[Hashable, Any] = {
            f"cohort {label}": each for label, each in self._first_weights().items()
        }
        return Evidence(weightings, self._options(variance, cluster), ("differences",), figures=figures)

    def _plot(self, variance: str, cluster: Any, ax: Any) -> Any:
        return event_study_plot(self.event_study(variance, cluster), ax)

    def _first_weights(self) -> dict[Hashable, Any]:
        """Each cohort's, in its first treated period."""
        return {
            self._panel.periods[cell.start]: cell.weighting
            for cell in self._cells
            if cell.period == cell.start
        }

    def event_study(self, variance: str = "auto", cluster: Any = None) -> Effects:
        """Estimate the effect at each time since treatment began, averaged over the cohorts.

        Parameters
        ----------
        variance, cluster
            As in `effect`.

        Returns
        -------
        Effects
            By event time, which is negative before treatment. For dates it counts periods.

        Examples
        --------
        >>> import numpy as np
        >>> import pandas as pd
        >>> from dowhy_balancing import DifferenceInDifferences
        >>> unit, year = np.divmod(np.arange(1500), 5)
        >>> data = pd.DataFrame({"unit": unit, "year": 2000 + year})
        >>> data["first"] = np.choose(unit % 3, [0, 2002, 2003])
        >>> noise = np.random.default_rng(0).normal(size=1500)
        >>> data["y"] = year + 2 * data.eval("0 < first <= year") + noise
        >>> did = DifferenceInDifferences().fit(data, outcome="y", unit="unit", time="year", cohort="first")
        >>> list(did.event_study())
        [-2, -1, 0, 1, 2]
        """
        return self._grouped(
            variance,
            cluster,
            "Event study",
            ["event_time"],
            lambda cell: self._panel.elapsed(cell.start, cell.period),
        )

    def by_cohort(self, variance: str = "auto", cluster: Any = None) -> Effects:
        """Estimate each cohort's effect, averaged over its treated periods.

        Parameters
        ----------
        variance, cluster
            As in `effect`.

        Returns
        -------
        Effects
            By the cohort's first treated period.

        Examples
        --------
        >>> import numpy as np
        >>> import pandas as pd
        >>> from dowhy_balancing import DifferenceInDifferences
        >>> unit, year = np.divmod(np.arange(1500), 5)
        >>> data = pd.DataFrame({"unit": unit, "year": 2000 + year})
        >>> data["first"] = np.choose(unit % 3, [0, 2002, 2003])
        >>> noise = np.random.default_rng(0).normal(size=1500)
        >>> data["y"] = year + 2 * data.eval("0 < first <= year") + noise
        >>> did = DifferenceInDifferences().fit(data, outcome="y", unit="unit", time="year", cohort="first")
        >>> list(did.by_cohort())
        [2002, 2003]
        """
        check_is_fitted(self, "cohorts_")
        periods = self._panel.periods.tolist()
        return self._grouped(
            variance,
            cluster,
            "ATT by cohort",
            ["cohort"],
            lambda cell: periods[cell.start] if cell.period >= cell.start else None,
        )

    def cells(self, variance: str = "auto", cluster: Any = None) -> Effects:
        """Estimate each cohort's effect in each period.

        Parameters
        ----------
        variance, cluster
            As in `effect`.

        Returns
        -------
        Effects
            By cohort and time.

        Examples
        --------
        >>> import numpy as np
        >>> import pandas as pd
        >>> from dowhy_balancing import DifferenceInDifferences
        >>> unit, year = np.divmod(np.arange(1500), 5)
        >>> data = pd.DataFrame({"unit": unit, "year": 2000 + year})
        >>> data["first"] = np.choose(unit % 3, [0, 2002, 2003])
        >>> noise = np.random.default_rng(0).normal(size=1500)
        >>> data["y"] = year + 2 * data.eval("0 < first <= year") + noise
        >>> did = DifferenceInDifferences().fit(data, outcome="y", unit="unit", time="year", cohort="first")
        >>> round(did.cells()[2002, 2004].value)
        2
        """
        check_is_fitted(self, "cohorts_")
        periods = self._panel.periods.tolist()
        return self._grouped(
            variance,
            cluster,
            "ATT by cohort and period",
            ["cohort", "time"],
            lambda cell: (periods[cell.start], periods[cell.period]),
        )

    def pretrend_test(self, variance: str = "auto", cluster: Any = None) -> EqualityTest:
        """Test that the event study is zero at every time before treatment.

        A large p-value does not show that trends are parallel: the test may have little power.

        Parameters
        ----------
        variance, cluster
            As in `effect`.

        Returns
        -------
        EqualityTest
            With `statistic`, `rank` and `p_value`.

        Examples
        --------
        >>> import numpy as np
        >>> import pandas as pd
        >>> from dowhy_balancing import DifferenceInDifferences
        >>> unit, year = np.divmod(np.arange(1500), 5)
        >>> data = pd.DataFrame({"unit": unit, "year": 2000 + year})
        >>> data["first"] = np.choose(unit % 3, [0, 2002, 2003])
        >>> noise = np.random.default_rng(0).normal(size=1500)
        >>> data["y"] = year + 2 * data.eval("0 < first <= year") + noise
        >>> did = DifferenceInDifferences().fit(data, outcome="y", unit="unit", time="year", cohort="first")
        >>> did.pretrend_test().rank
        2
        """
        study: Any = self.event_study(variance, cluster)
        if not (leads := {time: each for time, each in study.items() if time < 0}):
            raise ValueError("No cohort has two periods before its treatment, so there is no trend to test.")
        test = Effects("", ["event_time"], {**leads, None: Effect(Estimates(np.zeros(1)))}).equality_test()
        return replace(test, title="Test of no effect before treatment")

    def balance_table(self) -> pd.DataFrame:
        """Tabulate each cohort's balance with its controls, in its first treated period.

        Returns
        -------
        DataFrame
            As from `BalancingWeights.balance_table`, by cohort and covariate.

        Examples
        --------
        >>> import numpy as np
        >>> import pandas as pd
        >>> from dowhy_balancing import DifferenceInDifferences
        >>> unit, year = np.divmod(np.arange(1500), 5)
        >>> data = pd.DataFrame({"unit": unit, "year": 2000 + year})
        >>> data["first"] = np.choose(unit % 3, [0, 2002, 2003])
        >>> noise = np.random.default_rng(0).normal(size=1500)
        >>> data["y"] = year + 2 * data.eval("0 < first <= year") + noise
        >>> did = DifferenceInDifferences().fit(data, outcome="y", unit="unit", time="year", cohort="first")
        >>> did.balance_table().index.names
        FrozenList(['cohort', 'covariate'])
        """
        check_is_fitted(self, "cohorts_")
        return pd.concat(
            {label: table_of(each) for label, each in self._first_weights().items()}, names=["cohort"]
        )

    def __getstate__(self) -> dict[str, Any]:
        """Saved estimates would have lost their rows, so they are made again."""
        return {**super().__getstate__(), "_known": {}}

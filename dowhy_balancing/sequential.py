"""`SequentialWeights`: weights for a treatment that changes over time."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from .data.history import read_history
from .data.vectors import column_or_values, describe
from .diagnostics.evidence import Evidence
from .diagnostics.table import stage_table
from .errors import DataError, check_names, listing
from .estimation.chain import chained
from .estimation.options import Options
from .features.block import PerFeature
from .inference.effect import Effect
from .inference.effects import Effects
from .methods import resolve_method
from .solver.concentration import effective_size
from .studies.arms import check_staged, contrasted, on_scale
from .studies.regimes import Follower, Step, label_of
from .studies.regression import Formula, by_term, check_family
from .studies.structural import structural_model


class SequentialWeights(BaseEstimator):
    """Weights for a treatment that changes over time, and whose confounders it affects.

    At each period, those who still follow a regime are balanced, on their history, to the weighted
    rows that followed it until then. A regime is a sequence with a treatment for each period. In
    place of the sequence, or of any of its entries, it may have a rule: a function from a frame of
    the history to each row's treatment.

    Parameters
    ----------
    method
        "auto", "entropy" or "stable", as in `BalancingWeights`.
    tolerance, penalty
        As in `BalancingWeights`, for every period.
    missing
        "reweight" takes a missing treatment or outcome as dropout, which may depend on the history.
        "raise" refuses.

    Attributes
    ----------
    n_periods_
        The number of periods.

    References
    ----------
    Robins (1986). Viviano and Bradic (2021).

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from dowhy_balancing import SequentialWeights
    >>> rng = np.random.default_rng(0)
    >>> data = pd.DataFrame({"x1": rng.normal(size=900), "a1": rng.integers(2, size=900)})
    >>> data["x2"] = data["a1"] + rng.normal(size=900)
    >>> data["a2"] = 1 * (data["x2"] + rng.logistic(0, 2, 900) > 0)
    >>> data["y"] = data["a2"] + data["x2"] + rng.normal(size=900)
    >>> fit = SequentialWeights("entropy").fit([data["x1"], data["x2"]], [data["a1"], data["a2"]])
    >>> round(fit.effect(data["y"], (1, 1), (0, 0)).value)
    2
    """

    def __init__(
        self,
        method: str = "auto",
        tolerance: PerFeature | None = None,
        penalty: float | None = None,
        missing: str = "raise",
    ) -> None:
        self.method = method
        self.tolerance = tolerance
        self.penalty = penalty
        self.missing = missing

    def fit(self, X: Sequence[Any], t: Sequence[Any], sample_weight: Any = None) -> "SequentialWeights":
        """Read the history. A regime's weights are found when it is first asked about.

        Parameters
        ----------
        X
            For each period, the covariates that were measured before its treatment, with a row for
            each unit. Earlier covariates and treatments are carried forward.
        t
            For each period, each unit's treatment.
        sample_weight
            Sampling weights, which define the population.

        Returns
        -------
        SequentialWeights
            This estimator, fitted.

        Examples
        --------
        >>> import numpy as np
        >>> import pandas as pd
        >>> from dowhy_balancing import SequentialWeights
        >>> rng = np.random.default_rng(0)
        >>> data = pd.DataFrame({"x1": rng.normal(size=900), "a1": rng.integers(2, size=900)})
        >>> data["x2"] = data["a1"] + rng.normal(size=900)
        >>> data["a2"] = 1 * (data["x2"] + rng.logistic(0, 2, 900) > 0)
        >>> data["y"] = data["a2"] + data["x2"] + rng.normal(size=900)
        >>> fit = SequentialWeights("entropy").fit([data["x1"], data["x2"]], [data["a1"], data["a2"]])
        >>> fit.n_periods_
        2
        """
        self.__dict__.pop("n_periods_", None)
        check_names("method", [self.method], ("auto", "entropy", "stable"))
        check_names("missing", [self.missing], ("raise", "reweight"))
        recipe, allows_dropout = (
            resolve_method(self.method, tolerance=self.tolerance, penalty=self.penalty),
            self.missing == "reweight",
        )
        self._follower = Follower(read_history(X, t, sample_weight, allows_dropout), recipe, allows_dropout)
        self.n_periods_ = len(X)
        return self

    def _options(self, **given: Any) -> Options:
        check_is_fitted(self, "n_periods_")
        options = Options.of(self._follower.history.sample, given)
        check_staged(options)
        return options

    def _steps(self, regime: Any) -> list[Step]:
        check_is_fitted(self, "n_periods_")
        return self._follower.steps(self._follower.read(regime))

    def _means(self, y: Any, regimes: Mapping[Hashable, Any], options: Options) -> Effects:
        follower, sample = self._follower, self._follower.history.sample
        values, found = sample.outcome(y), {}
        if (name := getattr(y, "name", None)) is not None and any(
            name in table and np.array_equal(table[name], values) for table in follower.history.tables
        ):
            raise DataError(f"{describe('outcome', y)} is also among the covariates. Remove it from them.")
        for label, regime in regimes.items():
            steps = follower.with_outcome(follower.read(regime), values, describe("outcome", y))
            stages = [step.stage for step in steps]
            lines = {
                "Effective sample": f"{effective_size(stages[-1].arm.values):,.1f} of "
                f"{len(stages[-1].kept):,} followers"
            }
            found[label] = mean = Effect(
                chained(stages, values, options), f"Mean outcome under {label}", lines
            )
            mean.is_level, mean.scale = True, "mean"
            weightings: dict[Hashable, Any] = {
                f"period {step.period}, {step.reason}": step.stage.weighting for step in steps
            }
            mean.evidence = Evidence(weightings, options, ("sequential",), describe("outcome", y))
            if options.variance != "sandwich" and np.isin(values[~np.isnan(values)], (0, 1)).all():
                mean.bounds = (0.0, 1.0)
        return Effects(
            f"Mean outcome by sequential balancing weights (method={follower.recipe.name!r})",
            ["regime"],
            found,
        )

    def means(
        self, y: Any, regimes: Any, cluster: Any = None, strata: Any = None, variance: str = "auto"
    ) -> Effects:
        """Estimate the mean outcome, were everyone to follow each of some regimes.

        Parameters
        ----------
        y
            Each unit's outcome, measured after the last treatment.
        regimes
            A list of regimes, or a mapping of names to them.
        cluster, strata, variance
            As in `BalancingWeights.effect`, with no bootstrap.

        Returns
        -------
        Effects
            By regime. Its `contrast` gives any comparison of them.

        Examples
        --------
        >>> import numpy as np
        >>> import pandas as pd
        >>> from dowhy_balancing import SequentialWeights
        >>> rng = np.random.default_rng(0)
        >>> data = pd.DataFrame({"x1": rng.normal(size=900), "a1": rng.integers(2, size=900)})
        >>> data["x2"] = data["a1"] + rng.normal(size=900)
        >>> data["a2"] = 1 * (data["x2"] + rng.logistic(0, 2, 900) > 0)
        >>> data["y"] = data["a2"] + data["x2"] + rng.normal(size=900)
        >>> fit = SequentialWeights("entropy").fit([data["x1"], data["x2"]], [data["a1"], data["a2"]])
        >>> list(fit.means(data["y"], {"never": (0, 0), "if ill": (0, lambda past: past["x2"] > 0)}))
        ['never', 'if ill']
        """
        options = self._options(cluster=cluster, strata=strata, variance=variance)
        if not isinstance(regimes, Mapping):
            if not isinstance(regimes, list):
                raise ValueError("regimes must be a list of regimes, or a mapping of names to them.")
            named = {label_of(self._follower.read(each)): each for each in regimes}
            if len(named) < len(regimes):
                raise ValueError("Two regimes have the same name. Give a mapping of names to regimes.")
            regimes = named
        return self._means(y, regimes, options)

    def effect(
        self,
        y: Any,
        regime: Any,
        control: Any,
        cluster: Any = None,
        strata: Any = None,
        variance: str = "auto",
        scale: str = "difference",
    ) -> Effect:
        """Compare the mean outcomes under two regimes.

        Parameters
        ----------
        y
            Each unit's outcome, measured after the last treatment.
        regime, control
            The two regimes.
        cluster, strata, variance, scale
            As in `BalancingWeights.effect`, with no bootstrap.

        Returns
        -------
        Effect
            Its `arms` are the two means.

        Examples
        --------
        >>> import numpy as np
        >>> import pandas as pd
        >>> from dowhy_balancing import SequentialWeights
        >>> rng = np.random.default_rng(0)
        >>> data = pd.DataFrame({"x1": rng.normal(size=900), "a1": rng.integers(2, size=900)})
        >>> data["x2"] = data["a1"] + rng.normal(size=900)
        >>> data["a2"] = 1 * (data["x2"] + rng.logistic(0, 2, 900) > 0)
        >>> data["y"] = data["a2"] + data["x2"] + rng.normal(size=900)
        >>> fit = SequentialWeights("entropy").fit([data["x1"], data["x2"]], [data["a1"], data["a2"]])
        >>> round(fit.effect(data["y"], (0, 1), (0, 0)).value)
        1
        """
        options = self._options(cluster=cluster, strata=strata, variance=variance, scale=scale)
        high, low = (label_of(self._follower.read(each)) for each in (regime, control))
        low = f"{low} (control)" if low == high else low
        means = self._means(y, {high: regime, low: control}, options)
        on_scale(means[high].value, means[low].value, scale, self._follower.history.sample.outcome(y))
        title = (
            f"Effect of {high} against {low} by sequential balancing weights "
            f"(method={self._follower.recipe.name!r})"
        )
        effect = contrasted(
            means[high],
            means[low],
            scale,
            title,
            {
                f"Under {name}": f"an effective {each.details['Effective sample']}"
                for name, each in means.items()
            },
        )
        effect.arms, effect.evidence = means, means._evidence()
        return effect

    def regression(
        self,
        formula: str,
        data: Any,
        family: str = "gaussian",
        *,
        regimes: Sequence[Any] | None = None,
        exponentiate: bool = False,
        cluster: Any = None,
        strata: Any = None,
        variance: str = "auto",
    ) -> Effects:
        """Fit a marginal structural model.

        Parameters
        ----------
        formula
            Of the outcome on the treatments and any baseline covariates, as in ``"y ~ a1 + a2"`` or
            ``"y ~ I(a1 + a2) * sex"``.
        data
            A frame with the formula's variables, and a row for each unit.
        family, exponentiate, cluster, strata, variance
            As in `BalancingWeights.regression`.
        regimes
            The sequences of treatments to fit it to. By default the 16 commonest, among those that
            30 rows follow and that can be balanced. Each counts by its number of followers.

        Returns
        -------
        Effects
            By term. The title says how many sequences were used.

        Examples
        --------
        >>> import numpy as np
        >>> import pandas as pd
        >>> from dowhy_balancing import SequentialWeights
        >>> rng = np.random.default_rng(0)
        >>> data = pd.DataFrame({"x1": rng.normal(size=900), "a1": rng.integers(2, size=900)})
        >>> data["x2"] = data["a1"] + rng.normal(size=900)
        >>> data["a2"] = 1 * (data["x2"] + rng.logistic(0, 2, 900) > 0)
        >>> data["y"] = data["a2"] + data["x2"] + rng.normal(size=900)
        >>> fit = SequentialWeights("entropy").fit([data["x1"], data["x2"]], [data["a1"], data["a2"]])
        >>> round(fit.regression("y ~ a1 + a2", data)["a1"].value)
        1
        """
        check_family(family, False, exponentiate)
        cluster, strata = (
            column_or_values(data, cluster, "cluster"),
            column_or_values(data, strata, "stratum"),
        )
        options, follower = self._options(cluster=cluster, strata=strata, variance=variance), self._follower
        history, chosen = follower.history, regimes and [follower.read(each) for each in regimes]
        read = Formula.read(formula, table := history.sample.own_table(data))
        if affected := sorted(name for name in read.variables if not history.is_fixed(table[name])):
            raise ValueError(
                f"The treatment may have affected {listing(affected)}. A structural model takes only "
                "treatments, and "
                "covariates that are among the first period's."
            )
        if any(callable(each) for regime in chosen or () for each in regime):
            raise ValueError("A structural model is fitted to sequences of treatments, and not to rules.")
        effects, which = structural_model(follower, read, family, chosen, options)
        return by_term(effects, family, exponentiate, f"under sequential balancing weights, {which}")

    def weights(self, regime: Any) -> Any:
        """Give each unit's weight under a regime, before any allowance for missing outcomes.

        Parameters
        ----------
        regime
            A sequence or a rule.

        Returns
        -------
        Series or ndarray
            They average one among the regime's followers, and are zero for the others.

        Examples
        --------
        >>> import numpy as np
        >>> import pandas as pd
        >>> from dowhy_balancing import SequentialWeights
        >>> rng = np.random.default_rng(0)
        >>> data = pd.DataFrame({"x1": rng.normal(size=900), "a1": rng.integers(2, size=900)})
        >>> data["x2"] = data["a1"] + rng.normal(size=900)
        >>> data["a2"] = 1 * (data["x2"] + rng.logistic(0, 2, 900) > 0)
        >>> data["y"] = data["a2"] + data["x2"] + rng.normal(size=900)
        >>> fit = SequentialWeights("entropy").fit([data["x1"], data["x2"]], [data["a1"], data["a2"]])
        >>> bool((fit.weights((1, 1))[data["a2"] == 0] == 0).all())
        True
        """
        stage, sample = self._steps(regime)[-1].stage, self._follower.history.sample
        weights = np.zeros(len(sample))
        weights[stage.kept] = stage.arm.values * len(stage.kept)
        return sample.expand(weights, "weight")

    def balance_table(self, regime: Any) -> pd.DataFrame:
        """Tabulate, by period, how far a regime's followers are from those who followed until then.

        Parameters
        ----------
        regime
            A sequence or a rule.

        Returns
        -------
        DataFrame
            `smd_before` and `smd_after`, by period, step and covariate. The step is "following", or
            "remaining" for dropout. A period in which no one leaves has none.

        Examples
        --------
        >>> import numpy as np
        >>> import pandas as pd
        >>> from dowhy_balancing import SequentialWeights
        >>> rng = np.random.default_rng(0)
        >>> data = pd.DataFrame({"x1": rng.normal(size=900), "a1": rng.integers(2, size=900)})
        >>> data["x2"] = data["a1"] + rng.normal(size=900)
        >>> data["a2"] = 1 * (data["x2"] + rng.logistic(0, 2, 900) > 0)
        >>> data["y"] = data["a2"] + data["x2"] + rng.normal(size=900)
        >>> fit = SequentialWeights("entropy").fit([data["x1"], data["x2"]], [data["a1"], data["a2"]])
        >>> list(fit.balance_table((1, 1)).loc[2, "following"].index)
        ['x2', 'x1']
        """
        return pd.concat(
            {(step.period, step.reason): stage_table(step.stage.weighting) for step in self._steps(regime)},
            names=["period", "step"],
        )

    def weights_summary(self, regime: Any) -> pd.DataFrame:
        """Tabulate a regime's followers, their effective size and their balance, by period.

        Parameters
        ----------
        regime
            A sequence or a rule.

        Returns
        -------
        DataFrame
            A row for each step of `balance_table`.

        Examples
        --------
        >>> import numpy as np
        >>> import pandas as pd
        >>> from dowhy_balancing import SequentialWeights
        >>> rng = np.random.default_rng(0)
        >>> data = pd.DataFrame({"x1": rng.normal(size=900), "a1": rng.integers(2, size=900)})
        >>> data["x2"] = data["a1"] + rng.normal(size=900)
        >>> data["a2"] = 1 * (data["x2"] + rng.logistic(0, 2, 900) > 0)
        >>> data["y"] = data["a2"] + data["x2"] + rng.normal(size=900)
        >>> fit = SequentialWeights("entropy").fit([data["x1"], data["x2"]], [data["a1"], data["a2"]])
        >>> list(fit.weights_summary((1, 1)))
        ['rows', 'effective_size', 'largest_weight', 'worst_smd']
        """
        rows = {}
        for step in self._steps(regime):
            shares = step.stage.arm.values
            rows[step.period, step.reason] = {
                "rows": len(shares),
                "effective_size": effective_size(shares),
                "largest_weight": shares.max() * len(shares),
                "worst_smd": np.abs(step.stage.weighting.gaps()).max(initial=0.0),
            }
        return pd.DataFrame.from_dict(rows, "index").rename_axis(["period", "step"])

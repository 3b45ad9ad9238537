"""What an effect can say about its weights, and about the ways in which it might be wrong."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import pandas as pd

from .omitted import OmittedVariable
from .sensitivity import Sensitivity

if TYPE_CHECKING:
    from .effects import Effects


class Source(Protocol):
    """The weights and the outcome behind an estimate."""

    @property
    def has_arms(self) -> bool: ...
    @property
    def sensitivity(self) -> Sensitivity: ...
    def arms(self) -> "Effects": ...
    def weights(self) -> Any: ...
    def without(self, names: Sequence[Hashable]) -> Sensitivity: ...
    def risk_ratio(self, value: float) -> float: ...
    def max_imbalance(self, features: Any, norm: str) -> float: ...
    def balance_test(self, features: Any) -> Any: ...
    def balance_table(self, extra: Any, by: Any, compare: Any) -> pd.DataFrame: ...
    def weights_summary(self) -> pd.DataFrame: ...
    def _single(self) -> Any: ...


class Analyses(ABC):
    """The methods of an `Effect` that need its rows."""

    source: Source | None
    null: float
    #: Whether it has been through a pickle.
    is_saved = False

    @property
    @abstractmethod
    def value(self) -> float: ...
    @abstractmethod
    def conf_int(self, level: float = 0.95) -> tuple[float, float]: ...
    @abstractmethod
    def _half_width(self, level: float, bias: float | None = None) -> float: ...

    def _source(self) -> Source:
        if self.source is not None:
            return self.source
        if self.is_saved:
            raise ValueError(
                "This needs the rows, and a saved effect keeps only its numbers. Run it before "
                "saving, or save the fit."
            )
        raise ValueError("This effect is a function of others. Run this analysis on one of those.")

    def _single(self) -> Any:
        return self._source()._single()

    @property
    def weights(self) -> Any:
        """The weights that this effect used, in the form of a fit's `weights_`."""
        return self._source().weights()

    def balance_table(self, extra: Any = None, by: Any = None, compare: Any = None) -> pd.DataFrame:
        """DOC balance_table"""
        return self._source().balance_table(extra, by, compare)

    def weights_summary(self) -> pd.DataFrame:
        """DOC weights_summary"""
        return self._source().weights_summary()

    def omitted_variable(
        self,
        cf_y: float = 0.03,
        cf_d: float = 0.03,
        rho: float = 1.0,
        level: float = 0.95,
        null: float = 0.0,
        benchmarks: Sequence[Any] = (),
    ) -> OmittedVariable:
        """DOC omitted_variable"""
        source = self._source()
        found, rows = source.sensitivity, {}
        found.bias(cf_y, cf_d, rho)
        for each in [benchmarks] if isinstance(benchmarks, str) else benchmarks:
            names = each if isinstance(each, list | tuple) else [each]
            strength = found.benchmark(source.without(names))
            lower, upper = found.bounds(strength["cf_y"], strength["cf_d"], rho)
            rows[", ".join(map(str, names))] = {**strength, "lower": lower, "upper": upper}
        table = pd.DataFrame.from_dict(
            rows, "index", float, ["cf_y", "cf_d", "rho", "change", "lower", "upper"]
        )
        return OmittedVariable(found, cf_y, cf_d, rho, level, null, table)

    def e_value(self, level: float | None = None) -> float:
        """DOC e_value"""
        value = self.value if level is None else float(np.clip(self.null, *self.conf_int(level)))
        ratio = self._source().risk_ratio(value)
        ratio = max(ratio, 1 / ratio)
        return float(ratio + np.sqrt(ratio) * np.sqrt(ratio - 1))

    def bias_aware_interval(
        self, bound: float, level: float = 0.95, features: Any = None, norm: str = "l2"
    ) -> tuple[float, float]:
        """DOC bias_aware_interval"""
        if not 0 <= bound < np.inf:
            raise ValueError(f"bound must be a finite number, zero or more, not {bound!r}.")
        half_width = self._half_width(level, bound * self._source().max_imbalance(features, norm))
        return float(self.value - half_width), float(self.value + half_width)

    def balance_test(self, features: Any = None) -> Any:
        """DOC balance_test"""
        return self._source().balance_test(features)

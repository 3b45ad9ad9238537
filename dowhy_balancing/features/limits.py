"""How much imbalance each feature of a basis may keep."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from .._types import Array
from ..errors import unknown_name
from ..solver import Penalty
from ..solver.norms import NormPenalty
from .block import NORMS, Expansion, FeatureBlock, PerFeature


@dataclass
class Limits:
    """The user's tolerances, penalties and scale factors, as one entry for each feature."""

    #: Multiplies the feature. Zero leaves it out.
    scale: Array
    tolerance: Array
    #: σ²: the price of spread in the weights, against squared imbalance.
    penalty: Array
    norms: list[NormPenalty] = field(default_factory=list)

    @classmethod
    def exact(cls, width: int) -> "Limits":
        return cls(np.ones(width), np.zeros(width), np.zeros(width))

    @property
    def loose(self) -> Array:
        """Which features may be out of balance at all."""
        loose = (self.tolerance > 0) | (self.penalty > 0)
        for norm in self.norms:
            loose[norm.columns] = True
        return loose

    def set(self, span: slice, block: FeatureBlock, expansion: Expansion, hidden: Sequence[Hashable]) -> None:
        if block.tolerance is None and block.penalty is None and block.scale == 1:
            return
        scale = np.full(expansion.width, expansion.scales * _per_feature(block.scale, expansion, 1.0, hidden))
        tolerance = np.full(expansion.width, _per_feature(block.tolerance or 0.0, expansion, 0.0, hidden))
        penalty = block.penalty + expansion.nugget if block.penalty else 0.0
        ignored = (scale == 0) | np.isinf(tolerance)
        loose = ~ignored & np.isfinite(scale) & ((tolerance > 0) | (penalty > 0))
        self.scale[span] = ~ignored
        if not loose.any():
            return
        # Scales above one go into the limits, so that the solver's precision still means something.
        columns, scale = np.flatnonzero(loose) + span.start, scale[loose]
        if block.is_separable:
            excess = np.maximum(scale, 1.0)
            self.tolerance[columns], self.penalty[columns] = tolerance[loose] / excess, penalty / excess**2
        else:
            excess = max(scale.max(), 1.0)
            order = NORMS[block.chosen_norm]
            self.norms.append(NormPenalty(columns, order, tolerance.max() / excess, penalty / excess**2))
        self.scale[columns] = scale / excess

    def for_solver(self, tolerance_share: float, concentration: float) -> Penalty:
        """`concentration` is Σ base², which is one over the number of rows that are reweighted."""
        norms = (
            replace(norm, tolerance=norm.tolerance * tolerance_share, ridge=norm.ridge * concentration)
            for norm in self.norms
        )
        return Penalty(self.tolerance * tolerance_share, self.penalty * concentration, tuple(norms))

    def relaxed(self, penalty: float) -> "Limits":
        """With a price of at least `penalty` in place of every hard limit, so that weights always exist."""
        floor = np.full(len(self.penalty), penalty)
        floor[0] = 0.0
        for norm in self.norms:
            floor[norm.columns] = 0.0
        norms = [replace(norm, ridge=max(norm.ridge, penalty)) for norm in self.norms]
        return replace(self, penalty=np.maximum(self.penalty, floor), norms=norms)


def _per_feature(
    setting: PerFeature, expansion: Expansion, default: float, hidden: Sequence[Hashable]
) -> Array | float:
    """A setting for each feature. In a mapping, a feature's own name goes before its covariates'."""
    if not isinstance(setting, Mapping):
        return float(setting)
    labels = expansion.labels()
    known = dict.fromkeys(key for name, sources in labels for key in (*sources, name))
    for key in setting:
        if key not in known and key not in hidden:
            raise ValueError(unknown_name("covariate", key, known))

    def inherited(sources: tuple[object, ...]) -> float:
        return min((setting[each] for each in sources if each in setting), default=default)

    return np.array([setting.get(name, inherited(sources)) for name, sources in labels], dtype=float)

"""The named methods. Each is a choice of features, dispersion and penalty for the one solver."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real

from .errors import unknown_name
from .features import FeatureBlock, Interactions, Kernel, Means, Ramps
from .features.block import PerFeature
from .solver import Dispersion, Entropy, Logistic, NonNegative

#: From the share of the target that the reweighted arm makes up, to a dispersion.
DispersionRule = Callable[[float], Dispersion]
#: From the user's tolerance and penalty, to the blocks to balance.
FeatureRule = Callable[[PerFeature | None, float | None], list[FeatureBlock]]

DISPERSIONS: dict[str, DispersionRule] = {
    "entropy": lambda share: Entropy(),
    "nonnegative": lambda share: NonNegative(),
    "logistic": Logistic,
}


def _means(tolerance: PerFeature | None, penalty: float | None) -> list[FeatureBlock]:
    return [Means(tolerance=tolerance, penalty=penalty)]


def _means_shape_and_interactions(tolerance: PerFeature | None, penalty: float | None) -> list[FeatureBlock]:
    """Sections 5.1.3 and 5.2: means almost exactly, and nonlinear terms as far as they come cheaply."""
    penalty = 0.6 if penalty is None else penalty
    means = Means(penalty=penalty / 20) if tolerance is None else Means(tolerance=tolerance)
    products = Interactions(lowest=2, powers=True, among=12, decay=None, penalty=5 * penalty)
    return [means, Ramps(penalty=penalty), products, Kernel(penalty=penalty)]


@dataclass(frozen=True)
class Method:
    dispersion: str
    features: FeatureRule = _means
    #: Whether to refuse weights that leave a covariate far out, or that rest on a handful of rows.
    guarded: bool = False


METHODS = {
    "auto": Method("entropy", _means_shape_and_interactions, guarded=True),
    "entropy": Method("entropy"),
    "stable": Method("nonnegative"),
    "calibrated": Method("logistic"),
}


@dataclass(frozen=True)
class Recipe:
    """A method with the user's settings applied."""

    name: str
    blocks: list[FeatureBlock]
    dispersion: str
    guarded: bool


def resolve_method(name: str, tolerance: PerFeature | None, penalty: float | None) -> Recipe:
    if not isinstance(name, str) or name not in METHODS:
        raise ValueError(unknown_name("method", name, METHODS))
    for each in tolerance.values() if isinstance(tolerance, Mapping) else [tolerance]:
        if each is not None and not (isinstance(each, Real) and float(each) >= 0):
            raise ValueError(f"tolerance must be zero or more, or a mapping of such numbers, not {each!r}.")
    if penalty is not None and not (isinstance(penalty, Real) and 0 <= penalty < float("inf")):
        raise ValueError(f"penalty must be a finite number, zero or more, not {penalty!r}.")
    method = METHODS[name]
    return Recipe(name, method.features(tolerance, penalty), method.dispersion, method.guarded)

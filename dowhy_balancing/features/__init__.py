"""Feature blocks: the functions of the covariates that weights are asked to balance."""

from .adaptive import AdaptiveSplines
from .block import FeatureBlock
from .custom import Formula, Transformer, as_blocks
from .doses import KeepMoments
from .interactions import Fourier, Hermite, Interactions
from .kernels import Kernel
from .means import Means
from .splines import Quantiles, Ramps, Splines
from .trees import Trees

__all__ = [
    "AdaptiveSplines",
    "FeatureBlock",
    "Formula",
    "Fourier",
    "Hermite",
    "Interactions",
    "KeepMoments",
    "Kernel",
    "Means",
    "Quantiles",
    "Ramps",
    "Splines",
    "Transformer",
    "Trees",
    "as_blocks",
]

"""Feature blocks: the functions of the covariates that weights are asked to balance."""

from .block import FeatureBlock
from .interactions import Interactions
from .kernels import Kernel
from .means import Means
from .splines import Ramps

__all__ = ["FeatureBlock", "Interactions", "Kernel", "Means", "Ramps"]

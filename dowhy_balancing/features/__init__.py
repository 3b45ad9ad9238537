"""Feature blocks: the functions of the covariates that weights are asked to balance."""

from .block import FeatureBlock
from .kernels import Kernel
from .means import Means
from .splines import Ramps

__all__ = ["FeatureBlock", "Kernel", "Means", "Ramps"]

"""From the user's frames and arrays to checked numeric columns. Nothing else knows about dtypes."""

from .chunks import chunks
from .covariates import Covariates
from .moments import Moments
from .population import Population
from .reading import read_covariates
from .sample import Sample, read_sample
from .treatment import Treatment

__all__ = [
    "Covariates",
    "Moments",
    "Population",
    "Sample",
    "Treatment",
    "chunks",
    "read_covariates",
    "read_sample",
]
